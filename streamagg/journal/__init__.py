"""The journal: the ordered records from which every campaign's state follows.

A record is a pack of entries, a tick, a request to republish, a part of a revision, or a request
for leases. `writing` turns records into bytes, and `reading` reads every format there has been.
"""

from streamagg.journal.reading import decode
from streamagg.journal.records import (
    JournalRecord,
    LeaseRequest,
    Pack,
    Republish,
    RevisionPart,
    Tick,
)
from streamagg.journal.writing import FORMAT, PACK_EVENTS, encode, encode_packs

__all__ = [
    "FORMAT",
    "PACK_EVENTS",
    "JournalRecord",
    "LeaseRequest",
    "Pack",
    "Republish",
    "RevisionPart",
    "Tick",
    "decode",
    "encode",
    "encode_packs",
]
