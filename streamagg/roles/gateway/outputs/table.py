"""One campaign's labels or workers, kept so that a sorted and filtered page is quick."""

from collections import Counter
from typing import Any, ClassVar

import numpy as np

from streamagg.engine.publishing.views import Row
from streamagg.engine.status import FLAGS
from streamagg.engine.tables import Array, Vocabulary, grown
from streamagg.files.order import natural_order

BINS = 20


class Table:
    """Records stay as their JSON. Beside them, an array holds what queries look at."""

    COLUMNS: ClassVar[np.dtype[Any]]

    def __init__(self) -> None:
        self._names = Vocabulary()
        self._values: list[bytes | None] = []
        self._columns: Array = np.zeros(0, self.COLUMNS)
        self._keys: list[str] = []
        self._folded: list[str] = []
        self._by_name: Array = np.zeros(0, np.int64)

    def put(self, name: str, value: bytes | None, row: Row | None) -> None:
        cells = None if row is None else self._cells(row)  # a bad row must change nothing
        slot = self._names.intern(name)
        if slot == len(self._values):
            self._values.append(None)
            self._keys.append(natural_order(name))
            self._folded.append(name if (folded := name.casefold()) == name else folded)
            if slot == len(self._columns):
                self._columns = grown(self._columns, slot + 1)
        if self._values[slot]:
            self._tally(self._columns[slot].item(), -1)
        self._values[slot] = value
        if cells is None:
            self._columns[slot]["present"] = False
        else:
            self._columns[slot] = cells
            self._tally(cells, 1)

    def values(self) -> list[bytes]:
        return [value for value in self._values if value]

    @property
    def columns(self) -> Array:
        return self._columns[: len(self._values)]

    def page(
        self, wanted: Array, search: str, sort: str, offset: int, limit: int
    ) -> tuple[int, list[bytes]]:
        """How many match, and a page. Equals go by name, so that every replica pages alike."""
        wanted = wanted & self.columns["present"]
        if search := search.casefold():
            wanted &= np.array([search in name for name in self._folded], np.bool_)
        slots = self._ordered()
        slots = slots[wanted[slots]]
        column = sort.removeprefix("-")
        step = -1 if sort.startswith("-") else 1
        if column in (self.COLUMNS.names or ()):
            chosen = slots[_smallest(step * self.columns[column][slots], offset + limit)]
        else:
            chosen = slots[::step]
        values = (self._values[slot] for slot in chosen[offset : offset + limit])
        return len(slots), [value for value in values if value]

    def _ordered(self) -> Array:
        if len(self._by_name) < len(self._keys):
            # Python's sort merges the new names into the run that is already in order.
            slots = [*self._by_name.tolist(), *range(len(self._by_name), len(self._keys))]
            self._by_name = np.array(sorted(slots, key=self._keys.__getitem__), np.int64)
        return self._by_name

    def _cells(self, row: Row) -> tuple[Any, ...]:
        raise NotImplementedError

    def _tally(self, cells: tuple[Any, ...], sign: int) -> None:
        """Keep totals current."""


def _smallest(values: Array, count: int) -> Array:
    """The start of a stable argsort, at least `count` long, without sorting the rest."""
    if count >= len(values):
        return np.argsort(values, kind="stable")
    near = np.flatnonzero(values <= np.partition(values, count)[count])
    return near[np.argsort(values[near], kind="stable")]


class Labels(Table):
    COLUMNS = np.dtype(
        [
            ("present", "?"),
            ("confidence", "f8"),
            ("answers", "i8"),
            ("version", "i8"),
            ("label", "i4"),  # this and the next two are numbers of `words`
            ("status", "i4"),
            ("source", "i4"),
        ],
        align=True,
    )

    def __init__(self) -> None:
        super().__init__()
        self._words = Vocabulary(["", "done", "gold"])
        self.histogram = [0] * BINS
        self.by_label: Counter[str] = Counter()
        self.done_with: Counter[int] = Counter()  # votes -> tasks that are done without gold

    def having(self, column: str, word: str) -> Array:
        matches: Array = self.columns[column] == self._words.index.get(word, -1)
        return matches

    def _cells(self, row: Row) -> tuple[Any, ...]:
        words = (self._words.intern(row[name] or "") for name in ("label", "status", "source"))
        return True, row["confidence"], row["answers"], row["version"], *words

    def _tally(self, cells: tuple[Any, ...], sign: int) -> None:
        _, confidence, answers, _, label, status, source = cells
        words = self._words.names
        if label:
            self.histogram[min(int(confidence * BINS), BINS - 1)] += sign
            self.by_label[words[label]] += sign
        if words[status] == "done" and words[source] != "gold":
            self.done_with[answers] += sign


class Workers(Table):
    COLUMNS = np.dtype(
        [
            ("present", "?"),
            ("accuracy", "f8"),
            ("answers", "i8"),
            ("version", "i8"),
            *((flag, "?") for flag in FLAGS),
        ],
        align=True,
    )

    def _cells(self, row: Row) -> tuple[Any, ...]:
        flags = (flag in row["flags"] for flag in FLAGS)
        return True, row["accuracy"], row["answers"], row["version"], *flags
