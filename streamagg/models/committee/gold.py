"""Weighing the committee's members by how well they predict gold.

brier[m] = sum over gold tasks g of importance[g] * |p_m(. | g) - one_hot(truth[g])|^2
share[m] is multiplied by exp(-brier[m]), and the shares are scaled to sum to 1 again
"""

import numpy as np

from streamagg.models.compute.loops import Floats, Ints

MAX_EVIDENCE = 50.0  # tasks; past this, near ties would be decided instead of averaged


def importance(truth: Ints, posterior: Floats) -> Floats:
    """[G] how much each gold task counts, given [T, K] beliefs about the whole campaign.

    Gold is often picked class by class, so it is reweighted to the campaign's class shares. The
    weights sum to the effective sample size.
    """
    weight = (posterior.mean(axis=0) + 1e-3)[truth] / np.bincount(truth)[truth]
    result: Floats = weight * weight.sum() / (weight**2).sum()
    return result


def reweigh(shares: Floats, held_out: Floats, truth: Ints, weight: Floats) -> Floats:
    """Update [M] members' shares by their [M, G, K] predictions of gold that they did not see."""
    right = held_out[:, np.arange(len(truth)), truth]
    brier = (((held_out**2).sum(axis=2) - 2 * right + 1) * weight).sum(axis=1)
    brier /= max(1.0, weight.sum() / MAX_EVIDENCE)
    updated: Floats = shares * np.exp(brier.min() - brier)
    return updated / float(updated.sum())
