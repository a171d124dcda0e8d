"""What each task shows to a person."""

from typing import Any

from streamagg.contract.content import Content
from streamagg.engine.latest import Latest

_ENTRY_BYTES = 500


class Contents:
    def __init__(self, stored: dict[str, list[Any]] | None = None) -> None:
        self._latest = Latest(stored)
        self.nbytes = sum(_bytes(task, self.of(task)) for task in self.stored)

    @property
    def stored(self) -> dict[str, list[Any]]:
        return self._latest.stored

    def of(self, task: str) -> Content | None:
        content: Content | None = self._latest.get(task)
        return content

    def offer(self, task: str, time: int, origin: int, content: Content | None) -> None:
        before = _bytes(task, self.of(task)) if task in self.stored else 0
        if self._latest.offer(task, time, origin, content):
            self.nbytes += _bytes(task, content) - before


def _bytes(task: str, content: Content | None) -> int:
    return _ENTRY_BYTES + len(task) + len(str(content))
