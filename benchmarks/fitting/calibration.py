"""Many crowds' labels in flat arrays, so that a scale of confidence is quick to try."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from benchmarks.fitting.evidence import Evidence
from streamagg.engine.tables import Array
from streamagg.models import scale
from streamagg.models.fitted import Scale

_KNOTS = 6  # confidences 0, 0.2 and so on, between which a label's gap is shared out
_SMOOTHING = 0.1


class Labels:
    def __init__(self, crowds: Sequence[Evidence], posteriors: Sequence[Array]) -> None:
        self._sizes = np.array([len(crowd.truth) for crowd in crowds])
        self._crowd = np.repeat(np.arange(len(crowds)), self._sizes)
        self._votes = np.concatenate([crowd.votes for crowd in crowds])
        self._dissent = np.array([crowd.traits.dissent for crowd in crowds])
        self._shared = np.array([crowd.traits.shared for crowd in crowds])
        labels = np.concatenate([posterior.argmax(axis=1) for posterior in posteriors])
        self.right = labels == np.concatenate([crowd.truth for crowd in crowds])
        self._log_odds = np.concatenate([_log_odds(posterior) for posterior in posteriors])

    def confidence(self, constants: Scale) -> Array:
        """As the kernels give it."""
        tempered = expit(self._log_odds / scale.temperature(constants, self._votes))
        doubt = scale.doubt(constants, self._dissent, self._shared)[self._crowd]
        leading = 0.5 + (tempered - 0.5) * (1 - doubt)
        confidence: Array = np.where(self._log_odds > 0, leading, expit(self._log_odds))
        return confidence

    def calibration_errors(self, confidence: Array) -> Array:
        """By crowd. Bins overlap, so that the error is smooth in the confidence."""
        below, onward = np.divmod(np.minimum(confidence, 1 - 1e-9) * (_KNOTS - 1), 1)
        knot = self._crowd * _KNOTS + below.astype(np.int64)
        gap = self.right - confidence
        cells = len(self._sizes) * _KNOTS
        gaps = np.bincount(knot, gap * (1 - onward), cells)
        gaps += np.bincount(knot + 1, gap * onward, cells)
        errors: Array = np.sqrt(gaps**2 + _SMOOTHING).reshape(-1, _KNOTS).sum(axis=1) / self._sizes
        return errors


def _log_odds(posterior: Array) -> Array:
    """The likeliest class's, against all others."""
    ordered = np.sort(posterior, axis=1)
    log_odds: Array = np.log(ordered[:, -1]) - np.log(ordered[:, :-1].sum(axis=1) + 1e-300)
    return log_odds
