"""Tells the operator of transactions that hang, and names Kafka's tool for them."""

import logging
import time

from streamagg.log.protocol import Blockage, Log, LogError
from streamagg.log.topics import Topics

_REPEAT_SECONDS = 300.0
_logger = logging.getLogger(__name__)


class HangingReports:
    """For one thread at a time."""

    def __init__(self, log: Log, topics: Topics) -> None:
        self.count = 0  # as of the last look that the brokers answered
        self._log = log
        self._topics = topics
        self._quiet_until: dict[str, float] = {}

    def look(self) -> None:
        """Blocks. Never raises, because the other partitions still flow."""
        names = [spec.name for spec in self._topics.specs()]
        try:
            blockages = self._log.blockages(names, self._topics.prefix)
        except LogError as error:
            self._report(logging.WARNING, f"Cannot look for hanging transactions. {error}")
            return
        self.count = len({blockage.owner for blockage in blockages})
        for blockage in blockages:
            level = logging.WARNING if blockage.owner is None else logging.ERROR
            self._report(level, _advice(blockage))

    def _report(self, level: int, text: str) -> None:
        now = time.monotonic()
        self._quiet_until = {said: end for said, end in self._quiet_until.items() if now < end}
        if text not in self._quiet_until:
            self._quiet_until[text] = now + _REPEAT_SECONDS
            _logger.log(level, "%s", text)


def _advice(blockage: Blockage) -> str:
    place = f"{blockage.topic} partition {blockage.partition} at offset {blockage.offset}"
    if blockage.owner is None:
        advice = (
            f"A transaction has long been open in {place}, and readers wait for it. It may "
            "yet end: this account lacks the right to ask, or no coordinator knows of it. If this "
            "lasts, see docs/running/kafka.md, and run as an administrator:"
        )
    else:
        advice = (
            f"A transaction hangs in {place}: Kafka never wrote its end there, so no reader gets "
            "past it. If it was committed, ABORTING ALONE LOSES RECORDS. Read "
            "docs/running/kafka.md first, and then use these as an administrator:"
        )
    return "\n".join([advice, *blockage.commands])
