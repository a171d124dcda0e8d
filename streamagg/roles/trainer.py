"""Takes jobs, has them trained, and writes the revisions into the journal."""

import logging

from pydantic import ValidationError

from streamagg.log.base import Member, Message, Poll, Record
from streamagg.roles.jobs import Job
from streamagg.roles.metrics import Metrics
from streamagg.roles.training import Failed, Trained, TrainingProcess
from streamagg.topics import Topics

_logger = logging.getLogger(__name__)


class Trainer:
    name = "trainer"
    batch = 1000

    def __init__(
        self, topics: Topics, store_url: str, metrics: Metrics, device: str | None, deadline: float
    ) -> None:
        self.topic = topics.jobs
        self._topics, self._metrics = topics, metrics
        self._settings = store_url, device, deadline
        self._waiting: dict[str, tuple[Job, Record]] = {}  # by campaign, longest waiting first
        self._read: dict[int, int] = {}
        self._committed: dict[int, int] = {}
        # These outlast a rebalance: a revision is good whoever owns its job by then.
        self._running: Job | None = None
        self._outcome: Trained | Failed | None = None
        self._served: dict[tuple[str, str], int] = {}

    def start(self) -> None:
        self._process = TrainingProcess(*self._settings)

    def ready(self) -> bool:
        return True

    def reset(self) -> None:
        self._waiting, self._read, self._committed = {}, {}, {}

    def stop(self) -> None:
        self._process.close()

    def step(self, member: Member, poll: Poll) -> None:
        self._receive(poll)
        if self._running and self._outcome is None:
            self._outcome = self._process.result()
        job, outcome, messages = self._running, self._outcome, []
        if job and outcome:
            served = outcome.base if isinstance(outcome, Trained) else job.offset
            self._served[job.journal, job.campaign] = served
            if isinstance(outcome, Trained):
                topic = self._topics.journal
                messages = [Message(topic, None, data, job.partition) for data in outcome.records]
        self._waiting = {
            campaign: (waiting, record)
            for campaign, (waiting, record) in self._waiting.items()
            if waiting.offset > self._served.get((waiting.journal, campaign), -1)
        }

        # A job's offset commits with its revision, so the job of a dead trainer is read again.
        offsets = dict(self._read)
        for _, record in self._waiting.values():
            offsets[record.partition] = min(offsets[record.partition], record.offset)
        offsets = {p: offset for p, offset in offsets.items() if offset > self._committed.get(p, 0)}
        if messages or offsets:
            member.commit(messages, offsets)
            self._committed.update(offsets)

        if job and outcome:
            self._report(job, outcome)
            self._running = self._outcome = None
        if self._running is None and self._waiting:
            self._running, _ = next(iter(self._waiting.values()))
            self._process.submit(self._running)

    def _receive(self, poll: Poll) -> None:
        for partition in poll.revoked:
            self._read.pop(partition, None)
            self._waiting = {c: w for c, w in self._waiting.items() if w[1].partition != partition}
        self._committed.update(poll.assigned)
        for record in poll.records:
            self._read[record.partition] = record.offset + 1
            try:
                job = Job.model_validate_json(record.value or b"")
            except ValidationError:
                _logger.warning("record %d of %s is not a job", record.offset, self.topic)
            else:
                self._waiting[job.campaign] = job, record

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
