"""The output topics, followed into memory."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Generic, TypeVar

import orjson

from streamagg.engine.publishing.views import Row
from streamagg.log.protocol import Log, LogError, Record
from streamagg.log.topics import Topics
from streamagg.roles.gateway.outputs.hub import Change, Hub
from streamagg.roles.gateway.outputs.table import Labels, Table, Workers
from streamagg.roles.gateway.refusals import Refusal, unknown

POLL_SECONDS = 0.2
RETRY_SECONDS = 1.0
_CHUNK = 500  # records between two chances for a query to take the lock
_logger = logging.getLogger(__name__)


class Summaries:
    """Stands where a table does, with a campaign's one record."""

    value: bytes | None = None

    def put(self, name: str, value: bytes | None, row: Row | None) -> None:
        self.value = value


_Held = TypeVar("_Held", bound=Table | Summaries)


class Follower(Generic[_Held]):
    def __init__(self, topic: str, event: str, empty: Callable[[], _Held], hub: Hub) -> None:
        self.topic = topic
        self.caught_up = False
        self._event = event
        self._empty = empty
        self._hub = hub
        self._lock = threading.Lock()
        self._campaigns: dict[str, _Held] = {}

    @contextmanager
    def of(self, campaign: str) -> Iterator[_Held]:
        with self._lock:
            yield self._campaigns.get(campaign) or self._empty()

    def campaigns(self) -> dict[str, _Held]:
        with self._lock:
            return dict(self._campaigns)

    def run(self, log: Log, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._follow(log, stopping)
            except LogError as error:
                _logger.warning("gateway: %s; reading %s again", error, self.topic)
                stopping.wait(RETRY_SECONDS)

    def _follow(self, log: Log, stopping: threading.Event) -> None:
        with closing(log.reader(self.topic)) as reader:
            # Built aside, so that after an error queries see old values and never half of them.
            fresh: dict[str, _Held] = {}
            for chunk in _chunks(reader.drain()):
                self._apply(fresh, chunk)
                if stopping.is_set():
                    return
            with self._lock:
                self._campaigns = fresh
                self.caught_up = True
            self._hub.refresh_all()
            while not stopping.is_set():
                for chunk in _chunks(reader.poll(POLL_SECONDS)):
                    with self._lock:
                        changes = self._apply(fresh, chunk)
                    self._hub.publish(changes)

    def _apply(self, campaigns: dict[str, _Held], records: list[Record]) -> list[Change]:
        changes = []
        for record in records:
            value = record.value
            try:
                key = orjson.loads(record.key or b"")
                if not isinstance(key, list) or not all(isinstance(part, str) for part in key):
                    raise ValueError("the key is not a list of text")
                if key[0] not in campaigns:
                    campaigns[key[0]] = self._empty()
                campaigns[key[0]].put(key[-1], value, orjson.loads(value) if value else None)
            except (ValueError, LookupError, TypeError) as error:
                where = self.topic, record.partition, record.offset
                _logger.warning("gateway: skipped %s[%d]@%d, not ours: %r", *where, error)
                continue
            if value:
                changes.append(Change((self.topic, *key), self._event, value))
            elif self._event == "label":
                gone = orjson.dumps({"campaign": key[0], "task": key[-1]})
                changes.append(Change((self.topic, *key), "deleted", gone))
        return changes


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    rest = iter(records)
    while chunk := list(islice(rest, _CHUNK)):
        yield chunk


class Outputs:
    def __init__(self, topics: Topics, hub: Hub) -> None:
        self.labels = Follower(topics.labels, "label", Labels, hub)
        self.workers = Follower(topics.workers, "worker", Workers, hub)
        self.summaries = Follower(topics.campaigns, "campaign", Summaries, hub)
        self.followers = self.labels, self.workers, self.summaries

    @property
    def caught_up(self) -> bool:
        return all(follower.caught_up for follower in self.followers)

    def require_caught_up(self) -> None:
        if not self.caught_up:
            raise Refusal(503, "the gateway is still reading the output topics")

    def summary(self, campaign: str) -> bytes:
        """Raises a `Refusal` unless the campaign can be asked about."""
        self.require_caught_up()
        with self.summaries.of(campaign) as held:
            if held.value is None:
                raise unknown("campaign", campaign)
            return held.value
