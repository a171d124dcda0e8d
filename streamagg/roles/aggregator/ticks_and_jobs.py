"""What an aggregator asks for: ticks and republishing in its own journal, and training jobs."""

import time

from streamagg import journal
from streamagg.contract.outputs import output_key
from streamagg.journal.policy import Policy
from streamagg.log.protocol import Message
from streamagg.log.topics import Topics
from streamagg.roles.aggregator.campaign_cache import Keeper
from streamagg.roles.aggregator.partition_owner import Shard
from streamagg.roles.runtime.jobs import Job

_TICK_SECONDS = 0.25
# After so many events, and then a pause, ticks follow each other until the work is done.
_BURST_EVENTS, _PAUSE_SECONDS = 10_000, 1.0


class Prompts:
    """For one live partition. A new owner asks again for whatever is still open."""

    def __init__(self, shard: Shard, topics: Topics, identity: str, policy: Policy) -> None:
        self._shard, self._topics, self._identity, self._policy = shard, topics, identity, policy
        self._ticked_at = 0.0
        self._hurry = False
        self._turns: dict[str, float] = {}  # when each campaign was last named in a tick
        self._republishing: str | None = None  # for which build
        self._unpublished: list[str] = []
        self._jobs_sent: dict[str, int] = {}
        self._waiting: dict[tuple[str, int], float] = {}  # (campaign, its revisions) -> since

    def records(self, keeper: Keeper, build: str) -> list[Message]:
        """They go through the journal, so that a replay meets them too."""
        shard, now = self._shard, time.time()
        if shard.last_tick < self._ticked_at:
            return []  # one at a time, or live answers would queue behind them
        stale = self._stale(keeper, build)
        if not (stale or self._hurry or abs(now - self._ticked_at) >= _TICK_SECONDS):
            return []
        due = [name for name, wake in keeper.state.wakes.items() if wake <= now]
        named = keeper.portion(sorted(due, key=lambda name: self._turns.get(name, 0)))
        shard.burst *= bool(due)
        paused = time.monotonic() - shard.last_pack >= _PAUSE_SECONDS
        self._hurry = len(named) < len(due) or (paused and shard.burst >= _BURST_EVENTS)
        if not stale and not named:
            return []
        self._turns.update(dict.fromkeys(named, now))
        self._ticked_at = now
        records = [journal.encode(journal.Republish(stale))] if stale else []
        records.append(journal.encode(journal.Tick(now, self._policy, named)))
        return [Message(self._topics.journal, None, data, shard.number) for data in records]

    def _stale(self, keeper: Keeper, build: str) -> list[str]:
        """The next campaigns whose keys came from other code, or went to a topic that is gone."""
        if self._shard.build != build and self._republishing != build:
            self._republishing = build
            self._unpublished = sorted([*keeper.state.campaigns, *keeper.state.evicted])
        if self._republishing and not self._unpublished:
            self._shard.build, self._republishing = self._republishing, None
        names = keeper.portion(self._unpublished)
        del self._unpublished[: len(names)]
        return names

    def longest_wait(self, keeper: Keeper) -> float:
        """Seconds for which a campaign has had a request open under this owner, retries and all."""
        now, figures = time.monotonic(), keeper.figures()
        keys = [(name, figures[name].counts["revisions"]) for name in keeper.state.jobs]
        self._waiting = {key: self._waiting.get(key, now) for key in keys}
        return now - min(self._waiting.values(), default=now)

    def jobs(self, keeper: Keeper) -> list[Message]:
        """Those whose checkpoint is in the store."""
        messages = []
        for campaign, offset in keeper.state.jobs.items():
            if offset < keeper.offset and self._jobs_sent.get(campaign) != offset:
                self._jobs_sent[campaign] = offset
                job = Job(
                    campaign=campaign,
                    journal=self._identity,
                    partition=self._shard.number,
                    offset=offset,
                    checkpoint=keeper.offset,
                    size=keeper.size_of(campaign),
                )
                value = job.model_dump_json().encode()
                messages.append(Message(self._topics.jobs, output_key(campaign), value))
        return messages
