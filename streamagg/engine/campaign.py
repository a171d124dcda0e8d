"""One campaign: turns events into changes of its graph and its estimates."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from river.stats import Mean
from river.utils import Rolling

from streamagg.engine.classes import Classes
from streamagg.engine.graph.graph import Changes, Graph
from streamagg.engine.kernels.codes import ABSENT, OUTSIDE, SKIP
from streamagg.engine.kernels.graph import NO_ID
from streamagg.engine.online.dawid_skene import Online
from streamagg.engine.settings import Settings
from streamagg.engine.tables import Array, Arrays, Snapshot, grown, nest, unnest
from streamagg.journal.columns import AnswerColumns, PackEntry, in_columns
from streamagg.journal.entries import (
    EventEntry,
    Spellings,
)
from streamagg.journal.records import RevisionPart

_GOLD_WINDOW = 100
_KEPT_MASS = 0.9
_OVERLAID_AT_ONCE = 2000  # tasks, each with a number for every class


class Engine:
    """Deterministic: it reads no clock, and every call takes its place in the journal."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.graph = Graph()
        self.classes = Classes()
        self.online = Online()
        self.settings = Settings()
        self.counts: Counter[str] = Counter()
        self.revision: dict[str, Any] | None = None
        self.gold_accuracy = Rolling(Mean, window_size=_GOLD_WINDOW)
        self._banned: Array = np.zeros(0, np.bool_)
        self._touched: list[Array] = []
        # Key -> [time, origin, value], of the event that has won so far.
        self._gold: dict[str, list[Any]] = {}
        self._bans: dict[str, list[Any]] = {}
        self._configured: dict[str, list[Any]] = {}
        self._next_part = self._parts_left = 0
        self._offset = 0

    @property
    def banned(self) -> Array:
        """By worker."""
        self._banned = grown(self._banned, len(self.graph.workers))
        return self._banned

    @property
    def revised_through(self) -> int:
        """The base of the current revision once all its parts are in, or else -1."""
        return -1 if self.revision is None or self._parts_left else int(self.revision["base"])

    @property
    def busy(self) -> bool:
        """Whether estimates are still converging, or tasks have moved and are not yet shown."""
        return not self.online.settled or bool(self.online.state.task_due.any())

    def apply(self, entries: Iterable[PackEntry], offset: int) -> None:
        self._offset = offset
        for entry in in_columns(entries):
            if isinstance(entry, AnswerColumns):
                self._answer(entry)
            elif isinstance(entry, Spellings):
                for label in entry.labels:
                    self._intern(label)
            elif isinstance(entry, EventEntry):
                self.counts["events"] += 1
                handle = getattr(self, f"_on_{entry.event.type}")
                handle(entry.time, entry.origin, **entry.to_fields())
        self.online.reserve(tasks=len(self.graph.tasks), workers=len(self.graph.workers))

    def take_touched(self) -> Array:
        """The tasks to publish even if they have not moved, since the last call."""
        touched, self._touched = self._touched, []
        return np.unique(np.concatenate(touched)) if touched else np.zeros(0, np.int64)

    def revise(self, part: RevisionPart) -> bool:
        """Apply a revision's next part, and say whether it was taken."""
        base = -1 if self.revision is None else self.revision["base"]
        if part.part == 0 and part.base > base:
            self.revision = {"base": part.base, **part.report, "changed": 0}
        elif self.revision is None or (part.base, part.part) != (base, self._next_part):
            return False
        self._next_part, self._parts_left = part.part + 1, part.parts - part.part - 1
        self.counts["revisions"] += not self._parts_left
        tasks = self.graph.tasks.find_all(part.tasks)
        posterior = np.maximum(part.posterior, 1e-12)  # 0 is for classes that it did not know
        changed = self._overlay(tasks, posterior, part.classes, np.full(len(tasks), part.base))
        self.revision["changed"] += changed
        return True

    def settle(self) -> None:
        """Refine to convergence, as ticks do once answers stop."""
        while not self.online.settled:
            self.online.refine()

    def _answer(self, answers: AnswerColumns) -> None:
        graph, rows = self.graph, np.empty((len(answers), 6), np.int64)
        time, origin, task, worker, label, answer_id = rows.T
        time[:], origin[:] = answers.time, answers.origin
        task[:] = graph.tasks.intern_all(answers.task)
        worker[:] = graph.workers.intern_all(answers.worker)
        answer_id[:] = graph.ids.intern_all(answers.id) if answers.id.data else NO_ID
        self._touched.append(task.copy())
        self.counts["events"] += len(rows)
        self.counts["answers"] += len(rows)
        self.counts["unknown_fields"] += answers.unknown_fields
        numbers, start = np.full(len(answers.labels), SKIP), 0

        def add(end: int) -> None:
            label[start:end] = numbers[answers.label[start:end]]
            self._change(graph.add(rows[start:end]))

        for place, name in enumerate(answers.labels):
            if name is not None and name not in self.classes.labels.index:
                # Earlier answers are weighed among the classes that they knew.
                add(first := max(int(np.argmax(answers.label == place)), start))
                start = first
            numbers[place] = SKIP if name is None else self._intern(name)
        add(len(rows))

    def _intern(self, label: str) -> int:
        number = self.classes.labels.index.get(label)
        if number is None:
            number = self.classes.intern(label)
            if len(self.classes.names) > self.online.totals["named"]:
                self.online.set_classes(self.classes.ranks())
        return number

    def _change(self, changes: Changes) -> None:
        votes = self._votes(changes)
        self._touched.append(votes[:, 1].copy())
        self.counts["changes"] += len(votes)
        self.online.apply(votes)

    def _votes(self, changes: Changes) -> Array:
        """Graph changes as the estimator takes them."""
        votes, rows = np.empty((len(changes), 6), np.int64), self.graph.rows
        number, task, worker, code, muted, offset = votes.T
        number[:], code[:] = changes.T
        task[:], worker[:] = rows["task"][number], rows["worker"][number]
        code[code >= 0] = self.classes.of_label[code[code >= 0]]
        muted[:], offset[:] = self.banned[worker], self._offset
        return votes

    def _on_retract(self, time: int, origin: int, **fields: Any) -> None:
        graph = self.graph
        if fields.get("id"):
            self._change(graph.kill(graph.ids.intern(fields["id"])))
            return
        task = graph.tasks.intern(fields["task"])
        self._touched.append(np.array([task]))
        if fields.get("all"):
            self._change(graph.wipe(task, time, origin))
        else:
            worker = graph.workers.intern(fields["worker"])
            self._change(graph.add(np.array([(time, origin, task, worker, ABSENT, 0)])))
            self.online.reserve(workers=worker + 1)
            self.online.state.worker_moved[worker] = True

    def _on_gold(self, time: int, origin: int, task: str, label: str | None) -> None:
        t = self.graph.tasks.intern(task)
        self.graph.mention(t, time, origin)
        self._touched.append(np.array([t]))
        number = None if label is None else self._intern(label)
        had_gold = self._gold.get(task, [None])[-1] is not None
        if _wins(self._gold, task, time, origin, label):
            self.counts["gold"] += (label is not None) - had_gold
            gold = ABSENT if number is None else int(self.classes.of_label[number])
            self.online.reserve(tasks=t + 1)
            before = self.online.state.tasks[t]
            if gold >= 0 and before["votes"] and not before["pinned"]:
                self.gold_accuracy.update(float(before["label"] == gold))
            self.counts["changes"] += 1
            self.online.pin(t, gold)

    def _on_ban(self, time: int, origin: int, worker: str, banned: bool = True) -> None:
        w = self.graph.workers.intern(worker)
        if _wins(self._bans, worker, time, origin, banned) and self.banned[w] != banned:
            self.banned[w] = banned
            self._change(self.graph.labels(self.online.rows_of(w)))
            self.online.state.worker_moved[w] = True

    def _on_unban(self, time: int, origin: int, worker: str) -> None:
        self._on_ban(time, origin, worker, banned=False)

    def _on_retrain(self, time: int, origin: int) -> None:
        self.counts["retrain_requests"] += 1

    def _on_configure(self, time: int, origin: int, **fields: Any) -> None:
        for name, value in fields.items():
            _wins(self._configured, name, time, origin, value)
        before, self.settings = self.settings, self._current_settings()
        if (before.classes, before.aliases) != (self.settings.classes, self.settings.aliases):
            self._reclassify()
        self.online.set_targets(self.settings)

    def _current_settings(self) -> Settings:
        values = {name: value for name, (_, _, value) in self._configured.items()}
        return Settings(**{name: value for name, value in values.items() if value is not None})

    def _reclassify(self) -> None:
        """Estimate afresh under new classes, and keep the revision where no vote was renamed."""
        old, old_classes = self.online, self.classes
        self.classes = Classes(
            old_classes.labels.names, self.settings.classes, self.settings.aliases
        )
        if self.classes.same_as(old_classes):
            return
        size = len(self.graph.tasks)
        old.reserve(tasks=size)
        rows = np.flatnonzero(old.votes["profile"])
        votes = self._votes(self.graph.labels(rows))
        votes[:, 5] = old.votes["since"][rows]

        self.online = Online()
        self.online.set_classes(self.classes.ranks())
        self.online.reserve(tasks=size, workers=len(self.graph.workers))
        for task, (_, _, label) in self._gold.items():
            if label is not None:
                self.online.pin(self.graph.tasks.intern(task), self.classes.find(label))
        self.online.apply(votes)
        self.online.totals["late"] = old.totals["late"]
        self.online.state.worker_moved[: len(self.graph.workers)] = True

        was, now = old.votes["code"][rows], votes[:, 3]
        renamed = _spelt(old_classes, was) != _spelt(self.classes, now)
        tasks = old.state.tasks[:size]
        tasks["disturbed"][votes[renamed, 1]] = self._offset + 1
        self.online.state.tasks["disturbed"][:size] = tasks["disturbed"]
        revised, names = np.flatnonzero(tasks["revised"]), old_classes.names
        for start in range(0, len(revised), _OVERLAID_AT_ONCE):
            kept = revised[start : start + _OVERLAID_AT_ONCE]
            self._overlay(kept, old.overlays(kept)[:, : len(names)], names, tasks["base"][kept])
        self.counts["changes"] += int(renamed.sum())
        self.counts["reclassified"] += 1
        self.online.state.task_due[:size] = True

    def _overlay(self, tasks: Array, posterior: Array, names: list[str], bases: Array) -> int:
        mapped = np.zeros((len(tasks), len(self.classes.names)))
        for column, name in enumerate(names):
            if (k := self.classes.find(name)) != OUTSIDE:
                mapped[:, k] += posterior[:, column]
        # What is left of a posterior that has lost classes would claim too much.
        mass = mapped.sum(axis=1)
        usable = (tasks >= 0) & np.isfinite(mass) & (mass > _KEPT_MASS * posterior.sum(axis=1))
        return self.online.revise(tasks[usable], mapped[usable] / mass[usable, None], bases[usable])

    def snapshot(self) -> Snapshot:
        online = self.online.snapshot(len(self.graph.tasks), len(self.graph.workers))
        meta = {
            "name": self.name,
            "labels": self.classes.labels.names,
            "counts": self.counts,
            "revision": self.revision,
            "next_part": self._next_part,
            "parts_left": self._parts_left,
            "gold_scores": [score for (score,), _ in self.gold_accuracy.window],
            "gold": self._gold,
            "bans": self._bans,
            "configured": self._configured,
        }
        return meta, {**nest("graph", self.graph.snapshot()), **nest("online", online)}

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> Self:
        engine = cls(meta["name"])
        engine.graph = Graph.restore(unnest("graph", arrays))
        engine.online = Online.restore(unnest("online", arrays))
        engine._gold, engine._bans = meta["gold"], meta["bans"]
        engine._configured = meta["configured"]
        engine.settings = settings = engine._current_settings()
        engine.classes = Classes(meta["labels"], settings.classes, settings.aliases)
        engine.counts = Counter(meta["counts"])
        engine.revision, engine._next_part = meta["revision"], meta["next_part"]
        engine._parts_left = meta["parts_left"]
        for score in meta["gold_scores"]:
            engine.gold_accuracy.update(score)
        for worker, (_, _, banned) in engine._bans.items():
            engine.banned[engine.graph.workers.intern(worker)] = banned
        return engine


def _wins(winners: dict[str, list[Any]], key: str, time: int, origin: int, value: Any) -> bool:
    if key in winners and [time, origin] < winners[key][:2]:
        return False
    winners[key] = [time, origin, value]
    return True


def _spelt(classes: Classes, codes: Array) -> Array:
    spelt: Array = np.array(["", *classes.names], object)[np.maximum(codes + 1, 0)]
    return spelt
