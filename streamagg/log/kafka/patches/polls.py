"""Makes kafka-python's polls return `Record`s, quickly, and bounds the bytes of one poll.

The client's limits count compressed bytes, or records. One small fetch of well-compressed batches
can unpack to gigabytes. The client has no setting for this.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.record.util import decode_varint

from streamagg.log.protocol import Record

POLL_BYTES = 8 << 20


class _Batches:
    """Remembers the batch that the client is reading."""

    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def next_batch(self) -> Any:
        self.current = self._batches.next_batch()
        return self.current


class _Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a fetch."""

    room = POLL_BYTES
    bytes_read: int

    def take(self, wanted: int) -> list[Record]:
        self._maybe_raise_next_inline_exception()
        records, most = [], self.bytes_read + self.room
        try:
            for record in self.record_iterator:
                records.append(record)
                if len(records) == wanted or self.bytes_read >= most:
                    break
        except Exception as error:
            if not records:
                raise
            self._next_inline_exception = error
        return records

    def _unpack_records(self, source: Any, fetched: Any, *_: Any) -> Iterator[Record]:
        # The client checks each batch, leaves out aborted ones, and reads the first record.
        batches = _Batches(fetched)
        for r in super()._unpack_records(source, batches, None, None):
            yield Record(r.partition, r.offset, r.timestamp, r.key, r.value, tuple(r.headers))
            if batches.current.magic == 2:
                yield from self._plain_records(source.partition, batches.current)

    def _plain_records(self, partition: int, batch: Any) -> Iterator[Record]:
        """Read on until a record has headers or looks wrong. That one is the client's again."""
        if type(batch._buffer) is bytearray:
            batch._buffer = bytes(batch._buffer)
        data, start, read = batch._buffer, batch._pos, batch._next_record_index
        produced = batch.timestamp_type != batch.LOG_APPEND_TIME
        base, time = batch.base_offset, batch.first_timestamp if produced else batch.max_timestamp
        with suppress(ValueError, IndexError):
            while read < batch._num_records and type(data) is bytes:
                size, at = decode_varint(data, start)
                end = at + size
                later, at = decode_varint(data, at + 1)
                offset, at = decode_varint(data, at)
                length, at = decode_varint(data, at)
                key = None if length < 0 else data[at : (at := at + length)]
                length, at = decode_varint(data, at)
                value = None if length < 0 else data[at : (at := at + length)]
                if data[at] or at + 1 != end:
                    break
                start, read = end, read + 1
                self.bytes_read += size
                self.next_fetch_offset = base + offset + 1
                yield Record(partition, base + offset, time + later * produced, key, value)
        batch._pos, batch._next_record_index = start, read


def tune_polls(consumer: Any) -> Any:
    fetcher = consumer._fetcher
    append, size = fetcher._append, 0

    def append_within_bounds(drained: Any, part: Any, wanted: int, update_offsets: bool) -> int:
        nonlocal size
        size = size if drained else 0  # empty at the start of a poll
        before, part.room = part.bytes_read, POLL_BYTES - size
        taken: int = append(drained, part, wanted, update_offsets)
        size += part.bytes_read - before if taken else 0
        return wanted if size >= POLL_BYTES else taken  # all that was wanted ends the poll

    fetcher.PartitionRecords, fetcher._append = _Fetched, append_within_bounds
    return consumer
