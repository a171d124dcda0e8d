"""The record of a deployment's topics as they were created, kept in a compacted topic.

Replicas that start together see the same topics, and so write the same records.
"""

from collections.abc import Mapping
from contextlib import closing

import orjson

from streamagg.contract.errors import FormatError
from streamagg.log.protocol import Log, Message, TopicInfo

FORMAT = 1
_FIELDS = {"format", "identity", "partitions"}


def read(log: Log, topic: str) -> dict[str, TopicInfo]:
    with closing(log.reader(topic, [0])) as reader:
        latest = {record.key: record.value for record in reader.drain()}
    recorded = {}
    for key, value in latest.items():
        if key is None or value is None:
            continue
        try:
            entry = orjson.loads(value)
            if entry["format"] != FORMAT:
                raise ValueError(f"format {entry['format']}, and this release reads {FORMAT}")
            if unknown := sorted(entry.keys() - _FIELDS):
                raise ValueError(f"unknown fields: {', '.join(unknown)}")
            recorded[key.decode()] = TopicInfo(str(entry["identity"]), int(entry["partitions"]))
        except (ValueError, KeyError, TypeError) as error:
            raise FormatError(
                f"The record of {key.decode(errors='replace')} in {topic} cannot be read "
                f"({error}). If a later release wrote it, run that. Otherwise delete {topic}."
            ) from None
    return recorded


def write(log: Log, topic: str, entries: Mapping[str, TopicInfo]) -> None:
    if not entries:
        return
    with closing(log.writer()) as writer:
        for name, info in entries.items():
            value = orjson.dumps({"format": FORMAT, **info._asdict()})
            writer.send(Message(topic, name.encode(), value, 0))
        writer.flush()
