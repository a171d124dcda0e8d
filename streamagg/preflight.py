"""Checks that a deployment's topics can keep its promises, at start and while it runs."""

import hashlib
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from weakref import WeakKeyDictionary

from streamagg.log import layout
from streamagg.log.base import (
    TOPIC_MESSAGE_BYTES,
    Blockage,
    Log,
    LogError,
    SetupError,
    TopicInfo,
    TopicSettings,
)
from streamagg.topics import Topics, require

_REPEAT_SECONDS = 300.0
_logger = logging.getLogger(__name__)


class _Memory:
    """What earlier checks found, so that a repeat is cheap and warns of nothing twice."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.passed: Mapping[str, TopicInfo] = {}
        self.hidden: set[str] = set()
        self.reported: dict[str, float] = {}


_memories: WeakKeyDictionary[Log, _Memory] = WeakKeyDictionary()


def check(log: Log, topics: Topics) -> None:
    """Raise `SetupError` for a fault that needs an operator, or `LogError` to be tried again.

    Safe to call from several threads. While nothing changes it costs a few small requests.
    """
    memory = _memories.setdefault(log, _Memory())
    found = {spec.name: require(log, spec.name) for spec in topics.specs()}
    for partition, (start, _) in sorted(log.bounds(topics.journal).items()):
        if start > 0:
            raise SetupError(
                f"The journal {topics.journal} has a gap: partition {partition} has lost offsets "
                f"0 to {start - 1}, so its campaigns cannot be rebuilt. {_start_over(topics)}"
            )
    settings = log.settings(list(found))
    faults = [fault for name in settings for fault in _faults(topics, name, settings[name])]
    if faults:
        raise SetupError("\n".join(faults))
    with memory.lock:
        if hidden := sorted(found.keys() - settings.keys() - memory.hidden):
            memory.hidden.update(hidden)
            _logger.warning(
                "Cannot check the retention of %s: this account lacks the DescribeConfigs right.",
                ", ".join(hidden),
            )
        if found != memory.passed:
            _compare(log, topics, found)
            memory.passed = found
        _report_blockages(log, topics, list(found), memory)


def outputs_identity(log: Log, topics: Topics) -> str:
    """Changes when an output topic is created again, and so needs every key again."""
    identities = " ".join(require(log, name).identity for name in topics.outputs)
    return hashlib.sha256(identities.encode()).hexdigest()[:32]


def _faults(topics: Topics, name: str, settings: TopicSettings) -> Iterator[str]:
    def fault(cause: str, changes: str) -> str:
        return (
            f"Topic {name} {cause}. Run: kafka-configs.sh --bootstrap-server HOST:PORT --alter "
            f"--topic {name} --add-config {changes}"
        )

    if name in (topics.answers, topics.journal, topics.dead_letters):
        if settings.compacted:
            yield fault("is compacted, which drops records", "cleanup.policy=delete")
        if name == topics.journal and settings.expires:
            cause = "can expire, and campaigns are rebuilt from it"
            yield fault(cause, "retention.ms=-1,retention.bytes=-1")
    elif not settings.compacted:
        cause = "is not compacted, so it cannot keep just the latest record of each key"
        yield fault(cause, "cleanup.policy=compact")
    elif "delete" in settings.policies:
        cause = "deletes old records as well as compacting, so a key that rests would vanish"
        yield fault(cause, "cleanup.policy=compact")
    carries_answers = name in (topics.journal, topics.dead_letters, *topics.outputs)
    if carries_answers and settings.message_bytes < TOPIC_MESSAGE_BYTES:
        cause = f"takes only {settings.message_bytes} bytes, so one big record would block it"
        yield fault(cause, f"max.message.bytes={TOPIC_MESSAGE_BYTES}")


def _compare(log: Log, topics: Topics, found: Mapping[str, TopicInfo]) -> None:
    """Hold the topics against their record, and bring that up to date with harmless changes."""
    recorded = topics.recorded(log)
    journal, first = found[topics.journal], recorded.get(topics.journal)
    if first is None:
        _refuse_orphaned_outputs(log, topics)
    elif journal.identity != first.identity:
        raise SetupError(
            f"The journal {topics.journal} was deleted and created again. Its campaigns are gone, "
            f"and versions would go back. {_start_over(topics)}"
        )
    elif journal.partitions != first.partitions:
        _logger.warning(
            "The journal %s has %d partitions and began with %d. Campaigns cannot move, so the new "
            "ones stay empty. For more, start a deployment with another --prefix and --partitions.",
            *(topics.journal, journal.partitions, first.partitions),
        )
        found = {**found, topics.journal: first}
    for name in topics.outputs:
        if name in recorded and found[name].partitions != recorded[name].partitions:
            raise SetupError(
                f"Topic {name} has {found[name].partitions} partitions and began with "
                f"{recorded[name].partitions}, so a key's versions would be split between two. "
                "Delete that topic and start streamagg, which creates it as it was and fills it."
            )
    changed = {name: found[name] for name in topics.watched if found[name] != recorded.get(name)}
    for name, info in changed.items():
        if name in recorded and info.identity != recorded[name].identity:
            lost = "Any answers that were still unread are lost."
            sequel = lost if name == topics.answers else "Every key will be published again."
            _logger.warning("Topic %s was deleted and created again. %s", name, sequel)
    layout.write(log, topics.layout, changed)


def _refuse_orphaned_outputs(log: Log, topics: Topics) -> None:
    """With the record gone too, a new journal still shows: no output comes from an empty one."""

    def used(name: str) -> bool:
        return any(end for _, end in log.bounds(name).values())

    # In this order, a replica that is already at work cannot cause a false alarm.
    if (old := [name for name in topics.outputs if used(name)]) and not used(topics.journal):
        raise SetupError(
            f"The journal {topics.journal} is empty, but {old[0]} holds the outputs of an earlier "
            f"one, so versions would go back. {_start_over(topics)}"
        )


def _report_blockages(log: Log, topics: Topics, names: list[str], memory: _Memory) -> None:
    """Never raises, because the other partitions still flow."""
    try:
        news = [
            (logging.WARNING, _doubt(found))
            if found.owner is None
            else (logging.ERROR, _hanging(topics, found))
            for found in log.blockages(names, topics.prefix)
        ]
    except LogError as error:
        news = [(logging.WARNING, f"Cannot look for hanging transactions. {error}")]
    now = time.monotonic()
    memory.reported = {text: at for text, at in memory.reported.items() if now < at}
    for level, text in news:
        if text not in memory.reported:
            memory.reported[text] = now + _REPEAT_SECONDS
            _logger.log(level, "%s", text)


def _places(found: Blockage) -> str:
    return ", ".join(f"{topic} partition {p} at offset {at}" for topic, p, at in found.places)


def _doubt(found: Blockage) -> str:
    advice = (
        f"A transaction has long been open in {_places(found)}, and readers wait for it. It may "
        "yet end: this account lacks the right to ask, or no coordinator knows of it. If this "
        "lasts, see docs/kafka.md, and run as an administrator:"
    )
    return "\n".join([advice, *found.commands])


def _hanging(topics: Topics, found: Blockage) -> str:
    cause = (
        f"A transaction hangs in {_places(found)}: Kafka never wrote its end there, so no reader "
        f"gets past it. The coordinator says {found.state} of {found.owner!r}"
    )
    if found.outcome == "aborted":
        cure = ", so aborting it loses nothing. streamagg can stay up. Run as an administrator:"
        return "\n".join([cause + cure, *found.commands])
    hit = {topic for topic, _, _ in found.places}
    if hit == {topics.answers}:
        repair = (
            "Have its producer send those answers again. Until retention deletes them, a "
            "read_uncommitted consumer can read them from that offset."
        )
    elif hit <= set(topics.outputs):
        repair = (
            f"Delete {', '.join(sorted(hit))} and start streamagg, which publishes every key again."
        )
    else:
        repair = f"Kafka may have kept a part of it, so rebuild. {_start_over(topics)}"
    verdict = (
        "It was committed"
        if found.outcome == "committed"
        else "That may be of a later transaction, and this one may have been committed"
    )
    cure = (
        f". {verdict}, so ABORTING ALONE LOSES RECORDS, and Kafka has no tool to commit it. "
        "First stop streamagg, and run as an administrator:"
    )
    return "\n".join([cause + cure, *found.commands, f"Then: {repair}"])


def _start_over(topics: Topics) -> str:
    derived = (topics.journal, *topics.outputs, topics.jobs, topics.positions, topics.layout)
    return (
        f"To rebuild from the answers that {topics.answers} still holds, stop streamagg, delete "
        f"the topics {', '.join(derived)} and the group {topics.prefix}.intake, and start it "
        "again. Consumers of the outputs must then start afresh. To keep the old topics, "
        "send the answers again under another --prefix."
    )
