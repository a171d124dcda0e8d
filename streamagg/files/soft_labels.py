"""A column of probabilities for each class."""

from collections.abc import Iterable, Mapping
from typing import Any

from streamagg.files.order import natural_order


class SoftLabels:
    def __init__(self, classes: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
        # A label can be published before the summary that lists its class.
        names = set(classes).union(*(row["probabilities"] for row in rows))
        self._classes = sorted(names, key=natural_order)
        self.columns = [f"p:{name}" for name in self._classes]

    def of(self, row: Mapping[str, Any]) -> dict[str, float]:
        """By column, or empty for a task with no label.

        A row lists only its likeliest classes, so the others share what is left equally.
        """
        listed = row["probabilities"]
        if not listed:
            return {}
        unlisted = len(self._classes) - len(listed)
        rest = max(1 - sum(listed.values()), 0.0) / max(unlisted, 1)
        chances = (float(listed.get(name, rest)) for name in self._classes)
        return dict(zip(self.columns, chances, strict=True))
