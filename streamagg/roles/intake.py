"""Validates records of the answers topic, and packs them into the journal."""

import logging
from base64 import b64encode
from collections import defaultdict

from pydantic import TypeAdapter, ValidationError

from streamagg.core import journal
from streamagg.core.events import MAX_CLASSES, Text, parse_event
from streamagg.core.outputs import DeadLetter, output_key
from streamagg.errors import InputError
from streamagg.log.base import MAX_MESSAGE_BYTES, Member, Message, Poll, Record
from streamagg.roles.metrics import Metrics
from streamagg.topics import SPELLINGS_HEADER, Topics

_COPIED_BYTES = MAX_MESSAGE_BYTES // 3  # of a key and of a value: both must fit, in base64
_LAST_TIMESTAMP = 253_402_300_800_000  # the year 10000; a producer may write any number
_SPELLINGS = TypeAdapter(list[Text])
_logger = logging.getLogger(__name__)


class Intake:
    name = "intake"
    batch = 5000

    def __init__(self, topics: Topics, metrics: Metrics) -> None:
        self.topic = topics.answers
        self._topics = topics
        self._accepted = metrics.records.labels("accepted")
        self._refused = metrics.records.labels("dead_letter")

    def step(self, member: Member, poll: Poll) -> None:
        if not poll.records:
            return
        entries: dict[str, list[journal.Entry]] = defaultdict(list)
        letters = []
        for record in poll.records:
            try:
                event = parse_event(record.value)
            except InputError as error:
                letters.append(self._dead_letter(record, str(error)))
                continue
            if record.headers and (spellings := _spellings(record)):
                entries[event.campaign].append(journal.spellings_entry(spellings))
            origin = journal.origin(record.partition, record.offset)
            time = min(max(record.timestamp, 0), _LAST_TIMESTAMP) * 1000
            entries[event.campaign].append(journal.to_entry(event, time, origin))
        messages = [
            Message(self._topics.journal, output_key(campaign), pack)
            for campaign, own in entries.items()
            for pack in journal.encode_packs(campaign, own)
        ]
        messages += [
            Message(self._topics.dead_letters, None, letter.model_dump_json().encode(), partition=0)
            for letter in letters
        ]
        member.commit(messages, {record.partition: record.offset + 1 for record in poll.records})
        self._accepted.inc(len(poll.records) - len(letters))
        self._refused.inc(len(letters))
        if letters:
            where = self._topics.dead_letters
            _logger.warning("%d sent to %s, such as: %r", len(letters), where, letters[0].reason)

    def _dead_letter(self, record: Record, reason: str) -> DeadLetter:
        key, value = (
            None if data is None else b64encode(data[:_COPIED_BYTES]).decode()
            for data in (record.key, record.value)
        )
        return DeadLetter(
            reason=reason.encode(errors="replace").decode(),
            topic=self.topic,
            partition=record.partition,
            offset=record.offset,
            timestamp=record.timestamp,
            key_base64=key,
            value_base64=value,
            truncated=max(len(record.key or b""), len(record.value or b"")) > _COPIED_BYTES,
        )

    def ready(self) -> bool:
        return True

    # Intake holds no state.
    def start(self) -> None: ...

    def reset(self) -> None: ...

    def stop(self) -> None: ...


def _spellings(record: Record) -> list[str]:
    try:
        header = dict(record.headers).get(SPELLINGS_HEADER)
        return _SPELLINGS.validate_json(header)[:MAX_CLASSES] if header else []
    except ValidationError:
        return []  # it is only a hint, and the event itself is good
