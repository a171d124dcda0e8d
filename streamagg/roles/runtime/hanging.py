"""Tells the operator of transactions that hang, and how to end them."""

import logging
import time

from streamagg.log.protocol import Blockage, Log, LogError
from streamagg.log.topics import Topics
from streamagg.roles.runtime.preflight import start_over

_REPEAT_SECONDS = 300.0
_logger = logging.getLogger(__name__)


class HangingReports:
    """For one thread at a time."""

    def __init__(self, log: Log, topics: Topics) -> None:
        self.count = 0  # as of the last look that the brokers answered
        self._log, self._topics = log, topics
        self._quiet_until: dict[str, float] = {}

    def look(self) -> None:
        """Never raises, because the other partitions still flow."""
        topics = self._topics
        try:
            blockages = self._log.blockages([spec.name for spec in topics.specs()], topics.prefix)
        except LogError as error:
            self._report(logging.WARNING, f"Cannot look for hanging transactions. {error}")
            return
        self.count = len(blockages)
        for found in blockages:
            if found.owner is None:
                self._report(logging.WARNING, _doubt(found))
            else:
                self._report(logging.ERROR, _hanging(topics, found))

    def _report(self, level: int, text: str) -> None:
        now = time.monotonic()
        self._quiet_until = {said: at for said, at in self._quiet_until.items() if now < at}
        if text not in self._quiet_until:
            self._quiet_until[text] = now + _REPEAT_SECONDS
            _logger.log(level, "%s", text)


def _places(found: Blockage) -> str:
    return ", ".join(f"{topic} partition {p} at offset {at}" for topic, p, at in found.places)


def _doubt(found: Blockage) -> str:
    advice = (
        f"A transaction has long been open in {_places(found)}, and readers wait for it. It may "
        "yet end: this account lacks the right to ask, or no coordinator knows of it. If this "
        "lasts, see docs/running/kafka.md, and run as an administrator:"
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
        repair = f"Kafka may have kept a part of it, so rebuild. {start_over(topics)}"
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
