"""The campaigns of one journal partition: records in, due outputs and wanted jobs out."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from streamagg.engine.campaign import Engine
from streamagg.engine.publishing.due import Due
from streamagg.engine.publishing.publisher import Publisher
from streamagg.engine.schedule import Schedule
from streamagg.engine.tables import Arrays, Snapshot, nest, unnest
from streamagg.journal.columns import count_events
from streamagg.journal.policy import Policy
from streamagg.journal.records import (
    JournalRecord,
    Pack,
    Republish,
    RevisionPart,
    Tick,
)

# Tasks that moved without being answered go out at this pace, so that live answers never wait
# behind a large revision.
_PER_PACK, _PER_ENTRY, _PER_STEP = 20, 1, 250
_DEFAULT_POLICY = Policy()


@dataclass
class LiveCampaign:
    engine: Engine
    publisher: Publisher = field(default_factory=Publisher)
    schedule: Schedule = field(default_factory=Schedule)

    def collect(self, offset: int, limit: int, due: Due | None) -> None:
        self.publisher.collect(self.engine, offset, limit, due)

    def tick(self, tick: Tick, offset: int, due: Due | None) -> bool:
        """Returns whether anything changed."""
        if busy := self.engine.busy:
            steps = self.schedule.steps(self.engine, tick.now)
            self.engine.online.refine(steps)
            self.collect(offset, steps * _PER_STEP, due)
        if woken := self.schedule.wake_at(self.engine, tick.policy) <= tick.now:
            self.schedule.tick(self.engine, tick.policy, tick.now, offset)
        return busy or woken

    def snapshot(self) -> Snapshot:
        meta, arrays = self.engine.snapshot()
        shown = nest("shown", self.publisher.snapshot())
        return {**meta, "schedule": asdict(self.schedule)}, {**arrays, **shown}

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> Self:
        publisher = Publisher.restore(unnest("shown", arrays))
        return cls(Engine.restore(meta, arrays), publisher, Schedule(**meta["schedule"]))


class Partition:
    """Its outputs are a function of the journal, however that is batched or interrupted.

    Any campaign can be evicted. Admit again whatever a record `needs` before applying it.
    `policy` is that of the ticks to come. It decides `wakes`, and no output.
    """

    def __init__(self, policy: Policy = _DEFAULT_POLICY) -> None:
        self.campaigns: dict[str, LiveCampaign] = {}  # those in memory
        self.evicted: set[str] = set()
        self.wakes: dict[str, float] = {}  # when a tick will have work, for those that it will
        self.jobs: dict[str, int] = {}  # the offset that asked, for those that await a revision
        self._policy = policy

    def admit(self, name: str, campaign: LiveCampaign) -> None:
        self.campaigns[name] = campaign
        self.evicted.discard(name)
        self._review(name)

    def evict(self, name: str) -> None:
        del self.campaigns[name]
        self.evicted.add(name)

    def needs(self, record: JournalRecord) -> list[str]:
        """The evicted campaigns that a record may change."""
        return [name for name in self._concerned(record) if name in self.evicted]

    def refuses(self, pack: Pack) -> bool:
        """Whether the pack would start one campaign too many. Applying it then does nothing."""
        if pack.max_campaigns is None or pack.campaign in self.campaigns:
            return False
        full = len(self.campaigns) + len(self.evicted) >= pack.max_campaigns
        return full and pack.campaign not in self.evicted

    def apply(self, record: JournalRecord, offset: int, due: Due | None) -> list[str]:
        """Add what a record makes due to `due`, if any. Returns the campaigns changed."""
        assert not self.needs(record)
        changed = []
        match record:
            case Pack() if not self.refuses(record):
                if record.campaign not in self.campaigns:
                    self.campaigns[record.campaign] = LiveCampaign(Engine(record.campaign))
                campaign = self.campaigns[record.campaign]
                campaign.engine.apply(record.entries, offset)
                campaign.collect(offset, _PER_PACK + _PER_ENTRY * count_events(record.entries), due)
                changed = [record.campaign]
            case RevisionPart():
                known = self.campaigns.get(record.campaign)
                # A base that is not in the past comes from a store that outlived its journal.
                if known and record.base < offset and known.engine.revise(record):
                    if record.part + 1 == record.parts:
                        known.schedule.revised(record.base)
                    known.collect(offset, _PER_STEP if record.part == 0 else 0, due)
                    changed = [record.campaign]
            case Tick():
                waking = [name for name in self._concerned(record) if name in self.wakes]
                changed = [n for n in waking if self.campaigns[n].tick(record, offset, due)]
            case Republish():
                changed = [name for name in self._concerned(record) if name in self.campaigns]
                for campaign in (self.campaigns[name] for name in changed):
                    campaign.publisher.forget(campaign.engine)
                    campaign.collect(offset, _PER_STEP, due)
        for name in changed:
            self._review(name)
        return changed

    def _concerned(self, record: JournalRecord) -> Sequence[str]:
        if isinstance(record, Pack | RevisionPart):
            return [record.campaign]
        if record.campaigns is not None:
            return record.campaigns
        return sorted(self.wakes if isinstance(record, Tick) else [*self.campaigns, *self.evicted])

    def _review(self, name: str) -> None:
        engine, schedule = self.campaigns[name].engine, self.campaigns[name].schedule
        self.wakes[name] = 0.0 if engine.busy else schedule.wake_at(engine, self._policy)
        if self.wakes[name] == math.inf:  # and so it is under any policy
            del self.wakes[name]
        if schedule.job is None:
            self.jobs.pop(name, None)
        else:
            self.jobs[name] = schedule.job
