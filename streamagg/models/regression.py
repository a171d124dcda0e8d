"""Multinomial regression with a Gaussian prior, by Newton's method. It is for few weights.

P(class k | case i) ~ exp(offset[i, k] + features[i, k] . weights)
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

Floats = NDArray[np.float64]

_MOST_STEPS = 50
_CONVERGED = 0.01  # a step so short leaves an error of about its square
_DECIMALS = 4  # so that a processor's last digit changes no output


def most_likely(
    offset: Floats, features: Floats, truth: NDArray[np.integer], deviations: Floats, start: Floats
) -> Floats:
    """[P] weights for [N, K] offsets and [N, K, P] features. Their prior has a mean of 0."""
    cases = np.arange(len(truth))
    precisions = deviations**-2.0
    rows = features.reshape(-1, len(deviations))

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        fitted = log_softmax(offset + (rows @ weights).reshape(offset.shape), axis=1)
        return precisions @ weights**2 / 2 - fitted[cases, truth].sum(), np.exp(fitted)

    weights = start
    loss, chances = evaluate(weights)
    for _ in range(_MOST_STEPS):
        centred = features - chances[:, None] @ features
        gradient = precisions * weights - centred[cases, truth].sum(axis=0)
        scaled = (centred * np.sqrt(chances)[:, :, None]).reshape(rows.shape)
        step = np.linalg.solve(scaled.T @ scaled + np.diag(precisions), gradient)
        if abs(step).max() <= _CONVERGED:
            weights = weights - step
            break
        loss_before = loss
        loss, chances = evaluate(weights - step)
        while loss > loss_before and abs(step).max() > _CONVERGED:
            step /= 2
            loss, chances = evaluate(weights - step)
        weights = weights - step
    return weights.round(_DECIMALS)
