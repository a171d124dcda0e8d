"""Reads journal format 3, which adds tasks, audits, three settings and leases.

The rest is format 2. A record of the kind `lease` has the fields of a `LeaseRequest`, and each of
its wishes is [task, most].
"""

from typing import Any

from streamagg.journal import format1, format2
from streamagg.journal.records import JournalRecord, LeaseRequest, Wish

_BEFORE = format2.KNOWN.entries
_ENTRY_FIELDS = _BEFORE | {
    "task": {"task", "content"},
    "gold": _BEFORE["gold"] | {"audit"},
    "configure": _BEFORE["configure"] | {"target_precision", "budget", "gold_share"},
}
_LEASE = {"campaign", "id", "worker", "now", "expires", "limit", "besides", "wishes"}
_RECORD_FIELDS = format2.KNOWN.records | {"lease": _LEASE}
KNOWN = format2.KNOWN._replace(records=_RECORD_FIELDS, entries=_ENTRY_FIELDS)


def read(fields: dict[str, Any], known: format1.Known = KNOWN) -> JournalRecord:
    if fields["kind"] != "lease":
        return format2.read(fields, known)
    format1.take_kind(fields, known)
    fields["wishes"] = [Wish(*wish) for wish in fields["wishes"]]
    return LeaseRequest(**fields)
