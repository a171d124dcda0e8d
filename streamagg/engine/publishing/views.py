"""A campaign's current outputs, as plain dicts: the output models cost too much per record."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from streamagg.engine.campaign import Engine
from streamagg.engine.online.reliability import FLAGS, Reliability, interval, per_class, reliability
from streamagg.engine.tables import Array

Row = dict[str, Any]

_STATUSES = ("needs_more", "done", "escalate")
_SOURCES = ("online", "revised", "gold")
_ALL = slice(None)
_MERGES_SHOWN = 100
_TOTALS = ("votes", "skips", "outside", "muted", "late", "pinned", "done", "escalate")


def presence(engine: Engine, tasks: Array) -> tuple[Array, Array]:
    """Which tasks have a label record, and which have a tombstone in its place."""
    mentioned, wiped = engine.graph.presence(tasks)
    listed = mentioned | engine.online.state.tasks["pinned"][tasks]
    return listed, wiped & ~listed


class Labels:
    """Some tasks as they are now, in arrays. Rows cost more, and many are never asked for."""

    def __init__(
        self, engine: Engine, tasks: Array, version: int, withdrawn: Array | None = None
    ) -> None:
        self.numbers, self._version = tasks, version
        self._campaign, self._names = engine.name, engine.graph.tasks
        self._classes = engine.classes.names  # it only grows, or is replaced
        self._withdrawn = np.zeros(len(tasks), np.bool_) if withdrawn is None else withdrawn
        self._facts, self._likeliest, self._chances = engine.online.describe(tasks)

    def columns(self) -> dict[str, Array]:
        """The fields that are one value each. Text is in arrays of objects."""
        facts, classes = self._facts, [*self._classes, None]
        words = {"label": classes, "majority": classes, "status": _STATUSES, "source": _SOURCES}
        columns = {name: np.array(own, object)[facts[name]] for name, own in words.items()}
        columns |= {name: facts[name] for name in ("confidence", "answers", "tie")}
        return {"task": np.array(self._names.take(self.numbers), object), **columns}

    def rows(self, places: Array | slice = _ALL) -> Iterator[tuple[str, Row | None]]:
        campaign, version, classes = self._campaign, self._version, [*self._classes, None]
        spell = classes.__getitem__
        arrays = self._facts, self._likeliest, self._chances, self._withdrawn
        for task, facts, likeliest, chances, withdrawn in zip(
            self._names.take(self.numbers[places]),
            *(array[places].tolist() for array in arrays),
            strict=True,
        ):
            confidence, answers, label, majority, status, source, tie = facts
            if label < 0 or confidence == 1:
                likeliest, chances = ([], []) if label < 0 else ([label], [1.0])
            row = {
                "campaign": campaign,
                "task": task,
                "label": classes[label],
                "confidence": confidence,
                "probabilities": dict(zip(map(spell, likeliest), chances)),  # noqa: B905, for speed
                "majority": classes[majority],
                "answers": answers,
                "tie": tie,
                "status": _STATUSES[status],
                "source": _SOURCES[source],
                "version": version,
            }
            yield task, None if withdrawn else row


class Workers:
    """Some workers as they are now, likewise."""

    def __init__(self, engine: Engine, workers: Array, version: int, rated: Reliability) -> None:
        self.numbers, self._version, self._rated = workers, version, rated
        self._campaign, self._names = engine.name, engine.graph.workers
        self._classes = engine.classes.names
        self._counts = engine.online.state.workers.take(workers)
        self._per_class = per_class(engine.online.state, workers, rated.accuracy)

    def rows(self, places: Array | slice = _ALL) -> Iterator[tuple[str, Row]]:
        accuracy, seen, flags = (column[places] for column in self._rated)
        by_class = self._per_class[places]
        met = ~np.isnan(by_class)
        classes = np.array(self._classes, object)[np.nonzero(met)[1]].tolist()
        pairs = zip(classes, by_class[met].round(4).tolist(), strict=True)
        columns = (
            self._counts[places][["answers", "gold_answers", "gold_right"]],
            *(accuracy.round(4), interval(accuracy, seen).round(4), flags, met.sum(axis=1)),
        )
        for worker, (answers, gold_answers, gold_right), mean, bounds, bits, size in zip(
            self._names.take(self.numbers[places]), *(c.tolist() for c in columns), strict=True
        ):
            row = {
                "campaign": self._campaign,
                "worker": worker,
                "accuracy": mean,
                "interval": bounds,
                "answers": answers,
                "gold_answers": gold_answers,
                "gold_accuracy": round(gold_right / gold_answers, 4) if gold_answers else None,
                "per_class": dict(islice(pairs, size)),
                "flags": [flag for n, flag in enumerate(FLAGS) if bits >> n & 1] if bits else [],
                "version": self._version,
            }
            yield worker, row


def label_rows(engine: Engine, tasks: Array, version: int) -> list[Row]:
    return [row for _, row in Labels(engine, tasks, version).rows() if row]


def rate_workers(engine: Engine, workers: Array) -> Reliability:
    return reliability(engine.online.state, workers, engine.banned[workers])


def worker_rows(engine: Engine, workers: Array, version: int) -> list[Row]:
    return [
        row for _, row in Workers(engine, workers, version, rate_workers(engine, workers)).rows()
    ]


def listed_tasks(engine: Engine) -> Array:
    return np.flatnonzero(presence(engine, np.arange(len(engine.graph.tasks)))[0])


def all_labels(engine: Engine, version: int) -> list[Row]:
    return label_rows(engine, listed_tasks(engine), version)


def all_workers(engine: Engine, version: int) -> list[Row]:
    return worker_rows(engine, np.arange(1, len(engine.graph.workers)), version)


def counts(engine: Engine, tasks: int) -> dict[str, int]:
    totals = {name: int(engine.online.totals[name]) for name in _TOTALS}
    held = totals["votes"] + totals["skips"] + totals["outside"] + totals["muted"]
    return {
        "events": engine.counts["events"],
        "answers": engine.counts["answers"],
        "votes": totals["votes"],
        "skips": totals["skips"],
        "outside_classes": totals["outside"],
        "banned_votes": totals["muted"],
        "superseded": engine.counts["answers"] - held,
        "after_done": totals["late"],
        "unknown_fields": engine.counts["unknown_fields"],
        "gold": totals["pinned"],
        "gold_outside_classes": engine.counts["gold"] - totals["pinned"],
        "tasks": tasks,
        "needs_more": tasks - totals["done"] - totals["escalate"],
        "done": totals["done"],
        "escalate": totals["escalate"],
        "workers": len(engine.graph.workers) - 1,
        "revisions": engine.counts["revisions"],
    }


def summary_row(engine: Engine, tasks: int, version: int) -> Row:
    scores = engine.gold_accuracy
    return {
        "campaign": engine.name,
        "counts": counts(engine, tasks),
        "classes": list(engine.classes.names),
        "merged": dict(islice(engine.classes.merged.items(), _MERGES_SHOWN)),
        "settings": engine.settings._asdict(),
        "gold_accuracy": round(scores.get(), 4) if scores.window else None,
        "revision": engine.revision and dict(engine.revision),
        "settled": not engine.busy,
        "version": version,
    }
