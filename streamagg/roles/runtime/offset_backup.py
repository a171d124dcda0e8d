"""Keeps a copy of a group's offsets in a topic, because Kafka forgets those of an idle group.

Without it, a role that was down for a week would read its topic again from the start.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing

from streamagg.contract.outputs import output_key
from streamagg.log.protocol import Log, Member, Message, Poll
from streamagg.log.topics import Topics, require

_logger = logging.getLogger(__name__)


class Remembering:
    """A `Member` that writes its offsets to the positions topic too, in the same transaction."""

    def __init__(self, log: Log, topics: Topics, group: str, topic: str) -> None:
        info = require(log, topic)
        self._log, self._source, self._topic = log, topic, topics.positions
        self._group, self._identity = group, info.identity  # a recreated topic starts afresh
        self._member: Member = log.join(group, topic)
        member = self._member
        self.seek, self.pause, self.resume = member.seek, member.pause, member.resume
        self.joined, self.lag, self.positions = member.joined, member.lag, member.positions
        self.close = member.close

    def poll(self, timeout: float, limit: int) -> Poll:
        poll = self._member.poll(timeout, limit)
        if not poll.unplaced:
            return poll
        bounds = self._log.bounds(self._source)
        used = [partition for partition in poll.unplaced if bounds.get(partition, (0, 0))[1]]
        if not used:  # the usual case, which must not wait for other roles' open transactions
            return poll
        with closing(self._log.reader(self._topic)) as reader:
            copies = {record.key: record.value for record in reader.drain()}
        found = {p: at for p in used if (at := int(copies.get(self._key(p)) or 0))}
        for partition, offset in found.items():
            _logger.warning(
                "Kafka has forgotten where %s was in partition %d; resuming at %d, from %s",
                *(self._group, partition, offset, self._topic),
            )
            self._member.seek(partition, offset)
        if found:
            self._member.commit([], found)
        return Poll(poll.revoked, {**poll.assigned, **found}, poll.records)

    def commit(self, messages: Sequence[Message], offsets: Mapping[int, int]) -> None:
        copies = [Message(self._topic, self._key(p), b"%d" % at, 0) for p, at in offsets.items()]
        self._member.commit([*messages, *copies], offsets)

    def _key(self, partition: int) -> bytes:
        return output_key(self._group, self._identity, str(partition))
