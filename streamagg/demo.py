"""A simulated live campaign through the real roles, on an embedded log in a temporary folder."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from streamagg import client
from streamagg.core.policy import Policy
from streamagg.errors import StreamaggError
from streamagg.log.base import Log
from streamagg.log.embedded import EmbeddedLog
from streamagg.roles.options import Options
from streamagg.roles.service import Service
from streamagg.simulate import Simulation, simulate
from streamagg.topics import Topics

_CROWD = {"expert": 3, "ordinary": 8, "spammer": 5, "bot": 2, "adversary": 1, "drifter": 1}
_CLASSES = ("finch", "robin", "sparrow", "wren")
_PER_TASK = 5
_STEPS = 10
_STEP_SECONDS = 1.5
_PATIENCE_SECONDS = 900


def run(tasks: int, seed: int) -> None:
    simulation, topics = simulate(_CROWD, tasks, _PER_TASK, _CLASSES, seed, "birds"), Topics()
    crowd = ", ".join(f"{count} {kind}" for kind, count in _CROWD.items())
    _say(f"{tasks:,} bird photos, {_PER_TASK} answers each. The crowd: {crowd}.")
    with tempfile.TemporaryDirectory() as folder, closing(EmbeddedLog(Path(folder))) as log:
        topics.create_missing(log, partitions=1)
        options = Options(store=f"{folder}/store", policy=Policy(quiet=2))
        with Service(log, topics, options) as service:
            _say(f"Starting; the first run compiles for a while. Metrics: {service.url}/metrics")
            with closing(_Watcher(log, topics, service, simulation)) as watcher:
                watcher.until(service.ready)
                _stream(log, topics, simulation, watcher)
                watcher.show(Console())


def _stream(log: Log, topics: Topics, simulation: Simulation, watcher: "_Watcher") -> None:
    answers = simulation.answers
    for step in range(1, _STEPS + 1):
        start, end = (len(answers) * n // _STEPS for n in (step - 1, step))
        client.send(log, topics, answers[start:end], (end - start) / _STEP_SECONDS, watcher.glance)
        watcher.until(lambda: watcher.summary["counts"]["answers"] == end)  # noqa: B023
        _say(f"{end:>7,} of {len(answers):,} answers   {watcher.scores()}")
        if step == _STEPS // 2 and not watcher.summary["revision"]:
            _say("The crowd takes a break while the first models train.")
            watcher.until(lambda: watcher.summary["revision"] is not None)
    _say("All answers are in. One more revision follows.")
    watcher.until(
        lambda: (
            watcher.summary["revision"]["answers"] == len(answers) and watcher.summary["settled"]
        )
    )


class _Watcher:
    """Follows the output topics, as any consumer would."""

    def __init__(self, log: Log, topics: Topics, service: Service, simulation: Simulation) -> None:
        self._service, self._truth = service, simulation.truth
        # The summary is read first, so that the labels are never older than it.
        self._readers = [log.reader(t) for t in (topics.campaigns, topics.labels, topics.workers)]
        self._campaigns: client.Table = {}
        self._labels: client.Table = {}
        self._workers: client.Table = {}
        self._revisions = 0
        self._looked_at = 0.0

    @property
    def summary(self) -> dict[str, Any]:
        nothing = {"counts": {"answers": 0, "revisions": 0}, "revision": None}
        return next(iter(self._campaigns.values()), nothing)

    def until(self, reached: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not reached():
            failures = self._service.metrics.registry.get_sample_value(
                "streamagg_training_failures_total"
            )
            if failures or self._service.stopping.wait(0.05) or time.monotonic() > deadline:
                raise StreamaggError("the demo could not go on; the messages above say why")
            self.look()

    def glance(self) -> None:
        """Look, unless it has just been done."""
        if time.monotonic() - self._looked_at > 0.1:
            self.look()

    def look(self) -> None:
        self._looked_at = time.monotonic()
        tables = self._campaigns, self._labels, self._workers
        for table, reader in zip(tables, self._readers, strict=True):
            client.update(table, reader.drain())
        if self.summary["counts"]["revisions"] > self._revisions:
            self._revisions, last = (
                self.summary["counts"]["revisions"],
                self.summary["revision"],
            )
            _say(
                f"Revision {self._revisions}: {'warm' if last['warm'] else 'cold'} start on "
                f"{last['answers']:,} answers, {last['seconds']:.1f} s on {last['device']}, "
                f"{last['changed']:,} labels changed"
            )

    def scores(self) -> str:
        rows = self._labels.values()
        ours, vote = self._accuracy(rows, "label"), self._accuracy(rows, "majority")
        return f"accuracy: streamagg {ours:.3f}, majority vote {vote:.3f}"

    def show(self, console: Console) -> None:
        table = Table("worker", "answers", "accuracy", "95% interval", "flags", box=None)
        for row in sorted(self._workers.values(), key=lambda row: -row["accuracy"]):
            low, high = row["interval"]
            numbers = str(row["answers"]), f"{row['accuracy']:.2f}", f"{low:.2f} to {high:.2f}"
            table.add_row(row["worker"], *numbers, " ".join(row["flags"]))
        console.print(table)
        counts = self.summary["counts"]
        print(f"\n{counts['done']:,} of {counts['tasks']:,} tasks are done; the rest need more.")
        print(f"After {self._revisions} revisions, {self.scores()}")

    def close(self) -> None:
        for reader in self._readers:
            reader.close()

    def _accuracy(self, rows: Iterable[dict[str, Any]], field: str) -> float:
        right = [row[field] == self._truth[row["task"]] for row in rows]
        return sum(right) / len(right)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
