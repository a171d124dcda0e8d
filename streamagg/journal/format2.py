"""Reads journal format 2, in which a revision can carry LAA's readings. The rest is format 1.

Such a part has all of these fields. The numbers are float32, and NaN is no reading.

    unrevised      tasks that have a reading and no posterior
    ambiguity      for `tasks` and then `unrevised`, or null
    workers
    credibility    for `workers`, or null
"""

from base64 import b64decode
from dataclasses import replace
from typing import Any

import numpy as np

from streamagg.journal import format1
from streamagg.journal.arrays import Array
from streamagg.journal.records import JournalRecord, RevisionPart

_REVISION = format1.KNOWN.records["revision"] | {"unrevised", "ambiguity", "workers", "credibility"}
KNOWN = format1.KNOWN._replace(records=format1.KNOWN.records | {"revision": _REVISION})


def read(fields: dict[str, Any], known: format1.Known = KNOWN) -> JournalRecord:
    record = format1.read(fields, known)
    if not isinstance(record, RevisionPart):
        return record
    return replace(
        record,
        ambiguity=_readings(fields["ambiguity"], len(record.tasks) + len(record.unrevised)),
        credibility=_readings(fields["credibility"], len(record.workers)),
    )


def _readings(text: str | None, count: int) -> Array | None:
    """Raises `ValueError` unless there is one for each name."""
    return None if text is None else np.frombuffer(b64decode(text), "<f4").reshape(count)
