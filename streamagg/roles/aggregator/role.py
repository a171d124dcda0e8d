"""Owns the campaigns of its journal partitions. Here is the order of commits and checkpoints."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from streamagg.contract.outputs import output_key, to_json
from streamagg.engine.warmup import compile_kernels
from streamagg.log.protocol import Log, Member, Message, Poll
from streamagg.log.topics import Topics
from streamagg.roles.aggregator import gauges as figures
from streamagg.roles.aggregator.campaign_cache import Keeper, StateLostError
from streamagg.roles.aggregator.checkpoints import Checkpoints, fingerprint
from streamagg.roles.aggregator.eviction import evict_idle, make_room
from streamagg.roles.aggregator.memory import Budget, default_limit
from streamagg.roles.aggregator.partition_owner import Shard, Work
from streamagg.roles.aggregator.ticks_and_jobs import Prompts
from streamagg.roles.runtime.dead_letters import refusals
from streamagg.roles.runtime.loop import Role
from streamagg.roles.runtime.metrics import Metrics
from streamagg.roles.runtime.options import Options
from streamagg.store.store import Store

_STEP_SECONDS = 0.2  # of applying between two commits, shared equally by the partitions with work
_MOST_STEPS = 5  # a backlog is taken in longer steps, in which more values of a key coalesce
_PRESSED_SAVE_SECONDS = 1.0
_LAST_SAVE_SECONDS = 20.0
_SURVEY_SECONDS = 0.5
_SURVEY_SHARE = 0.05  # of the time, at most, however many campaigns there are
_PHASES = ("live", "restoring", "held", "halted")
_logger = logging.getLogger(__name__)


class Aggregator(Role):
    name = "aggregator"
    batch = 500

    def __init__(
        self,
        log: Log,
        topics: Topics,
        store: Store,
        metrics: Metrics,
        options: Options,
        outputs: Callable[[], str],
    ) -> None:
        """`outputs` gives the present identity of the output topics."""
        self.topic = topics.journal
        self._log, self._topics, self._store, self._metrics = log, topics, store, metrics
        self._options, self._outputs = options, outputs
        self._budget = Budget(options.max_memory or default_limit())
        self._journal = ""
        self._shards: dict[int, Shard] = {}
        self._prompts: dict[int, Prompts] = {}
        self._survey_at = 0.0
        self._steps = 1
        metrics.memory_limit.values = {(): self._budget.limit}
        # A series that first appears at 1 shows no increase.
        for outcome in ("saved", "failed"):
            metrics.checkpoints.labels(outcome)
        for outcome in ("checkpoint", "journal", "cancelled"):
            metrics.restores.labels(outcome)

    def start(self) -> None:
        compile_kernels()

    def ready(self) -> bool:
        return all(shard.phase == "live" for shard in list(self._shards.values()))

    def backlog(self) -> int:
        return sum(len(shard.backlog) for shard in self._shards.values())

    def busy(self) -> bool:
        return any(shard.has_work or shard.loading for shard in self._shards.values())

    def reset(self) -> None:
        for number in list(self._shards):
            self._drop(number)
        self._survey()

    def step(self, member: Member, poll: Poll) -> None:
        for number in poll.revoked:
            self._drop(number)
        for number, committed in poll.assigned.items():
            self._take(number, committed, len(self._shards.keys() | poll.assigned.keys()))
        for record in poll.records:
            self._shards[record.partition].backlog.add(record)
        shards = list(self._shards.values())
        seconds = _STEP_SECONDS * self._steps / max(1, sum(shard.has_work for shard in shards))
        works = [shard.advance(member, self._budget, seconds) for shard in shards]
        behind = any(shard.has_work and shard.phase == "live" for shard in shards)
        self._steps = min(2 * self._steps, _MOST_STEPS) if behind else 1

        # Outputs and offsets commit together: a crash can neither lose nor repeat an output, and
        # an owner that has been replaced commits nothing.
        messages = [message for work in works for message in self._messages(work)]
        for shard, keeper in self._loaded():
            if shard.phase == "live":
                prompts = self._prompts[shard.number]
                messages += prompts.jobs(keeper) + prompts.records(keeper, self._build())
        offsets = {shard.number: shard.next for shard in shards if shard.next > shard.committed}
        if messages or offsets:
            member.commit(messages, offsets)
        for number, offset in offsets.items():
            self._shards[number].committed = offset
        self._count(works, messages)

        # A checkpoint follows its commit. One that ran ahead would skip outputs on a restore.
        pressed = not make_room(self._loaded(), self._budget.limit)
        for shard, keeper in self._loaded():
            self._checkpoint(shard, keeper, pressed)
            self._budget.used[shard.number] = keeper.size
        for shard in shards:
            if shard.lost:
                self._drop(shard.number)
                self._take(shard.number, shard.committed, len(shards))
                member.pause(shard.number)  # or the next poll would bring records from too far on
        if (began := time.monotonic()) >= self._survey_at:
            for shard, keeper in self._loaded():
                evict_idle(keeper, self._options.evict_after, but=shard.held)
            self._survey()
            self._survey_at = began + max(
                _SURVEY_SECONDS, (time.monotonic() - began) / _SURVEY_SHARE
            )

    def stop(self) -> None:
        deadline = time.monotonic() + _LAST_SAVE_SECONDS
        self._finish_saves(deadline)
        for shard, keeper in self._loaded():
            keeper.save(shard.next, shard.build)
        self._finish_saves(deadline)
        self.reset()

    def _finish_saves(self, deadline: float) -> None:
        for _, keeper in self._loaded():
            with suppress(StateLostError):
                keeper.finish(max(deadline - time.monotonic(), 0))

    def _build(self) -> str:
        return f"{fingerprint()}-{self._outputs()}"

    def _loaded(self) -> list[tuple[Shard, Keeper]]:
        return [(shard, shard.keeper) for shard in self._shards.values() if shard.keeper]

    def _take(self, number: int, committed: int, among: int) -> None:
        if not self._shards:
            self._journal = self._topics.journal_identity(self._log)
        checkpoints = Checkpoints(self._store, self._journal, number)
        policy, room = self._options.policy, self._budget.limit // among
        shard = Shard(number, committed, checkpoints, self._metrics, policy, room)
        self._shards[number] = shard
        if not committed:
            shard.build = self._build()  # nothing is out yet
        self._prompts[number] = Prompts(shard, self._topics, self._journal, policy)
        self._budget.used[number] = 0

    def _drop(self, number: int) -> None:
        self._shards.pop(number).cancel()
        del self._prompts[number], self._budget.used[number]

    def _messages(self, work: Work) -> Iterator[Message]:
        for key, row in work.due:
            value = None if row is None else to_json(row)
            yield Message(getattr(self._topics, key[0]), output_key(*key[1:]), value)
        for pack in work.refused:
            yield from refusals(self._topics, pack)

    def _checkpoint(self, shard: Shard, keeper: Keeper, pressed: bool) -> None:
        try:
            keeper.finish(0)
        except StateLostError as error:
            shard.lose(error)
        every = self._options.checkpoint_every
        if pressed:  # only what is saved can be evicted
            every = min(every, _PRESSED_SAVE_SECONDS)
        if shard.phase == "live" and max(keeper.state.jobs.values(), default=-1) >= keeper.offset:
            every = 0  # a job waits for it
        if keeper.due(every) and not shard.lost:
            keeper.save(shard.next, shard.build)

    def _count(self, works: list[Work], messages: list[Message]) -> None:
        metrics, topics, now = self._metrics, self._topics, time.time()
        for work in works:
            metrics.events.inc(work.events)
            metrics.flips.inc(work.flips)
            for sent in work.sent:
                metrics.latency.observe(max(now - sent / 1000, 0))
        counts = Counter(message.topic for message in messages)
        for topic in ("labels", "workers", "campaigns"):
            metrics.published.labels(topic).inc(counts[getattr(topics, topic)])
        metrics.jobs.inc(counts[topics.jobs])
        if refused := counts[topics.dead_letters]:
            metrics.refused.inc(refused)
            _logger.warning("%d sent to %s, past --max-campaigns", refused, topics.dead_letters)

    def _survey(self) -> None:
        metrics = self._metrics
        campaigns, evicted, waited = {}, 0, 0.0
        for shard, keeper in self._loaded():
            self._budget.used[shard.number] = keeper.size
            campaigns.update(keeper.figures())
            evicted += len(keeper.state.evicted)
            waited = max(waited, self._prompts[shard.number].longest_wait(keeper))
        figures.show(metrics, campaigns)
        phases = Counter(shard.phase for shard in self._shards.values())
        metrics.partitions.values = {(phase,): phases[phase] for phase in _PHASES}
        metrics.campaigns.values = {("resident",): len(campaigns) - evicted, ("evicted",): evicted}
        metrics.revision_wait.values = {(): waited}
        metrics.memory.values = {(): self._budget.total}
