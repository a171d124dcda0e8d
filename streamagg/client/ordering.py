"""Decides which records of an output topic are news to a subscriber."""

import logging
from collections.abc import Iterable
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from streamagg.contract.outputs import CampaignSummary, TaskLabel, WorkerReliability
from streamagg.log.protocol import Record

Output = TypeVar("Output", TaskLabel, WorkerReliability, CampaignSummary)
Key = tuple[str, ...]

_KEY = TypeAdapter(Key)
_logger = logging.getLogger(__name__)


class Ordering(Generic[Output]):
    """Remembers each key's version, and no values. The topic may be read again at any time."""

    def __init__(self, model: type[Output], campaign: str | None) -> None:
        self._model: type[Output] = model
        self._campaign = campaign
        self._identity = ""
        self._offsets: dict[int, int] = {}
        self._versions: dict[Key, int] = {}  # kept past a tombstone, which has none of its own
        self._removed: set[Key] = set()
        self._unmet: set[Key] = set()

    def restart(self, identity: str) -> list[tuple[Key, Output | None]]:
        """Prepare to read the topic from its start."""
        self._unmet = self._versions.keys() - self._removed
        if identity == self._identity:
            return []
        # A topic that was created again counts offsets and versions from 0: the old keys go first.
        gone = self.reached_end()
        self._identity, self._offsets, self._versions, self._removed = identity, {}, {}, set()
        return gone

    def reached_end(self) -> list[tuple[Key, Output | None]]:
        """Remove the keys whose tombstones were compacted away while nobody was reading."""
        gone, self._unmet = sorted(self._unmet), set()
        self._removed.update(gone)
        return [(key, None) for key in gone]

    def news(self, records: Iterable[Record]) -> list[tuple[Key, Output | None]]:
        changes = []
        for record in records:
            fresh = record.offset > self._offsets.get(record.partition, -1)
            if fresh:
                self._offsets[record.partition] = record.offset
            try:
                key = _KEY.validate_json(record.key or b"")
                self._unmet.discard(key)
                if fresh and (self._campaign is None or key[:1] == (self._campaign,)):
                    changes += self._change(key, record.value)
            except ValueError as error:
                if fresh:
                    where = record.partition, record.offset
                    _logger.warning("skipped partition %d, offset %d: %s", *where, error)
        return changes

    def _change(self, key: Key, value: bytes | None) -> list[tuple[Key, Output | None]]:
        if value is None:
            known = key in self._removed
            self._removed.add(key)
            return [] if known else [(key, None)]
        output = self._model.model_validate_json(value)
        newest = self._versions.get(key, -1)
        if output.version < newest:
            _logger.warning("skipped version %d of %r, after %d", output.version, key, newest)
        if output.version <= newest:
            return []
        self._versions[key] = output.version
        self._removed.discard(key)
        return [(key, output)]
