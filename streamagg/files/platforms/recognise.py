"""Tells a platform's export by its header."""

from collections.abc import Sequence
from typing import Protocol

from streamagg.files.platforms import appen, label_studio_export, mturk, toloka, zooniverse
from streamagg.files.reading import Reading, Rows
from streamagg.files.table import Table
from streamagg.files.tables.columns import Columns


class Platform(Protocol):
    NAME: str

    def recognises(self, names: Sequence[str]) -> bool: ...

    def rows(self, table: Table, columns: Columns, reading: Reading) -> Rows: ...


_PLATFORMS: list[Platform] = [mturk, toloka, zooniverse, appen, label_studio_export]


def platform(names: Sequence[str]) -> Platform | None:
    return next((platform for platform in _PLATFORMS if platform.recognises(names)), None)
