"""Takes jobs, has them trained, and writes the revisions into the journal."""

import logging
import time
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import ValidationError

from streamagg.log.protocol import Log, Member, Message, Poll, Record
from streamagg.log.topics import Topics
from streamagg.roles.runtime.jobs import Job
from streamagg.roles.runtime.loop import Role
from streamagg.roles.runtime.metrics import Metrics
from streamagg.roles.runtime.options import Options
from streamagg.roles.trainer.training import Failed, Trained, TrainingProcess

# A job that has waited this long, behind one this many times its size, gets a second process.
_OVERTAKE_SECONDS = 30.0
_OVERTAKE_RATIO = 4
# A revision goes into the journal a part a poll, so that live answers get in between its parts.
_MOST_POLLS = 100
_logger = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    job: Job
    record: Record
    since: float


@dataclass
class _Lane:
    """It outlasts a rebalance: a revision is good whoever owns its job by then."""

    process: TrainingProcess
    job: Job | None = None
    outcome: Trained | Failed | None = None
    written: int = 0  # of the outcome's records


class Trainer(Role):
    name = "trainer"
    batch = 1000

    def __init__(self, log: Log, topics: Topics, metrics: Metrics, options: Options) -> None:
        self.topic = topics.jobs
        self._log, self._topics, self._metrics = log, topics, metrics
        self._options = options
        self._journal = ""
        self._waiting: dict[str, _Waiting] = {}  # by campaign, longest waiting first
        self._committed: dict[int, int] = {}
        self._lanes: list[_Lane] = []
        self._served: dict[str, int] = {}

    def start(self) -> None:
        self._lanes = [_Lane(TrainingProcess(self._options))]

    def backlog(self) -> int:
        return len(self._waiting)

    def reset(self) -> None:
        self._waiting, self._committed = {}, {}

    def stop(self) -> None:
        for lane in self._lanes:
            lane.process.close()

    def step(self, member: Member, poll: Poll) -> None:
        self._receive(poll)
        messages, writing, ended = [], [], []
        for lane in self._lanes:
            if job := lane.job:
                lane.outcome = outcome = lane.outcome or lane.process.result()
                records = outcome.records if isinstance(outcome, Trained) else []
                parts = records[lane.written : lane.written + 1 + len(records) // _MOST_POLLS]
                messages += [Message(self._topics.journal, None, p, job.partition) for p in parts]
                writing.append((lane, len(parts)))
                if outcome and lane.written + len(parts) == len(records):
                    ended.append((lane, job, outcome))
                    self._conclude(job, outcome)
        self._waiting = {
            campaign: waiting
            for campaign, waiting in self._waiting.items()
            if waiting.job.offset > self._served.get(campaign, -1)
        }

        # A job's offset commits with its last part, so the job of a dead trainer is read again.
        # With none waiting it passes transaction markers too, or an autoscaler would see lag.
        offsets = {p: at for p, at in member.positions().items() if p in self._committed}
        for _, record, _ in self._waiting.values():
            offsets[record.partition] = min(offsets.get(record.partition, 0), record.offset)
        offsets = {p: offset for p, offset in offsets.items() if offset > self._committed[p]}
        if messages or offsets:
            member.commit(messages, offsets)
            self._committed.update(offsets)

        for lane, count in writing:
            lane.written += count
        for lane, job, outcome in ended:
            self._report(job, outcome)
            lane.job, lane.outcome, lane.written = None, None, 0
        self._dispatch()

    def _receive(self, poll: Poll) -> None:
        for partition in poll.revoked:
            del self._committed[partition]
            self._waiting = {
                c: w for c, w in self._waiting.items() if w.record.partition != partition
            }
        if poll.assigned and not self._journal:
            self._journal = self._topics.journal_identity(self._log)
        self._committed.update(poll.assigned)
        for record in poll.records:
            try:
                job = Job.model_validate_json(record.value or b"")
            except ValidationError:
                _logger.warning("record %d of %s is not a job", record.offset, self.topic)
                continue
            if job.journal != self._journal:
                _logger.warning("skipping a job for %r from an earlier journal", job.campaign)
                continue
            earlier = self._waiting.get(job.campaign)
            since = earlier.since if earlier else time.monotonic()
            self._waiting[job.campaign] = _Waiting(job, record, since)

    def _conclude(self, job: Job, outcome: Trained | Failed) -> None:
        if waiting := self._waiting.pop(job.campaign, None):  # its next job queues afresh
            self._waiting[job.campaign] = waiting._replace(since=time.monotonic())
        self._served[job.campaign] = job.offset if isinstance(outcome, Failed) else outcome.base

    def _dispatch(self) -> None:
        running = {lane.job.campaign for lane in self._lanes if lane.job}
        queue = [waiting for name, waiting in self._waiting.items() if name not in running]
        main, *side = self._lanes
        if main.job is None:
            if queue:
                self._submit(main, queue[0].job)
            if side and side[0].job is None:
                self._lanes.pop().process.close()
            return
        before, size = time.monotonic() - _OVERTAKE_SECONDS, main.job.size / _OVERTAKE_RATIO
        small = [job for job, _, since in queue if since <= before and job.size <= size]
        if small and not side:
            self._lanes.append(_Lane(TrainingProcess(self._options)))
        if small and self._lanes[1].job is None:
            self._submit(self._lanes[1], small[0])

    def _submit(self, lane: _Lane, job: Job) -> None:
        lane.job = job
        lane.process.submit(job)

    def _report(self, job: Job, outcome: Trained | Failed) -> None:
        if isinstance(outcome, Failed):
            # The aggregator asks again after a while.
            _logger.error("no revision of %r: %s", job.campaign, outcome.reason)
            self._metrics.training_failures.inc()
        elif report := outcome.report:
            start = "warm" if report["warm"] else "cold"
            _logger.info(
                "revised %r from %d answers: %s start, %.1f s on %s",
                *(job.campaign, report["answers"], start, report["seconds"], report["device"]),
            )
            self._metrics.revisions.labels(start, report["device"]).inc()
            self._metrics.training_seconds.observe(report["seconds"])
            for member, reason in report["left_out"].items():
                _logger.warning("%s was left out for %r: %s", member, job.campaign, reason)
                self._metrics.left_out.labels(member).inc()
