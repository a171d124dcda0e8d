"""Floods a real `serve` with malformed records, under a hard memory cap. Linux only.

python -m benchmarks.malformed
"""

import argparse
import hashlib
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from confluent_kafka import Producer

from services.kafka import LocalKafka
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.protocol import Log
from streamagg.log.topics import Topics

MIB = 1 << 20
_KEPT_BYTES = 16 * MIB // 3  # of a value, in its dead letter
_GOOD_EVERY = 10
_PATIENCE_SECONDS = 300


def _event(**fields: object) -> bytes:
    return json.dumps({"task": "bad", "worker": "w", "label": "x"} | fields).encode()


def _huge(rng: random.Random) -> bytes:
    size = rng.randint(MIB, 2 * MIB) if rng.random() < 0.01 else rng.randint(2100, 9000)
    return _event(label=rng.randbytes(size // 2).hex())


KINDS: dict[str, Callable[[random.Random], bytes | None]] = {
    "truncated": lambda rng: _event()[: rng.randrange(1, len(_event()))],
    "not UTF-8": lambda rng: _event().replace(b"x", b"\xff" + rng.randbytes(rng.randrange(40))),
    "deeply nested": lambda rng: _event(label="?").replace(
        b'"?"', b"[" * (depth := rng.choice([2, 150, 300, 5000])) + b"]" * depth
    ),
    "huge": _huge,
    "wrong types": lambda rng: rng.choice(
        [b"[]", b"7", b'"text"', _event(task={}), _event(time=True), _event(type=rng.random())]
    ),
    "null values": lambda rng: rng.choice([None, b"", b"null", _event(task=None)]),
}


@dataclass(frozen=True)
class Result:
    letters: Counter[str]  # by kind
    malformed_bytes: int
    good: int
    good_meanwhile: int  # labelled before the last dead letter was written
    peak_rss: int
    seconds: float


class _Sender:
    """Produces with librdkafka, and remembers where each malformed record landed."""

    def __init__(self, bootstrap: str, topic: str) -> None:
        self.malformed: dict[tuple[int, int], tuple[str, object]] = {}
        self.size = self.good = 0
        self._topic = topic
        settings = {
            "compression.type": "zstd",
            "message.max.bytes": 15 * MIB,
            "batch.size": 15 * MIB,
            "linger.ms": 100,
            "queue.buffering.max.kbytes": 256 << 10,
            "enable.idempotence": True,
            "enable.metrics.push": False,
        }
        self._producer = Producer({"bootstrap.servers": bootstrap, **settings})

    def send_good(self) -> None:
        self._send(_event(task=f"t{self.good}", worker=f"w{self.good % 20}"), None)
        self.good += 1

    def send_bad(self, kind: str, value: bytes | None) -> None:
        self.size += len(value or b"")
        kept = _digest(value and value[:_KEPT_BYTES]), len(value or b"") > _KEPT_BYTES
        self._send(value, (kind, kept))

    def flush(self) -> None:
        _require(not self._producer.flush(_PATIENCE_SECONDS), "the broker did not take everything")

    def _send(self, value: bytes | None, note: tuple[str, object] | None) -> None:
        def delivered(error: Any, message: Any) -> None:
            _require(error is None, f"the broker refused a record: {error}")
            if note:
                self.malformed[message.partition(), message.offset()] = note

        while True:
            try:
                self._producer.produce(self._topic, value, on_delivery=delivered)
                self._producer.poll(0)
                return
            except BufferError:
                self._producer.poll(0.1)


def run(bootstrap: str, records: int, burst: int, cap: int, seed: int = 0) -> Result:
    """Raises `AssertionError` unless every record is accounted for.

    A `burst` of oversized records waits in the topic when `serve` starts. It compresses so well
    that one fetch can hold all of it.
    """
    topics, rng = Topics(f"malformed-{uuid.uuid4().hex[:8]}"), random.Random(seed)
    with closing(KafkaLog(bootstrap)) as log:
        topics.create_missing(log, partitions=3)
        sender = _Sender(bootstrap, topics.answers)
        for number in range(burst):
            size = MIB if number else 8 * MIB  # one is too large to be kept whole
            sender.send_bad("compressed burst", _event(label=f"{number}" + "a" * size))
            sender.send_good()
        sender.flush()
        with _serve(bootstrap, topics, cap) as peak_rss:
            started, kinds = time.time(), list(KINDS)
            for number in range(records):
                kind = rng.choice(kinds)
                sender.send_bad(kind, KINDS[kind](rng))
                if number % _GOOD_EVERY == 0:
                    sender.send_good()
                if number == records // 2:  # or a short flood is over before `serve` is up
                    _labels(log, topics, 1, peak_rss)
            sender.flush()
            labelled = _labels(log, topics, sender.good, peak_rss)
            letters, last = _letters(log, topics, dict(sender.malformed), peak_rss)
            meanwhile = sum(at <= last for at in labelled.values())
            seconds = max(last, *labelled.values()) / 1000 - started
            return Result(letters, sender.size, sender.good, meanwhile, peak_rss(), seconds)


@contextmanager
def _serve(bootstrap: str, topics: Topics, cap: int) -> Iterator[Callable[[], int]]:
    """Yields a function that gives the peak RSS so far, and raises if the process has ended."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as output:
        flags = ["--kafka", bootstrap, "--prefix", topics.prefix, "--data-dir", folder]
        command = [sys.executable, "-m", "streamagg", "serve", "--roles", "intake,aggregator"]
        env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # it reserves memory for every core
        process = subprocess.Popen([*command, "--port", "0", *flags], stderr=output, env=env)
        # All writable private memory, touched or not: an allocation past it fails.
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))

        def peak_rss() -> int:
            found = None
            if process.poll() is None:
                found = re.search(
                    r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
                )
            said = Path(output.name).read_text()
            _require(bool(found) and "MemoryError" not in said, f"serve failed:\n{said[-3000:]}")
            return int(found[1]) << 10 if found else 0

        try:
            yield peak_rss
        finally:
            process.kill()
            process.wait()


def _follow(log: Log, topic: str, check: Callable[[], object]) -> Iterator[Any]:
    with closing(log.reader(topic)) as reader:
        heard = time.monotonic()
        while time.monotonic() - heard < _PATIENCE_SECONDS:
            check()
            for record in reader.poll(0.5):
                yield record
                heard = time.monotonic()
    raise AssertionError(f"records are missing from {topic}")


def _labels(log: Log, topics: Topics, count: int, check: Callable[[], object]) -> dict[str, int]:
    """When each good answer's task was first published."""
    first: dict[str, int] = {}
    for record in _follow(log, topics.labels, check):
        row = json.loads(record.value)
        _require(row["task"] != "bad" and row["answers"] == 1, f"a wrong label: {row}")
        first.setdefault(row["task"], record.timestamp)
        if len(first) == count:
            break
    return first


def _letters(
    log: Log,
    topics: Topics,
    awaited: dict[tuple[int, int], tuple[str, object]],
    check: Callable[[], object],
) -> tuple[Counter[str], int]:
    """How many there are of each kind, and when the last was written."""
    kinds: Counter[str] = Counter()
    last = 0
    for record in _follow(log, topics.dead_letters, check):
        letter = json.loads(record.value)
        place, text = (letter["partition"], letter["offset"]), letter["value_base64"]
        _require(place in awaited, f"{place} is dead-lettered twice, or is a good record")
        kind, kept = awaited.pop(place)
        found = _digest(None if text is None else b64decode(text)), letter["truncated"]
        _require(found == kept and letter["reason"], f"the dead letter of {place} is wrong")
        kinds[kind] += 1
        last = max(last, record.timestamp)
        if not awaited:
            break
    return kinds, last


def _digest(value: bytes | None) -> bytes | None:
    return None if value is None else hashlib.sha256(value).digest()


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000, help="malformed, of every kind")
    parser.add_argument("--burst", type=int, default=1000, help="more, each over 1 MiB")
    parser.add_argument("--cap", type=int, default=768, help="MiB")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kafka", metavar="HOST:PORT", help="instead of a temporary broker")
    given = parser.parse_args()
    with ExitStack() as stack:
        bootstrap = given.kafka or stack.enter_context(LocalKafka()).bootstrap
        result = run(bootstrap, given.records, given.burst, given.cap * MIB, given.seed)
    print(f"Dead-lettered with their bytes: {result.letters.total():,} {dict(result.letters)}")
    print(f"That is {result.malformed_bytes // MIB:,} MiB, in {result.seconds:.0f} s")
    print(f"Good: {result.good:,} labelled, {result.good_meanwhile:,} before the last dead letter")
    print(f"Peak RSS: {result.peak_rss // MIB} MiB, under a cap of {given.cap} MiB")


if __name__ == "__main__":
    main()
