"""Multinomial regression with a Gaussian prior, by Newton's method. It is for few weights.

P(class k | case i) ~ exp(offset[i, k] + features[i, k] . weights)
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

Floats = NDArray[np.float64]

_MOST_STEPS = 50
_CONVERGED = 1e-6
_DECIMALS = 4  # so that a processor's last digit changes no output


def most_likely(
    offset: Floats, features: Floats, truth: NDArray[np.integer], deviations: Floats
) -> Floats:
    """[P] weights for [N, K] offsets and [N, K, P] features. Their prior has a mean of 0."""
    cases = np.arange(len(truth))
    precisions = deviations**-2.0

    def loss(weights: Floats) -> float:
        fitted = log_softmax(offset + features @ weights, axis=1)[cases, truth]
        return float(precisions @ weights**2 / 2 - fitted.sum())

    weights = np.zeros(len(deviations))
    for _ in range(_MOST_STEPS):
        chances = softmax(offset + features @ weights, axis=1)
        centred = features - np.einsum("nk,nkp->np", chances, features)[:, None]
        gradient = precisions * weights - centred[cases, truth].sum(axis=0)
        scaled = (centred * np.sqrt(chances)[:, :, None]).reshape(-1, len(weights))
        step = np.linalg.solve(scaled.T @ scaled + np.diag(precisions), gradient)
        before = loss(weights)
        while loss(weights - step) > before and abs(step).max() > _CONVERGED:
            step /= 2
        weights = weights - step
        if abs(step).max() <= _CONVERGED:
            break
    return weights.round(_DECIMALS)
