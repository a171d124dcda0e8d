"""A simulated live campaign through the real roles, on an embedded log in a temporary folder."""

import os
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamagg.client import events as client
from streamagg.contract.errors import StreamaggError
from streamagg.contract.events import Answer, Configure
from streamagg.demo.simulate import Simulation, simulate
from streamagg.journal.policy import Policy
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.protocol import Log
from streamagg.log.topics import Topics
from streamagg.roles.runtime.options import Options
from streamagg.roles.service import Service

_CROWD = {"expert": 3, "ordinary": 8, "spammer": 5, "bot": 2, "adversary": 1, "drifter": 1}
_CLASSES = ("finch", "robin", "sparrow", "wren")
_CAMPAIGN = "birds"
_FIRST_ANSWERS, _BUDGET = 3, 7
_STEPS = 10
_STEP_SECONDS = 1.2
_PATIENCE_SECONDS = 900


def run(tasks: int, seed: int, port: int, stay: bool) -> None:
    """With `stay`, it goes on serving the dashboard until Ctrl-C."""
    simulation, topics = simulate(_CROWD, tasks, _BUDGET, _CLASSES, seed, _CAMPAIGN), Topics()
    crowd = ", ".join(f"{count} {kind}" for kind, count in _CROWD.items())
    _say(f"{tasks:,} bird photos, each answered until it is done, {_BUDGET} times at most.")
    _say(f"The crowd: {crowd}.")
    with tempfile.TemporaryDirectory() as folder, closing(EmbeddedLog(Path(folder))) as log:
        topics.create_missing(log, partitions=1)
        options = Options(store=f"{folder}/store", port=_usable(port), policy=Policy(quiet=2))
        with Service(log, topics, options) as service:
            _say(f"Watch it live on the dashboard: {service.url}/")
            _say("Starting; the first run compiles for a while.")
            with closing(_Watcher(log, topics, service, simulation)) as watcher:
                watcher.until(service.ready)
                _stream(log, topics, simulation, watcher)
                watcher.show(Console())
            if stay:
                _say(f"\nTry gold or a ban on the dashboard, at {service.url}/. Ctrl-C ends it.")
                with suppress(KeyboardInterrupt):
                    service.stopping.wait()


def _usable(port: int) -> int:
    try:
        socket.create_server((Options.host, port)).close()
    except OSError as error:
        _say(f"Port {port} cannot be used ({os.strerror(error.errno or 0)}); taking a free one.")
        return 0
    return port


def _stream(log: Log, topics: Topics, simulation: Simulation, watcher: "_Watcher") -> None:
    client.send(log, topics, [Configure(campaign=_CAMPAIGN, max_answers=_BUDGET)])
    rate = len(simulation.truth) * (_FIRST_ANSWERS + 1) / (_STEPS * _STEP_SECONDS)
    sent = 0
    for step, answers in enumerate(_orders(simulation, watcher.needs_more), 1):
        client.send(log, topics, answers, rate, watcher.glance)
        sent += len(answers)
        watcher.until(lambda: watcher.summary["counts"]["answers"] >= sent)  # noqa: B023
        if step <= _STEPS:
            done = watcher.summary["counts"]["done"]
            _say(f"{sent:>7,} answers, {done:>6,} tasks done   {watcher.scores()}")
        if step == _STEPS // 2 and not watcher.summary["revision"]:
            _say("The crowd takes a break while the first models train.")
            watcher.until(lambda: watcher.summary["revision"] is not None)
    _say("All answers are in. One more revision follows.")
    watcher.until(
        lambda: watcher.summary["revision"]["answers"] >= sent and watcher.summary["settled"]
    )


def _orders(simulation: Simulation, needs_more: Callable[[str], bool]) -> Iterator[list[Answer]]:
    """Each step opens more tasks, and buys one more answer for each open one that needs it."""
    unsold: dict[str, list[Answer]] = {}
    for answer in simulation.answers:
        unsold.setdefault(answer.task, []).append(answer)
    names = list(unsold)
    for step in range(_STEPS + _BUDGET - _FIRST_ANSWERS):
        start, end = (len(names) * n // _STEPS for n in (step, step + 1))
        wanted = [task for task in names[:start] if unsold[task] and needs_more(task)]
        wanted += [task for task in names[start:end] for _ in range(_FIRST_ANSWERS)]
        yield [unsold[task].pop(0) for task in wanted]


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
        return self._campaigns.get((_CAMPAIGN,), nothing)

    def needs_more(self, task: str) -> bool:
        return self._labels.get((_CAMPAIGN, task), {}).get("status") == "needs_more"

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
        ours, vote = self._accuracy("label"), self._accuracy("majority")
        return f"accuracy: streamagg {ours:.3f}, majority vote {vote:.3f}"

    def show(self, console: Console) -> None:
        table = Table("worker", "answers", "accuracy", "95% interval", "flags", box=None)
        for row in sorted(self._workers.values(), key=lambda row: -row["accuracy"]):
            low, high = row["interval"]
            numbers = str(row["answers"]), f"{row['accuracy']:.2f}", f"{low:.2f} to {high:.2f}"
            table.add_row(Text(row["worker"]), *numbers, " ".join(row["flags"]))
        console.print(table)
        counts = self.summary["counts"]
        budget = _BUDGET * len(self._truth)
        print(
            f"\n{counts['done']:,} of {counts['tasks']:,} tasks are done. Stopping early, it "
            f"bought {counts['answers']:,} of {budget:,} answers."
        )
        print(f"After {self._revisions} revisions, {self.scores()}")

    def close(self) -> None:
        for reader in self._readers:
            reader.close()

    def _accuracy(self, field: str) -> float:
        rows = ((self._labels.get((_CAMPAIGN, task)), truth) for task, truth in self._truth.items())
        right = [row[field] == truth for row, truth in rows if row]
        return sum(right) / len(right)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
