"""Owns the campaigns of its journal partitions: applies, publishes, checkpoints, asks for jobs."""

import logging
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import orjson

from streamagg.core import journal, views
from streamagg.core.outputs import output_key
from streamagg.core.partition import Partition
from streamagg.core.policy import Policy
from streamagg.core.publisher import Due
from streamagg.core.warmup import compile_kernels
from streamagg.errors import FormatError
from streamagg.log.base import Log, Member, Message, Poll, Record
from streamagg.roles.checkpoints import Checkpoints, fingerprint
from streamagg.roles.jobs import Job
from streamagg.roles.metrics import Metrics
from streamagg.store.store import Store
from streamagg.topics import Topics

_TICK_SECONDS = 0.25
_STORE_RETRY_SECONDS = 5.0
_LAST_SAVE_SECONDS = 20.0
_GAUGE_SECONDS = 0.5
_logger = logging.getLogger(__name__)


@dataclass
class _Owned:
    number: int
    state: Partition
    checkpoints: Checkpoints
    next: int  # the next offset to apply
    committed: int  # records below it were published before, and are replayed silently
    republish: bool
    ticked_at: float = 0.0
    tick_in_flight: bool = False
    saved_at: float = field(default_factory=time.monotonic)
    store_failed: bool = False
    jobs_sent: dict[str, int] = field(default_factory=dict)

    @property
    def restoring(self) -> bool:
        return self.next < self.committed


class Aggregator:
    name = "aggregator"
    batch = 50

    def __init__(
        self,
        log: Log,
        topics: Topics,
        store: Store,
        metrics: Metrics,
        policy: Policy,
        checkpoint_every: float,
    ) -> None:
        self.topic = topics.journal
        self._log, self._topics, self._store, self._metrics = log, topics, store, metrics
        self._policy, self._checkpoint_every = policy, checkpoint_every
        self._saver = ThreadPoolExecutor(1, "checkpoint")
        self._journal = ""
        self._owned: dict[int, _Owned] = {}
        self._halted: set[int] = set()
        self._gauged_at = 0.0

    def start(self) -> None:
        compile_kernels()

    def ready(self) -> bool:
        return not self._halted and not any(o.restoring for o in list(self._owned.values()))

    def reset(self) -> None:
        self._owned, self._halted = {}, set()

    def step(self, member: Member, poll: Poll) -> None:
        for number in poll.revoked:
            self._owned.pop(number, None)
            self._halted.discard(number)
        for number, committed in poll.assigned.items():
            self._take(member, number, committed)
        due: Due = {}
        events = sum(self._apply(record, due) for record in poll.records)
        live = [owned for owned in self._owned.values() if not owned.restoring]

        # Outputs and offsets commit together: a crash can neither lose nor repeat an output, and
        # an owner that has been replaced commits nothing.
        messages = [
            Message(getattr(self._topics, topic), output_key(*key), _value(row))
            for (topic, *key), row in due.items()
        ]
        jobs = [message for owned in live for message in self._jobs(owned)]
        messages += jobs + [message for owned in live for message in self._prompts(owned)]
        offsets = {owned.number: owned.next for owned in live if owned.next > owned.committed}
        if messages or offsets:
            member.commit(messages, offsets)

        # A checkpoint follows its commit. One that ran ahead would skip outputs on a restore.
        for owned in live:
            owned.committed = owned.next
            self._checkpoint(owned)
        self._metrics.events.inc(events)
        self._metrics.jobs.inc(len(jobs))
        for topic, count in Counter(key[0] for key in due).items():
            self._metrics.published.labels(topic).inc(count)
        self._set_gauges()

    def stop(self) -> None:
        for owned in self._owned.values():
            if owned.checkpoints.saving:
                owned.checkpoints.finish(_LAST_SAVE_SECONDS)
            if owned.next == owned.committed > owned.checkpoints.offset and not owned.republish:
                owned.checkpoints.begin(owned.state, owned.next)
                owned.checkpoints.finish(_LAST_SAVE_SECONDS)
        self._saver.shutdown(wait=False, cancel_futures=True)

    def _take(self, member: Member, number: int, committed: int) -> None:
        if not self._owned:
            self._journal = self._topics.journal_identity(self._log)
        checkpoints = Checkpoints(self._store, self._journal, number, self._saver)
        try:
            state = checkpoints.restore(committed)
        except FormatError as error:
            self._halt(number, error)
            return
        member.seek(number, checkpoints.offset)
        # What is on the topics may come from a build that computes other numbers.
        republish = committed > 0 and not checkpoints.same_build()
        self._owned[number] = _Owned(
            number, state, checkpoints, checkpoints.offset, committed, republish
        )
        if committed:
            _logger.info(
                "journal partition %d: checkpoint at %d, replaying to %d",
                *(number, checkpoints.offset, committed),
            )

    def _apply(self, record: Record, due: Due) -> int:
        """Apply a record, and return how many events it brought that are news."""
        owned = self._owned.get(record.partition)
        if owned is None or record.partition in self._halted:
            return 0
        try:
            decoded = journal.decode(record.value)
        except FormatError as error:
            self._halt(record.partition, error)
            return 0
        replay = record.offset < owned.committed
        owned.state.apply(decoded, record.offset, {} if replay else due)
        owned.next = record.offset + 1
        if isinstance(decoded, journal.Tick) and decoded.now == owned.ticked_at:
            owned.tick_in_flight = False
        if isinstance(decoded, journal.Republish) and replay:
            owned.republish = decoded.build != fingerprint()
        if replay or not isinstance(decoded, journal.Pack):
            return 0
        return sum(entry[2] != "spellings" for entry in decoded.entries)

    def _halt(self, number: int, error: FormatError) -> None:
        _logger.error("journal partition %d is halted: %s", number, error)
        self._halted.add(number)

    def _prompts(self, owned: _Owned) -> list[Message]:
        """What the aggregator writes to its own journal, so that a replay meets it too."""
        if owned.number in self._halted:
            return []
        records: list[journal.Tick | journal.Republish] = []
        if owned.republish:
            records.append(journal.Republish(fingerprint()))
            owned.republish = False
        now = time.time()
        paced = not owned.tick_in_flight and abs(now - owned.ticked_at) >= _TICK_SECONDS
        if paced and owned.state.wake_at(self._policy) <= now:
            records.append(journal.Tick(now, self._policy))
            owned.ticked_at, owned.tick_in_flight = now, True
        return [Message(self.topic, None, journal.encode(r), owned.number) for r in records]

    def _jobs(self, owned: _Owned) -> list[Message]:
        """The jobs whose checkpoint is in the store. A new owner sends the open ones again."""
        messages = []
        for campaign, offset in owned.state.jobs().items():
            if offset < owned.checkpoints.offset and owned.jobs_sent.get(campaign) != offset:
                owned.jobs_sent[campaign] = offset
                job = Job(
                    campaign=campaign,
                    journal=self._journal,
                    partition=owned.number,
                    offset=offset,
                    checkpoint=owned.checkpoints.offset,
                )
                value = job.model_dump_json().encode()
                messages.append(Message(self._topics.jobs, output_key(campaign), value))
        return messages

    def _checkpoint(self, owned: _Owned) -> None:
        checkpoints = owned.checkpoints
        if checkpoints.saving:
            if checkpoints.saving.done():
                owned.store_failed, owned.saved_at = not checkpoints.finish(), time.monotonic()
                self._metrics.checkpoints.labels("failed" if owned.store_failed else "saved").inc()
            return
        if owned.next == checkpoints.offset:
            return
        awaited = any(offset >= checkpoints.offset for offset in owned.state.jobs().values())
        wait = 0 if awaited else self._checkpoint_every
        if owned.store_failed:
            wait = _STORE_RETRY_SECONDS
        if time.monotonic() - owned.saved_at >= wait:
            checkpoints.begin(owned.state, owned.next)

    def _set_gauges(self) -> None:
        if time.monotonic() - self._gauged_at < _GAUGE_SECONDS:
            return
        self._gauged_at, metrics = time.monotonic(), self._metrics
        campaigns = [c for owned in self._owned.values() for c in owned.state.campaigns.values()]
        counts: Counter[str] = Counter()
        for campaign in campaigns:
            counts.update(views.counts(campaign.engine, campaign.publisher.tasks))
        metrics.halted.set(len(self._halted))
        metrics.campaigns.set(len(campaigns))
        metrics.workers.set(counts["workers"])
        metrics.after_done.set(counts["after_done"])
        for status in ("needs_more", "done", "escalate"):
            metrics.tasks.labels(status).set(counts[status])
        for outcome in ("votes", "skips", "outside_classes", "banned_votes", "superseded"):
            metrics.answers.labels(outcome).set(counts[outcome])


def _value(row: views.Row | None) -> bytes | None:
    return None if row is None else orjson.dumps(row)
