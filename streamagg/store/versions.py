"""How what the store holds evolves: read every older version, write the newest, refuse the rest."""

from collections.abc import Callable

from streamagg.contract.errors import FormatError
from streamagg.store.blob import Contents, Meta

FIRST = 1

Upgrades = dict[int, Callable[[Contents], Contents]]
"""By version, the step that turns its contents into those of the next. A step stays for ever."""


def stamped(meta: Meta, version: int) -> Meta:
    """`meta` with its version. Blobs of the first version were released without one."""
    return meta if version == FIRST else meta | {"format": version}


def upgraded(what: str, contents: Contents, upgrades: Upgrades, newest: int) -> Contents:
    """The contents as the `newest` version holds them, without the stamp.

    Raises `FormatError` if their version is a later one.
    """
    meta = dict(contents.meta)
    version = meta.pop("format", FIRST)
    if version not in range(FIRST, newest + 1):
        raise FormatError(f"{what} format {version!r} needs a newer streamagg")
    contents = Contents(meta, contents.arrays)
    for older in range(version, newest):
        contents = upgrades[older](contents)
    return contents
