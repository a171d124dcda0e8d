"""The campaigns of one journal partition: records in, due outputs and wanted jobs out."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from streamagg.core.engine import Engine
from streamagg.core.journal import JournalRecord, Pack, Republish, RevisionPart, Tick
from streamagg.core.policy import Policy
from streamagg.core.publisher import Due, Publisher
from streamagg.core.schedule import Schedule
from streamagg.core.tables import Arrays, Snapshot, nest, unnest

# Tasks that moved without being answered go out at this pace, so that live answers never wait
# behind a large revision.
_PER_PACK, _PER_ENTRY, _PER_TICK = 20, 1, 2000


@dataclass
class LiveCampaign:
    engine: Engine
    publisher: Publisher = field(default_factory=Publisher)
    schedule: Schedule = field(default_factory=Schedule)

    def collect(self, offset: int, limit: int, due: Due) -> None:
        self.publisher.collect(self.engine, offset, limit, due)

    def tick(self, tick: Tick, offset: int, due: Due) -> bool:
        """Returns whether anything changed."""
        if busy := self.engine.busy:
            self.engine.online.refine()
            self.collect(offset, _PER_TICK, due)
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

    An idle campaign can be evicted. Admit again whatever a record `needs` before applying it.
    """

    def __init__(self) -> None:
        self.campaigns: dict[str, LiveCampaign] = {}  # those in memory
        self.evicted: set[str] = set()
        self._active: set[str] = set()  # ticks pass over the others

    def admit(self, name: str, campaign: LiveCampaign) -> None:
        self.campaigns[name] = campaign
        self.evicted.discard(name)
        self._review(name)

    def idle(self, name: str) -> bool:
        return name not in self._active

    def evict(self, name: str) -> None:
        assert self.idle(name)
        del self.campaigns[name]
        self.evicted.add(name)

    def needs(self, record: JournalRecord) -> list[str]:
        """The evicted campaigns that a record would change."""
        if isinstance(record, Pack | RevisionPart):
            return [record.campaign] if record.campaign in self.evicted else []
        return sorted(self.evicted) if isinstance(record, Republish) else []

    def refuses(self, pack: Pack) -> bool:
        """Whether the pack would start one campaign too many. Applying it then does nothing."""
        if pack.max_campaigns is None or pack.campaign in self.campaigns:
            return False
        full = len(self.campaigns) + len(self.evicted) >= pack.max_campaigns
        return full and pack.campaign not in self.evicted

    def apply(self, record: JournalRecord, offset: int, due: Due) -> list[str]:
        """Write what a record makes due over what is in `due`. Returns the campaigns changed."""
        assert not self.needs(record)
        changed = []
        match record:
            case Pack() if not self.refuses(record):
                if record.campaign not in self.campaigns:
                    self.campaigns[record.campaign] = LiveCampaign(Engine(record.campaign))
                campaign = self.campaigns[record.campaign]
                campaign.engine.apply(record.entries, offset)
                campaign.collect(offset, _PER_PACK + _PER_ENTRY * len(record.entries), due)
                changed = [record.campaign]
            case RevisionPart():
                known = self.campaigns.get(record.campaign)
                # A base that is not in the past comes from a store that outlived its journal.
                if known and record.base < offset and known.engine.revise(record):
                    if record.part + 1 == record.parts:
                        known.schedule.revised(record.base)
                    known.collect(offset, _PER_TICK if record.part == 0 else 0, due)
                    changed = [record.campaign]
            case Tick():
                active = sorted(self._active)
                changed = [n for n in active if self.campaigns[n].tick(record, offset, due)]
            case Republish():
                changed = sorted(self.campaigns)
                for campaign in (self.campaigns[name] for name in changed):
                    campaign.publisher.forget(campaign.engine)
                    campaign.collect(offset, _PER_TICK, due)
        for name in changed:
            self._review(name)
        return changed

    def wake_at(self, policy: Policy) -> float:
        """The earliest time at which a tick has work to do."""
        times = (
            0.0 if campaign.engine.busy else campaign.schedule.wake_at(campaign.engine, policy)
            for campaign in (self.campaigns[name] for name in self._active)
        )
        return min(times, default=math.inf)

    def jobs(self) -> dict[str, int]:
        """The campaigns that await a revision, and the offset that asked for it."""
        jobs = {name: self.campaigns[name].schedule.job for name in sorted(self._active)}
        return {name: offset for name, offset in jobs.items() if offset is not None}

    def _review(self, name: str) -> None:
        campaign = self.campaigns[name]
        if campaign.engine.busy or not campaign.schedule.idle(campaign.engine):
            self._active.add(name)
        else:
            self._active.discard(name)
