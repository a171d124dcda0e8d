"""Votes are on no output topic, so a campaign that is asked about is replayed from the journal.

The engine is deterministic: this copy holds the same votes, weights and revisions as the
aggregator's. It only reads, and publishes nothing.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from streamagg import journal
from streamagg.contract.errors import StreamaggError
from streamagg.contract.outputs import output_key
from streamagg.engine.campaign import Engine
from streamagg.engine.footprint import footprint
from streamagg.engine.partition import Partition
from streamagg.log.placement import murmur2
from streamagg.log.protocol import Log, Record
from streamagg.log.topics import Topics
from streamagg.roles.gateway.outputs.follower import POLL_SECONDS
from streamagg.roles.gateway.refusals import Refusal
from streamagg.roles.gateway.votes.history import History
from streamagg.roles.gateway.votes.offers import Offers

IDLE_SECONDS = 3600.0
_WAIT_SECONDS = 2.0
_logger = logging.getLogger(__name__)


class Replayed(NamedTuple):
    engine: Engine
    version: int
    history: History
    offers: Offers


class Replay:
    """Follows one campaign on a thread of its own. `afford` may refuse it more memory."""

    def __init__(
        self, log: Log, topics: Topics, campaign: str, afford: Callable[[str], None]
    ) -> None:
        self.used_at = self.ended_at = time.monotonic()
        self.size = 0  # bytes, estimated
        self.failure: Exception | None = None
        self._afford = afford
        self.ended = threading.Event()
        self._log, self._topics, self._campaign = log, topics, campaign
        self._key = output_key(campaign)
        self._lock = threading.Lock()
        self._caught_up = threading.Event()
        self._partition, self._earlier, self._version = Partition(), Partition(), 0
        self._history, self._offers = History(), Offers()
        self.thread = threading.Thread(target=self._run, name="gateway-replay", daemon=True)
        self.thread.start()

    @contextmanager
    def read(self) -> Iterator[Replayed]:
        caught_up = self._caught_up.wait(_WAIT_SECONDS)
        if isinstance(self.failure, Refusal):
            raise Refusal(self.failure.status, str(self.failure))
        if self.failure:
            raise Refusal(503, f"the journal could not be replayed: {self.failure}")
        if not caught_up:
            raise Refusal(503, f"replaying this campaign's journal, now at offset {self._version}")
        with self._lock:
            if not (engine := self._engine()):
                raise Refusal(503, "the journal holds nothing of this campaign")
            yield Replayed(engine, self._version, self._history, self._offers)

    def _engine(self) -> Engine | None:
        live = self._partition.campaigns.get(self._campaign)
        return live.engine if live else None

    def _run(self) -> None:
        try:
            self._follow()
        except Exception as error:
            self.ended_at, self.failure = time.monotonic(), error
            trace = not isinstance(error, StreamaggError)
            _logger.warning("gateway: a replay ended: %s", error, exc_info=trace)
        finally:
            self.failure = self.failure or StreamaggError("it was stopped")
            self.size = 0
            self.ended.set()
            self._caught_up.set()
            with self._lock:
                self._partition, self._history = Partition(), History()

    def _follow(self) -> None:
        number = murmur2(self._key) % self._topics.journal_partitions(self._log)
        with closing(self._log.reader(self._topics.journal, [number])) as reader:
            for record in reader.drain():
                if self.ended.is_set():
                    return
                self._apply(record)
            self._caught_up.set()
            while not self.ended.is_set() and time.monotonic() - self.used_at < IDLE_SECONDS:
                for record in reader.poll(POLL_SECONDS):
                    self._apply(record)

    def _apply(self, record: Record) -> None:
        engine = self._engine()
        if engine and record.key not in (None, self._key):
            return  # another campaign's pack, which need not even be decoded
        decoded = journal.decode(record.value)
        if not engine and not self._begins(decoded):
            return
        if getattr(decoded, "campaign", self._campaign) != self._campaign:
            return
        if isinstance(decoded, journal.Pack):
            self.size = footprint(engine, decoded.entries)
            self._afford(self._campaign)
        with self._lock:
            self._version = record.offset
            if engine and isinstance(decoded, journal.RevisionPart):
                self._revise(engine, decoded, record)
            else:
                self._partition.apply(decoded, record.offset, None)

    def _begins(self, record: journal.JournalRecord) -> bool:
        """Earlier campaigns matter only in that they may have left no room for this one."""
        if not isinstance(record, journal.Pack) or self._earlier.refuses(record):
            return False
        self._earlier.evicted.add(record.campaign)
        return record.campaign == self._campaign

    def _revise(self, engine: Engine, part: journal.RevisionPart, record: Record) -> None:
        tasks = engine.graph.tasks.find_all(part.tasks)
        tasks = tasks[tasks >= 0]
        before = engine.estimator.estimates["label"][tasks]
        self._partition.apply(part, record.offset, None)
        if engine.revision and engine.revision["base"] == part.base:
            state = engine.estimator.estimates
            after, confidence = state["label"][tasks], state["confidence"][tasks].tolist()
            names, classes = engine.graph.tasks, engine.classes.names
            changes = [
                (names[tasks[i]], classes[before[i]], classes[after[i]], confidence[i])
                for i in np.flatnonzero(before != after)
            ]
            self._history.note(engine.revision, record.timestamp, changes)
