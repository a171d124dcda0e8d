"""Every Prometheus metric. No label holds a user's text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_TRAINING_BUCKETS = (1, 3, 10, 30, 100, 300, 1000, 3000)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.records = self._counter(
            "intake_records", "Records taken from the answers topic.", "outcome"
        )
        self.events = self._counter("events_applied", "Events applied to a campaign.")
        self.published = self._counter("published", "Records written to an output topic.", "topic")
        self.lag = self._gauge("lag_offsets", "Offsets that a role has yet to read.", "role")
        self.rejoins = self._counter("rejoins", "Restarts of a role after a log error.", "role")
        self.campaigns = self._gauge("campaigns", "Campaigns in this process.")
        self.tasks = self._gauge("tasks", "Tasks of those campaigns.", "status")
        self.workers = self._gauge("workers", "Workers of those campaigns.")
        self.answers = self._gauge("answers", "Answers of those campaigns.", "outcome")
        self.after_done = self._gauge("answers_after_done", "Votes spent on tasks already done.")
        self.halted = self._gauge("halted_partitions", "Journal partitions that cannot be read.")
        self.checkpoints = self._counter("checkpoints", "Checkpoints attempted.", "outcome")
        self.jobs = self._counter("training_jobs_sent", "Requests sent to the trainers.")
        self.revisions = self._counter("revisions", "Revisions written.", "start", "device")
        self.training_failures = self._counter("training_failures", "Jobs that gave no revision.")
        self.left_out = self._counter("members_left_out", "Failed committee members.", "member")
        self.training_seconds = Histogram(
            "streamagg_training_duration_seconds",
            "Time to train one revision.",
            buckets=_TRAINING_BUCKETS,
            registry=self.registry,
        )

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"streamagg_{name}", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"streamagg_{name}", meaning, labels, registry=self.registry)
