"""Answers in columns, as they go from intake through the journal to the engine's kernels."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np

from streamagg.journal.arrays import Array
from streamagg.journal.texts import Texts

Entry = Sequence[Any]
"""A valid event as (time, origin, type, ...). The greatest (time, origin) wins a conflict.

An answer goes on with task, worker, label, id and its number of unknown fields. Any other type
goes on with one object, of the fields that the event named.
"""

_TEXTS = ("task", "worker", "id")


@dataclass(frozen=True)
class Answers:
    time: Array
    origin: Array
    task: Texts
    worker: Texts  # empty where there is none, as is an id
    id: Texts
    label: Array  # places in `labels`
    labels: list[str | None]  # in the order first given; None is a skip
    unknown: int  # fields that were ignored, in all

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        time, origin, _, task, worker, label, ids, unknown = zip(*entries, strict=True)
        places = {name: place for place, name in enumerate(dict.fromkeys(label))}
        return cls(
            np.array(time, np.int64),
            np.array(origin, np.int64),
            Texts.of(task),
            Texts.of([name or "" for name in worker]),
            Texts.of([name or "" for name in ids]),
            np.array([places[name] for name in label], np.int32),
            list(places),
            sum(unknown),
        )

    def entries(self) -> Iterator[Entry]:
        """The first is given all the unknown fields."""
        texts = (getattr(self, name).strings() for name in _TEXTS)
        rows = zip(self.time.tolist(), self.origin.tolist(), self.label, *texts, strict=True)
        for n, (time, origin, place, task, worker, answer_id) in enumerate(rows):
            rest = worker or None, self.labels[place], answer_id or None, 0 if n else self.unknown
            yield time, origin, "answer", task, *rest

    def to_json(self) -> dict[str, Any]:
        """Numbers are little-endian, in base64. A column of nothing but empty text is left out."""
        fields = {
            "time": _encode(self.time, "<i8"),
            "origin": _encode(self.origin, "<i8"),
            "label": _encode(self.label, "<u2"),
            "labels": self.labels,
            "unknown": self.unknown,
        }
        for name in _TEXTS:
            if (texts := getattr(self, name)).data:
                fields[name] = [texts.data.decode(), _encode(texts.lengths, "<u2")]
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Raises `ValueError` if the columns disagree. What they say is intake's to check."""
        time, origin = (_decode(fields[name], "<i8", np.int64) for name in ("time", "origin"))
        label, labels = _decode(fields["label"], "<u2", np.int32), fields["labels"]
        task, worker, ids = texts = [_texts(fields.get(name), len(time)) for name in _TEXTS]
        columns = (origin, label, *(column.lengths for column in texts))
        if any(len(column) != len(time) for column in columns) or label.max() >= len(labels):
            raise ValueError("its columns disagree")
        return cls(time, origin, task, worker, ids, label, labels, fields["unknown"])


def in_columns(entries: Iterable[Entry | Answers], least: int = 1) -> Iterator[Entry | Answers]:
    """Turn each run of at least so many single answers into columns."""
    for single, group in groupby(entries, _is_single):
        run: list[Any] = list(group)
        yield from [Answers.of(run)] if single and len(run) >= least else run


def one_by_one(entries: Iterable[Entry | Answers]) -> Iterator[Entry]:
    for entry in entries:
        yield from entry.entries() if isinstance(entry, Answers) else [entry]


def _is_single(entry: Entry | Answers) -> bool:
    return not isinstance(entry, Answers) and entry[2] == "answer"


def _encode(numbers: Array, stored: str) -> str:
    return b64encode(numbers.astype(stored).tobytes()).decode()


def _decode(text: str, stored: str, dtype: type[np.integer[Any]]) -> Array:
    return np.frombuffer(b64decode(text), stored).astype(dtype)


def _texts(column: list[str] | None, count: int) -> Texts:
    if column is None:
        return Texts(b"", np.zeros(count, np.int32))
    texts = Texts(column[0].encode(), _decode(column[1], "<u2", np.int32))
    if texts.lengths.sum() != len(texts.data):
        raise ValueError("its lengths disagree with its text")
    return texts
