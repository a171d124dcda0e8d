"""The live engine in the caller's own process."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from streamagg.api.values import event_of, plain
from streamagg.contract.errors import InputError
from streamagg.contract.events import DEFAULT_CAMPAIGN, Answer, Event
from streamagg.contract.fields import required_text
from streamagg.contract.outputs import CampaignSummary, TaskLabel, WorkerReliability
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.files.order import SortKeys
from streamagg.files.whole import latest_time
from streamagg.models.methods import METHODS
from streamagg.offline import batch

if TYPE_CHECKING:
    import pandas as pd

Text = str | int | float | np.generic
"""An id or a label. It is kept and given back as text."""
Fields = Mapping[str, Any]

_LARGE_SHARE = 0.1


class Campaign:
    """One campaign in memory, with no broker and no files. Not safe to share between threads.

    Bad input raises `InputError` and changes nothing. The first call in a new installation
    compiles for a while.
    """

    def __init__(self, name: str = DEFAULT_CAMPAIGN) -> None:
        self._engine = Engine(_text("campaign", name))
        self._engine.apply([], 0)
        self._version = 0
        self._latest = 0  # the latest time that an event has named
        self._stale = False  # something has happened that reaches beyond one task
        self._sort_keys = SortKeys()

    def __repr__(self) -> str:
        return f"<Campaign {self._engine.name!r}: {self._engine.counts['answers']:,} answers>"

    def answer(
        self,
        task: Text,
        worker: Text | None,
        label: Text | None,
        *,
        id: Text | None = None,
        time: datetime | str | float | None = None,
    ) -> None:
        """Take one answer, in bounded time. A label of None is a skip."""
        fields = {"task": task, "worker": worker, "label": label, "id": id, "time": time}
        self._apply([event_of(fields)])

    def add(self, events: "pd.DataFrame | Event | Fields | Iterable[Event | Fields]") -> None:
        """Take a frame of `task`, `worker` and `label`, or any events, as models or as dicts."""
        self._apply(given := _events_in(events))
        # Refining after every small batch would cost more than the answers themselves.
        large = len(given) >= _LARGE_SHARE * self._engine.counts["events"]
        self._stale |= large or not all(isinstance(event, Answer) for event in given)

    def gold(self, task: Text, label: Text | None) -> None:
        """Pin a task's true label. None removes the pin."""
        self.add({"type": "gold", "task": task, "label": label})

    def ban(self, worker: Text) -> None:
        """Take all of a worker's votes out, the later ones too."""
        self.add({"type": "ban", "worker": worker})

    def unban(self, worker: Text) -> None:
        """Put a banned worker's votes back."""
        self.add({"type": "unban", "worker": worker})

    def revise(self, method: str = "auto", *, seed: int = 0) -> None:
        """Fit a batch method to all the votes, and revise the labels. Blocks while it trains."""
        check_method(method, seed, METHODS)
        self._settle()
        self._version += 1
        batch.revise_once(self._engine, method, int(seed), base=self._version)

    def label(self, task: Text) -> TaskLabel:
        """A task's label, cheap enough to ask for after every answer. Raises `KeyError`."""
        if self._stale:
            self._settle()
        number = self._engine.graph.tasks.find(_text("task", task))
        if number is None or not views.presence(self._engine, np.array([number]))[0][0]:
            raise KeyError(task)
        (row,) = views.label_rows(self._engine, np.array([number]), self._version)
        return TaskLabel(**row)

    def worker(self, worker: Text) -> WorkerReliability:
        """A worker's reliability, cheap enough to ask for after every answer. Raises `KeyError`."""
        if self._stale:
            self._settle()
        number = self._engine.graph.workers.find(_text("worker", worker))
        if number is None:
            raise KeyError(worker)
        (row,) = views.worker_rows(self._engine, np.array([number]), self._version)
        return WorkerReliability(**row)

    def labels(self) -> "pd.DataFrame":
        """Every task's label, indexed by task, after refining the estimates to convergence."""
        from streamagg.api.frames import label_frame

        self._settle()
        labels = views.Labels(self._engine, views.listed_tasks(self._engine), self._version)
        return label_frame(labels.columns(), self._sort_keys)

    def workers(self) -> "pd.DataFrame":
        """Every worker's reliability, indexed by worker, after refining likewise."""
        from streamagg.api.frames import worker_frame

        self._settle()
        return worker_frame(views.all_workers(self._engine, self._version), self._sort_keys)

    def summary(self) -> CampaignSummary:
        """The counts, classes, settings and last revision, after refining likewise."""
        self._settle()
        row = views.summary_row(self._engine, len(views.listed_tasks(self._engine)), self._version)
        return CampaignSummary(**{**row, "settled": True})  # nothing waits to be published

    def _apply(self, events: list[Event]) -> None:
        name = self._engine.name
        if others := {event.campaign for event in events} - {name, DEFAULT_CAMPAIGN}:
            raise InputError(
                f"this campaign is {name!r}, and an event is for {min(others)!r:.60}; "
                "give each campaign its own events"
            )
        self._latest = max(self._latest, latest_time(events))
        self._version += 1
        batch.feed(self._engine, events, self._latest + 1, self._version)

    def _settle(self) -> None:
        self._engine.settle()
        self._stale = False


def check_method(method: str, seed: int, methods: tuple[str, ...]) -> None:
    if method not in methods:
        raise InputError(f"method must be one of {', '.join(methods)}, not {method!r}")
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}")


def _events_in(given: Any) -> list[Event]:
    if hasattr(given, "columns"):
        from streamagg.api.frames import answers_in, without_row_numbers

        return without_row_numbers(answers_in(given))
    if isinstance(given, Event | Mapping):
        return [_event(given)]
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"expected a frame or events, not {type(given).__name__}")
    events = []
    for number, item in enumerate(given):
        try:
            events.append(_event(item))
        except InputError as error:
            raise InputError(f"event {number} (counted from 0): {error}") from None
    return events


def _event(item: object) -> Event:
    if isinstance(item, Event):
        return item
    if isinstance(item, Mapping):
        return event_of(item)
    raise InputError(f"expected an event or a dict, not {type(item).__name__}")


def _text(field: str, value: object) -> str:
    value = plain(field, value)
    try:
        return required_text(value)
    except ValueError as error:
        raise InputError(f"{field}: {error}") from None
