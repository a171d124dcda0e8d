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

    def snapshot(self) -> Snapshot:
        meta, arrays = self.engine.snapshot()
        shown = nest("shown", self.publisher.snapshot())
        return {**meta, "schedule": asdict(self.schedule)}, {**arrays, **shown}

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Arrays) -> Self:
        publisher = Publisher.restore(unnest("shown", arrays))
        return cls(Engine.restore(meta, arrays), publisher, Schedule(**meta["schedule"]))


class Partition:
    """Its outputs are a function of the journal, however that is batched or interrupted."""

    def __init__(self, campaigns: dict[str, LiveCampaign] | None = None) -> None:
        self.campaigns = campaigns or {}
        self.changed: set[str] = set()  # since the caller last cleared it, for checkpoints

    def apply(self, record: JournalRecord, offset: int, due: Due) -> None:
        """Apply one record, and write what it makes due over what is already in `due`."""
        match record:
            case Pack():
                if record.campaign not in self.campaigns:
                    self.campaigns[record.campaign] = LiveCampaign(Engine(record.campaign))
                campaign = self.campaigns[record.campaign]
                campaign.engine.apply(record.entries, offset)
                self._collect(campaign, offset, _PER_PACK + _PER_ENTRY * len(record.entries), due)
            case RevisionPart():
                known = self.campaigns.get(record.campaign)
                # A base that is not in the past comes from a store that outlived its journal.
                if known and record.base < offset and known.engine.revise(record):
                    if record.part + 1 == record.parts:
                        known.schedule.revised(record.base)
                    self._collect(known, offset, _PER_TICK if record.part == 0 else 0, due)
            case Tick():
                for _, campaign in sorted(self.campaigns.items()):
                    self._tick(campaign, record, offset, due)
            case Republish():
                for _, campaign in sorted(self.campaigns.items()):
                    campaign.publisher.forget(campaign.engine)
                    self._collect(campaign, offset, _PER_TICK, due)

    def wake_at(self, policy: Policy) -> float:
        """The earliest time at which a tick has work to do."""
        times = (
            0.0 if campaign.engine.busy else campaign.schedule.wake_at(campaign.engine, policy)
            for campaign in self.campaigns.values()
        )
        return min(times, default=math.inf)

    def jobs(self) -> dict[str, int]:
        """The campaigns that await a revision, and the offset that asked for it."""
        jobs = {name: campaign.schedule.job for name, campaign in self.campaigns.items()}
        return {name: offset for name, offset in jobs.items() if offset is not None}

    def _tick(self, campaign: LiveCampaign, tick: Tick, offset: int, due: Due) -> None:
        if campaign.engine.busy:
            campaign.engine.online.refine()
            self._collect(campaign, offset, _PER_TICK, due)
        if campaign.schedule.wake_at(campaign.engine, tick.policy) <= tick.now:
            campaign.schedule.tick(campaign.engine, tick.policy, tick.now, offset)
            self.changed.add(campaign.engine.name)

    def _collect(self, campaign: LiveCampaign, offset: int, limit: int, due: Due) -> None:
        campaign.publisher.collect(campaign.engine, offset, limit, due)
        self.changed.add(campaign.engine.name)
