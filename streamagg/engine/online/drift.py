"""Notices when a worker starts to make more errors, with river's Page-Hinkley test."""

from typing import Any, Self

import numpy as np
from river.drift import PageHinkley

from streamagg.engine.tables import Array

# river offers only pickle, so a checkpoint reads these private numbers. A test guards them.
_SUMS = ("_sum_increase", "_sum_decrease", "_min_increase", "_max_decrease")


def _detector() -> Any:
    return PageHinkley(mode="up", threshold=7, delta=0.1, min_instances=20)


class Drift:
    def __init__(self) -> None:
        self._detectors: dict[int, Any] = {}

    def update(self, verdicts: Array) -> list[int]:
        """Take [n, (worker, error)] and return the workers who raise an alarm."""
        alarms = []
        for number, error in verdicts.tolist():
            worker = int(number)
            detector = self._detectors.get(worker)
            if detector is None:
                detector = self._detectors[worker] = _detector()
            detector.update(error)
            if detector.drift_detected:
                del self._detectors[worker]
                alarms.append(worker)
        return list(dict.fromkeys(alarms))

    def snapshot(self) -> Array:
        rows = []
        for worker, detector in self._detectors.items():
            sums = [getattr(detector, name) for name in _SUMS]
            rows.append([worker, detector._x_mean.n, detector._x_mean.get(), *sums])
        return np.array(rows, np.float64)

    @classmethod
    def restore(cls, rows: Array) -> Self:
        drift = cls()
        for worker, count, mean, *sums in rows.tolist():
            detector = drift._detectors[int(worker)] = _detector()
            detector._x_mean.n = count
            detector._x_mean._mean = mean
            for name, value in zip(_SUMS, sums, strict=True):
                setattr(detector, name, value)
        return drift
