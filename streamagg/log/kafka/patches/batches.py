"""Hands kafka-python's producer whole batches. Its own `send` costs some 90 µs a record.

The client still numbers, checksums, sends and retries each batch.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from kafka import TopicPartition
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint

from streamagg.log.protocol import Headers, Message

BATCH_BYTES = 256 << 10
_NULL, _ZERO = b"\1", b"\0"  # -1 and 0, as varints


@lru_cache(maxsize=1 << 14)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


def _sized(data: bytes | None) -> bytes:
    return _NULL if data is None else _varint(len(data)) + data


def _headers(headers: Headers) -> bytes:
    pairs = (_sized(name.encode()) + _sized(value or b"") for name, value in headers)
    return _varint(len(headers)) + b"".join(pairs)


def encode(messages: Sequence[Message]) -> Iterator[tuple[bytes, int]]:
    """The records of each batch in Kafka's format 2, and their count. They share one timestamp."""
    records: list[bytes] = []
    size = 0
    for _, key, value, _, headers in messages:
        rest = _sized(key) + _sized(value) + (_headers(headers) if headers else _ZERO)
        if records and size + len(rest) > BATCH_BYTES:
            yield b"".join(records), len(records)
            records, size = [], 0
        place = _varint(len(records))
        records.append(b"%b\0\0%b%b" % (_varint(2 + len(place) + len(rest)), place, rest))
        size += len(records[-1])
    if records:
        yield b"".join(records), len(records)


def enqueue(producer: Any, topic: str, partition: int, records: bytes, count: int) -> Any:
    """Add a batch to the open transaction, and return the future of its first record."""
    if partition not in producer.partitions_for(topic):
        raise ValueError(f"{topic} has no partition {partition}")
    target, memory = TopicPartition(topic, partition), MemoryRecordsBuilder(2, 0, 0)
    builder = memory._builder
    builder._buffer += records
    builder._first_timestamp = builder._max_timestamp = int(time.time() * 1000)
    builder._num_records, builder._last_offset, memory._next_offset = count, count - 1, count
    batch, accumulator = ProducerBatch(target, memory), producer._accumulator
    future = _add_future(batch)
    producer._transaction_manager.maybe_add_partition_to_transaction(target)
    with accumulator._tp_lock(target):
        accumulator._batches[target].append(batch)
        accumulator._incomplete.add(batch)
    return future


def follow_splits(producer: Any, follow: Callable[[Any], None]) -> None:
    """The client halves a batch that a topic finds too large. Each half needs futures then."""
    split = producer._accumulator.split_and_reenqueue

    def split_with_futures(batch: Any) -> Any:
        while len(batch._record_futures) < batch.record_count:
            follow(_add_future(batch))
        return split(batch)

    producer._accumulator.split_and_reenqueue = split_with_futures


def _add_future(batch: Any) -> Any:
    place = len(batch._record_futures)
    batch._record_futures.append(
        FutureRecordMetadata(batch.produce_future, place, None, None, -1, -1, -1)
    )
    return batch._record_futures[-1]
