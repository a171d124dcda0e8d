"""What streamagg publishes. Readers tolerate new fields and new values."""

import orjson
from pydantic import BaseModel, ConfigDict, Field


def to_json(value: object) -> bytes:
    """orjson's own results take 4 KiB each, however short, so one that is kept is copied."""
    return memoryview(orjson.dumps(value)).tobytes()


def output_key(*parts: str) -> bytes:
    """A compact JSON array in unescaped UTF-8, such as `["birds","t17"]`."""
    return to_json(parts)


class _Output(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class TaskLabel(_Output):
    """A task's current label, keyed by campaign and task."""

    campaign: str
    task: str
    label: str | None = Field(description="Null when the task has no votes and no gold.")
    confidence: float = Field(ge=0, le=1, description="The probability of `label`.")
    probabilities: dict[str, float] = Field(description="The ten likeliest classes at most.")
    majority: str | None
    answers: int = Field(description="Votes that count now.")
    tie: bool = Field(description="Another class is as likely; the first by name was taken.")
    status: str = Field(description="needs_more, done or escalate.")
    source: str = Field(description="online, revised or gold.")
    version: int = Field(description="The journal offset that made this record due.")


class WorkerReliability(_Output):
    """A worker's current reliability, keyed by campaign and worker."""

    campaign: str
    worker: str
    accuracy: float = Field(ge=0, le=1)
    interval: tuple[float, float] = Field(description="A 95% interval for `accuracy`.")
    answers: int = Field(description="The worker's current answers, banned or not.")
    gold_answers: int
    gold_accuracy: float | None
    per_class: dict[str, float] = Field(description="Accuracy by true class, where there is data.")
    flags: list[str] = Field(description="Any of spammer, adversarial, drifting and banned.")
    version: int


class RevisionSummary(_Output):
    base: int = Field(description="The journal offset up to which the models saw answers.")
    answers: int = Field(description="The campaign's `counts.answers` at that offset.")
    method: str
    weights: dict[str, float] = Field(description="Each committee member's share.")
    left_out: dict[str, str] = Field(description="Members that failed, and why.")
    warm: bool = Field(description="Whether training started from stored weights.")
    epochs: int
    device: str
    seconds: float
    finished: float = Field(description="When training ended, in epoch seconds.")
    changed: int = Field(description="Labels that the revision changed.")


class CampaignSummary(_Output):
    """A campaign's counts, classes, settings and last revision, keyed by campaign."""

    campaign: str
    counts: dict[str, int]
    classes: list[str]
    merged: dict[str, str] = Field(description="Spellings that count as another class.")
    settings: dict[str, list[str] | dict[str, str] | int | float | None]
    gold_accuracy: float | None = Field(
        description="How often the label was right just before its gold came, over the last 100."
    )
    revision: RevisionSummary | None
    settled: bool = Field(description="The estimates have converged, and every label is out.")
    version: int


class DeadLetter(_Output):
    """A record of the answers topic that is not a valid event."""

    reason: str
    topic: str
    partition: int
    offset: int
    timestamp: int = Field(description="The record's timestamp in epoch milliseconds.")
    key_base64: str | None
    value_base64: str | None
    truncated: bool = Field(description="The record was too large to be copied whole.")
