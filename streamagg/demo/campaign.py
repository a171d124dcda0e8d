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

from streamagg.client import outputs
from streamagg.client.events import send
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
_FIRST_ANSWERS = 3  # bought for every task
_TYPICAL_ANSWERS = 4  # to one task; it only sets the pace
_MAX_ANSWERS = 7  # to one task
_STEPS = 10
_STEP_SECONDS = 1.2
_POLICY = Policy(quiet=2)  # revises soon after the answers pause
_TIMEOUT_SECONDS = 900
_POLL_SECONDS = 0.05
_REFRESH_SECONDS = 0.1  # while answers are being sent


def run(tasks: int, seed: int, port: int, keep_serving: bool) -> None:
    """Block until the end, or with `keep_serving` until Ctrl-C. Raises `StreamaggError`."""
    simulation = simulate(_CROWD, tasks, _MAX_ANSWERS, _CLASSES, seed, _CAMPAIGN)
    topics = Topics()
    crowd = ", ".join(f"{count} {kind}" for kind, count in _CROWD.items())
    _say(f"{tasks:,} bird photos, each answered until it is done, {_MAX_ANSWERS} times at most.")
    _say(f"The crowd: {crowd}.")
    with tempfile.TemporaryDirectory() as folder, closing(EmbeddedLog(Path(folder))) as log:
        topics.create_missing(log, partitions=1)
        options = Options(store=f"{folder}/store", port=_usable_port(port), policy=_POLICY)
        with Service(log, topics, options) as service:
            _say(f"Watch it live on the dashboard: {service.url}/")
            _say("Starting; the first run compiles for a while.")
            with closing(_Watcher(log, topics, service, simulation)) as watcher:
                watcher.wait_until(service.ready)
                _stream(log, topics, simulation, watcher)
                watcher.print_results()
            if keep_serving:
                _say(f"\nTry gold or a ban on the dashboard, at {service.url}/. Ctrl-C ends it.")
                with suppress(KeyboardInterrupt):
                    service.stopping.wait()


def _usable_port(port: int) -> int:
    """The port, or 0 for any free one if it cannot be used."""
    try:
        socket.create_server((Options.host, port)).close()
    except OSError as error:
        _say(f"Port {port} cannot be used ({os.strerror(error.errno or 0)}); taking a free one.")
        return 0
    return port


def _stream(log: Log, topics: Topics, simulation: Simulation, watcher: "_Watcher") -> None:
    send(log, topics, [Configure(campaign=_CAMPAIGN, max_answers=_MAX_ANSWERS)])
    rate = len(simulation.truth) * _TYPICAL_ANSWERS / (_STEPS * _STEP_SECONDS)
    sent = 0

    def all_counted() -> bool:
        return watcher.count("answers") >= sent

    def all_revised() -> bool:
        return bool(watcher.summary["revision"]["answers"] >= sent and watcher.summary["settled"])

    for step, answers in enumerate(_purchases(simulation, watcher.needs_more), 1):
        send(log, topics, answers, rate, watcher.refresh_if_due)
        sent += len(answers)
        watcher.wait_until(all_counted)
        if step <= _STEPS:
            _say(f"{sent:>7,} answers, {watcher.count('done'):>6,} tasks done   {watcher.scores()}")
        if step == _STEPS // 2 and not watcher.summary["revision"]:
            _say("The crowd takes a break while the first models train.")
            watcher.wait_until(lambda: watcher.summary["revision"] is not None)
    _say("All answers are in. One more revision follows.")
    watcher.wait_until(all_revised)


def _purchases(simulation: Simulation, needs_more: Callable[[str], bool]) -> Iterator[list[Answer]]:
    """Each step opens more tasks, and buys one more answer for each open one that needs it."""
    unbought: dict[str, list[Answer]] = {}
    for answer in simulation.answers:
        unbought.setdefault(answer.task, []).append(answer)
    tasks = list(unbought)
    # The steps past _STEPS open nothing, and let the last tasks reach _MAX_ANSWERS.
    for step in range(_STEPS + _MAX_ANSWERS - _FIRST_ANSWERS):
        start = len(tasks) * step // _STEPS
        end = len(tasks) * (step + 1) // _STEPS
        to_buy = [task for task in tasks[:start] if unbought[task] and needs_more(task)]
        for task in tasks[start:end]:
            to_buy += [task] * _FIRST_ANSWERS
        yield [unbought[task].pop(0) for task in to_buy]


class _Watcher:
    """Follows the output topics, as any consumer would."""

    def __init__(self, log: Log, topics: Topics, service: Service, simulation: Simulation) -> None:
        self._service = service
        self._truth = simulation.truth
        self._campaigns: outputs.Table = {}
        self._labels: outputs.Table = {}
        self._workers: outputs.Table = {}
        self._sources = [
            (self._campaigns, log.reader(topics.campaigns)),  # first, so no label is older than it
            (self._labels, log.reader(topics.labels)),
            (self._workers, log.reader(topics.workers)),
        ]
        self._revisions = 0
        self._refreshed_at = 0.0

    @property
    def summary(self) -> dict[str, Any]:
        return self._campaigns.get((_CAMPAIGN,), {"counts": {}, "revision": None})

    def count(self, name: str) -> int:
        return int(self.summary["counts"].get(name, 0))

    def needs_more(self, task: str) -> bool:
        return self._labels.get((_CAMPAIGN, task), {}).get("status") == "needs_more"

    def wait_until(self, reached: Callable[[], bool]) -> None:
        """Raises `StreamaggError` if a role or the training fails, or it takes too long."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        registry = self._service.metrics.registry
        while not reached():
            failed = registry.get_sample_value("streamagg_training_failures_total")
            if failed or self._service.stopping.wait(_POLL_SECONDS) or time.monotonic() > deadline:
                raise StreamaggError("the demo could not go on; the messages above say why")
            self._refresh()

    def refresh_if_due(self) -> None:
        if time.monotonic() - self._refreshed_at > _REFRESH_SECONDS:
            self._refresh()

    def scores(self) -> str:
        ours = self._accuracy("label")
        majority = self._accuracy("majority")
        return f"accuracy: streamagg {ours:.3f}, majority vote {majority:.3f}"

    def print_results(self) -> None:
        table = Table("worker", "answers", "accuracy", "95% interval", "flags", box=None)
        for row in sorted(self._workers.values(), key=lambda row: -row["accuracy"]):
            low, high = row["interval"]
            numbers = [str(row["answers"]), f"{row['accuracy']:.2f}", f"{low:.2f} to {high:.2f}"]
            table.add_row(Text(row["worker"]), *numbers, " ".join(row["flags"]))
        Console().print(table)
        budget = _MAX_ANSWERS * len(self._truth)
        print(
            f"\n{self.count('done'):,} of {self.count('tasks'):,} tasks are done. Stopping early, "
            f"it bought {self.count('answers'):,} of {budget:,} answers."
        )
        print(f"After {self._revisions} revisions, {self.scores()}")

    def close(self) -> None:
        for _, reader in self._sources:
            reader.close()

    def _refresh(self) -> None:
        """Read what is new, and announce a new revision."""
        self._refreshed_at = time.monotonic()
        for table, reader in self._sources:
            outputs.update(table, reader.drain())
        if self.count("revisions") > self._revisions:
            self._revisions = self.count("revisions")
            last = self.summary["revision"]
            _say(
                f"Revision {self._revisions}: {'warm' if last['warm'] else 'cold'} start on "
                f"{last['answers']:,} answers, {last['seconds']:.1f} s on {last['device']}, "
                f"{last['changed']:,} labels changed"
            )

    def _accuracy(self, field: str) -> float:
        rows = [self._labels.get((_CAMPAIGN, task)) for task in self._truth]
        published = [row for row in rows if row]
        right = [row for row in published if row[field] == self._truth[row["task"]]]
        return len(right) / len(published)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
