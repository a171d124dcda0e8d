"""Which messages a log takes, and the partition that each goes to."""

import random
import struct
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from streamagg.log.protocol import MAX_MESSAGE_BYTES, LogError, Message

_HEADER_FRAMING = 10  # two lengths, of five bytes at most
# These, and the shifts below, are MurmurHash2's own. A word is four bytes.
_MIX = 0x5BD1E995
_32_BITS = 0xFFFFFFFF
_SEED = 0x9747B28C
_31_BITS = 0x7FFFFFFF
_MANY_KEYS = 50  # fewer are hashed faster one by one
_LONG_KEY_BYTES = 256  # all keys are padded to the longest, so long ones are hashed one by one


def murmur2(key: bytes) -> int:
    """MurmurHash2 with Kafka's seed, less the sign bit, as Java's producer uses it."""
    words, tail_bytes = divmod(len(key), 4)
    state = _SEED ^ len(key)
    for word in struct.unpack_from(f"<{words}I", key):
        word = word * _MIX & _32_BITS
        state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _32_BITS
    if tail_bytes:
        state = (state ^ int.from_bytes(key[-tail_bytes:], "little")) * _MIX & _32_BITS
    state = (state ^ state >> 13) * _MIX & _32_BITS
    return int(state ^ state >> 15) & _31_BITS


def murmur2_all(keys: Sequence[bytes]) -> list[int]:
    """The same for many keys, a word of each at a time."""
    longest = max(map(len, keys), default=0)
    if len(keys) < _MANY_KEYS or longest > _LONG_KEY_BYTES:
        return list(map(murmur2, keys))
    mix = np.uint32(_MIX)
    lengths = np.fromiter(map(len, keys), np.uint32)
    whole_words, tail_bytes = np.divmod(lengths, 4)
    padded_bytes = longest // 4 * 4 + 4
    words = np.array(keys, f"S{padded_bytes}").view("<u4").reshape(len(keys), -1)
    state = _SEED ^ lengths
    for index, word in enumerate(words.T * mix):
        state = np.where(index < whole_words, state * mix ^ (word ^ word >> 24) * mix, state)
    tails = words[np.arange(len(keys)), whole_words]
    state = np.where(tail_bytes, (state ^ tails) * mix, state)
    state = (state ^ state >> 13) * mix
    hashes: list[int] = ((state ^ state >> 15) & _31_BITS).tolist()
    return hashes


def size_of(message: Message) -> int:
    """The bytes that count against `MAX_MESSAGE_BYTES`."""
    size = len(message.key or b"") + len(message.value or b"")
    for name, value in message.headers:
        size += len(name.encode()) + len(value or b"") + _HEADER_FRAMING
    return size


def choose(topic: str, count: int, partitions: Sequence[int] | None) -> list[int]:
    """The partitions that a reader asked for, by default all `count` of them."""
    for partition in partitions or ():
        if not 0 <= partition < count:
            raise LogError(f"Topic {topic} has no partition {partition}.")
    return sorted(range(count) if partitions is None else set(partitions))


class Placer:
    """Places one producer's messages. Those with no key share a partition, and so keep order."""

    def __init__(self, count_partitions: Callable[[str], int]) -> None:
        self._count_partitions = count_partitions
        self._counts: dict[str, int] = {}
        self._keyless_hash = random.SystemRandom().getrandbits(31)

    def recount(self) -> bool:
        """Take up added partitions, and say if there were any. Keys then move."""
        before = self._counts
        self._counts = {topic: self._count_partitions(topic) for topic in before}
        return self._counts != before

    def group(self, messages: Sequence[Message]) -> dict[tuple[str, int], list[Message]]:
        """Place many, and list them in order by topic and partition."""
        groups = defaultdict(list)
        hashes = murmur2_all([message.key or b"" for message in messages])
        for message, hashed in zip(messages, hashes, strict=True):
            groups[message.topic, self.place(message, hashed)].append(message)
        return groups

    def place(self, message: Message, hashed: int | None = None) -> int:
        """Raises `LogError` for a message that is too big, or has nowhere to go."""
        topic = message.topic
        size = size_of(message)
        if size > MAX_MESSAGE_BYTES:
            raise LogError(
                f"A message of {size} bytes for {topic} is over the limit of {MAX_MESSAGE_BYTES}."
            )
        if topic not in self._counts:
            self._counts[topic] = self._count_partitions(topic)
        count = self._counts[topic]
        if message.partition is not None:
            if not 0 <= message.partition < count:
                raise LogError(f"Topic {topic} has no partition {message.partition}.")
            return message.partition
        if message.key is None:
            return self._keyless_hash % count
        if hashed is None:
            hashed = murmur2(message.key)
        return hashed % count
