"""Weighs the committee's members by what a campaign shows without truth.

A logistic model, the gate, reads the campaign's signs and gives the log-odds z that workers lean to
some class. A member that allows for that weighs exp(z / 2), and one that does not, exp(-z / 2).

Part of every share then goes to `ds`, the online model, where the others would only add noise.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamagg.models.classic.anchor import collapse
from streamagg.models.compute.loops import Floats
from streamagg.models.fitted import Gate
from streamagg.models.model import Member, Problem, Side, Trained

ONLINE_MODEL = "ds"
MOST_LOG_ODDS = 8.0  # so that gold can still bring the other side back
_DIRECTION = {Side.EVEN: -1, Side.NEITHER: 0, Side.LEANING: 1}
_RULES_ONLY = 2 / 3  # of the votes; no member but `ds` can read them


class Signs(NamedTuple):
    """Named as the fields of `Gate` that weigh them."""

    constant: float
    lean: float  # how much of their disagreement workers' leanings explain
    classes: float  # 0 for two, and toward 1 for many
    collapse: float  # how far one-coin loses classes that ds finds


def signs_of(problem: Problem, trained: Mapping[str, Trained]) -> Signs:
    graph = problem.graph
    collapsed = 0.0
    if "one-coin" in trained and "ds" in trained:
        collapsed = collapse(graph, trained["one-coin"].posterior, trained["ds"].posterior)
    # A mistyped label is a class too, but must not change the weights.
    shares = graph.counts.sum(axis=0) / graph.E
    classes = max(int(np.count_nonzero(shares > 0.1 / graph.K)), 2)
    return Signs(1.0, float(np.sqrt(problem.traits.lean)), 1 - 2 / classes, collapsed)


def caution_of(problem: Problem) -> float:
    """The share that stays with the online model.

    Every other member gains by telling workers apart. So this is the part of a typical worker's
    estimate that is the prior, and not their own record.
    """
    graph = problem.graph
    traits = problem.traits
    strength = min(traits.worker_strength, traits.row_strength)
    from_prior = strength / (strength + graph.E / np.count_nonzero(graph.volume))
    return min(max(float(from_prior), traits.one_sided_share / _RULES_ONLY), 1.0)


def shares_of(members: Sequence[Member], signs: Signs, gate: Gate, caution: float) -> Floats:
    """[M] the members' shares before any gold. They sum to 1."""
    log_odds = sum(weight * getattr(signs, name) for name, weight in gate._asdict().items())
    leaning = MOST_LOG_ODDS * np.tanh(log_odds / MOST_LOG_ODDS)
    weights = np.exp([_DIRECTION[member.side] * leaning / 2 for member in members])
    online = [member.name == ONLINE_MODEL for member in members]
    kept = caution if any(online) else 0
    shares: Floats = (1 - kept) * weights / weights.sum() + np.where(online, kept, 0)
    return shares
