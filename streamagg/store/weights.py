"""The format of a campaign's model weights. To change it, raise `FORMAT` and add a step.

The arrays' names are no part of it: each model takes its own, and starts cold if they do not suit.
"""

from streamagg.store.blob import pack, unpack
from streamagg.store.errors import refuse_unknown
from streamagg.store.tensors import Arrays
from streamagg.store.versions import Upgrades, stamped, upgraded

FORMAT = 1
UPGRADES: Upgrades = {}


def pack_weights(weights: Arrays) -> bytearray:
    return pack(stamped({}, FORMAT), weights)


def unpack_weights(data: bytes) -> Arrays:
    """Arrays that are writable, as torch wants them. Raises `CorruptError` or `FormatError`."""
    meta, weights = upgraded("weights", unpack(bytearray(data)), UPGRADES, FORMAT)
    refuse_unknown("weights field", meta, known=())
    return weights
