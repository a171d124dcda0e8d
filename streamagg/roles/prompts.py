"""What an aggregator asks for: ticks and republishing in its own journal, and training jobs."""

import time

from streamagg.core import journal
from streamagg.core.outputs import output_key
from streamagg.core.policy import Policy
from streamagg.log.base import Message
from streamagg.roles.jobs import Job
from streamagg.roles.keeper import Keeper
from streamagg.roles.shard import Shard
from streamagg.topics import Topics

_TICK_SECONDS = 0.25


class Prompts:
    """For one live partition. A new owner asks again for whatever is still open."""

    def __init__(self, shard: Shard, topics: Topics, identity: str, policy: Policy) -> None:
        self._shard, self._topics, self._identity, self._policy = shard, topics, identity, policy
        self._ticked_at = 0.0
        self._asked_build: str | None = None
        self._jobs_sent: dict[str, int] = {}
        self._waiting: dict[tuple[str, int], float] = {}  # (campaign, its revisions) -> since

    def records(self, keeper: Keeper, build: str) -> list[Message]:
        """They go through the journal, so that a replay meets them too."""
        shard, now = self._shard, time.time()
        records: list[journal.Tick | journal.Republish] = []
        if shard.build == build:
            self._asked_build = None
        elif self._asked_build != build:
            # The keys that are out came from other code, or went to a topic that is gone.
            records.append(journal.Republish(build))
            self._asked_build = build
        if shard.last_tick >= self._ticked_at:  # one in flight at most
            paced = abs(now - self._ticked_at) >= _TICK_SECONDS
            if paced and keeper.state.wake_at(self._policy) <= now:
                records.append(journal.Tick(now, self._policy))
                self._ticked_at = now
        topic = self._topics.journal
        return [Message(topic, None, journal.encode(r), shard.number) for r in records]

    def longest_wait(self, keeper: Keeper) -> float:
        """Seconds for which a campaign has had a request open under this owner, retries and all."""
        now, campaigns = time.monotonic(), keeper.state.campaigns
        keys = [(name, campaigns[name].engine.counts["revisions"]) for name in keeper.state.jobs()]
        self._waiting = {key: self._waiting.get(key, now) for key in keys}
        return now - min(self._waiting.values(), default=now)

    def jobs(self, keeper: Keeper) -> list[Message]:
        """Those whose checkpoint is in the store."""
        messages = []
        for campaign, offset in keeper.state.jobs().items():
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
