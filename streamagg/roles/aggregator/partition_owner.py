"""One journal partition in its owner's hands, from its restore on."""

import logging
import time
from dataclasses import dataclass, field

from streamagg import journal
from streamagg.contract.errors import FormatError
from streamagg.engine.footprint import footprint
from streamagg.engine.publishing.due import Due
from streamagg.journal.columns import count_events
from streamagg.journal.policy import Policy
from streamagg.log.background import in_background
from streamagg.log.protocol import Member, Record
from streamagg.roles.aggregator.backlog import Backlog
from streamagg.roles.aggregator.campaign_cache import Keeper, StateLostError
from streamagg.roles.aggregator.checkpoints import Checkpoints
from streamagg.roles.aggregator.memory import Budget
from streamagg.roles.runtime.metrics import Metrics

_WARN_SECONDS = 60.0
_WATCH_SECONDS = 2.0
_logger = logging.getLogger(__name__)


@dataclass
class Work:
    """What some records gave, to be committed with their offset."""

    due: Due = field(default_factory=Due)
    refused: list[journal.Pack] = field(default_factory=list)
    sent: list[int] = field(default_factory=list)
    events: int = 0
    flips: int = 0


class Shard:
    """No method waits for the store, so one partition's troubles hold up no other."""

    def __init__(
        self,
        number: int,
        committed: int,
        checkpoints: Checkpoints,
        metrics: Metrics,
        policy: Policy,
        room: int,
    ) -> None:
        self.number = number
        self.committed = committed  # records below it were published, and are replayed silently
        self.next = 0  # the next offset to apply
        self.keeper: Keeper | None = None  # until the checkpoint is loaded
        self.backlog = Backlog(number)
        self.build: str | None = None  # what published the keys that are out, if known
        self.last_tick = 0.0
        self.last_pack = time.monotonic()
        self.burst = 0  # events since no campaign had work for a tick
        self.held: str | None = None  # the campaign that waits for memory
        self.halted = self.lost = False
        self.wanted = 0  # the bytes that it waits for
        self._checkpoints, self._metrics = checkpoints, metrics
        self._taken_at: float | None = time.monotonic()  # until the restore ends
        self._warn_at = 0.0
        self._source = "journal"
        self._restore = in_background(lambda: checkpoints.restore(committed, policy, room))

    @property
    def phase(self) -> str:
        if self.halted or self.held:
            return "halted" if self.halted else "held"
        return "restoring" if self.keeper is None or self.next < self.committed else "live"

    @property
    def has_work(self) -> bool:
        return bool(self.backlog) and not (self.halted or self.held)

    @property
    def loading(self) -> bool:
        """Whether its checkpoint may arrive at any moment. A slow store is not watched closely."""
        recent = self._taken_at is not None and time.monotonic() - self._taken_at < _WATCH_SECONDS
        return recent and self.keeper is None and not self.halted

    def cancel(self) -> None:
        self._checkpoints.cancelled.set()
        if self._taken_at is not None:
            self._metrics.restores.labels("cancelled").inc()
            _logger.info("journal partition %d: its restore is cancelled", self.number)

    def advance(self, member: Member, budget: Budget, seconds: float) -> Work:
        """Apply records for about so long."""
        work, deadline, start = Work(), time.monotonic() + seconds, self.next
        if self.keeper is None and not self.halted and self._restore.done():
            self._adopt(member)
        while self.keeper and self.backlog and not self.halted:
            try:
                if not self._apply(self.keeper, self.backlog.first(), budget, work):
                    break
            except FormatError as error:
                self._halt(error)
                break
            except StateLostError as error:
                self.lose(error)
                break
            except Exception as error:
                # The state is half changed. To exit would take every other partition down too,
                # again after each restart.
                self._halt(error)
                work, self.next, self.keeper = Work(), start, None
                break
            self.backlog.drop_first()
            if time.monotonic() >= deadline:
                break
        self.backlog.regulate(member, wanted=self.keeper is not None and not self.halted)
        if self._taken_at is not None and self.phase == "live":
            self._metrics.restores.labels(self._source).inc()
            self._metrics.restore_seconds.observe(time.monotonic() - self._taken_at)
            self._taken_at = None
        return work

    def lose(self, error: StateLostError) -> None:
        _logger.warning("journal partition %d must be restored again: %s", self.number, error)
        self.lost = True

    def _adopt(self, member: Member) -> None:
        try:
            restored = self._restore.result()
        except Exception as error:
            self._halt(error)
            return
        self.keeper = Keeper(self._checkpoints, restored, self._metrics)
        self.next = self.keeper.offset
        member.seek(self.number, self.next)
        if restored.manifest:
            self.build, self._source = restored.build, "checkpoint"
        if self.committed:
            _logger.info(
                "journal partition %d: checkpoint at %d, replaying to %d",
                *(self.number, self.next, self.committed),
            )

    def _apply(self, keeper: Keeper, record: Record, budget: Budget, work: Work) -> bool:
        """False if the record has to wait."""
        decoded, state = journal.decode(record.value), keeper.state
        needed = state.needs(decoded)
        if needed and not keeper.fetch(needed, self.backlog.campaigns()):
            return False
        if not self._fits(keeper, decoded, budget):
            return False
        if replayed := record.offset < self.committed:
            work = Work()  # it is thrown away
        if isinstance(decoded, journal.Pack) and state.refuses(decoded):
            work.refused.append(decoded)
        elif isinstance(decoded, journal.Pack):
            work.events += (events := count_events(decoded.entries))
            self.last_pack, self.burst = time.monotonic(), self.burst + events
            work.sent += [decoded.sent] if decoded.sent else []
        elif isinstance(decoded, journal.Tick):
            self.last_tick = max(self.last_tick, decoded.now)
        elif isinstance(decoded, journal.Republish):
            self.build = None  # until the owner has republished them all
        changed = state.apply(decoded, record.offset, None if replayed else work.due)
        keeper.note(changed)
        for publisher in (state.campaigns[name].publisher for name in changed):
            work.flips += publisher.flips
            publisher.flips = 0
        self.next = record.offset + 1
        return True

    def _fits(self, keeper: Keeper, record: journal.JournalRecord, budget: Budget) -> bool:
        if not isinstance(record, journal.Pack) or keeper.state.refuses(record):
            return True
        known = keeper.state.campaigns.get(record.campaign)
        engine = known.engine if known else None
        more = footprint(engine, record.entries) - keeper.size_of(record.campaign)
        budget.used[self.number] = keeper.size
        held = None if budget.allows(self.number, more) else record.campaign
        if held and time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + _WARN_SECONDS
            _logger.warning(
                "journal partition %d is held: campaign %.80r needs %d MiB more, and %d of "
                "--max-memory's %d are in use. Its answers wait in the journal. Unless evicting "
                "other campaigns makes room, raise --max-memory or add aggregators.",
                *(self.number, held, -(-more >> 20), budget.total >> 20, budget.limit >> 20),
            )
        self.held, self.wanted = held, more if held else 0
        return not held

    def _halt(self, error: Exception) -> None:
        trace = not isinstance(error, FormatError)
        _logger.error("journal partition %d is halted: %s", self.number, error, exc_info=trace)
        self.halted = True
