"""Reads journal format 3, which adds tasks, audits and three settings. The rest is format 2."""

from typing import Any

from streamagg.journal import format1, format2
from streamagg.journal.records import JournalRecord

_BEFORE = format2.KNOWN.entries
_ENTRY_FIELDS = _BEFORE | {
    "task": {"task", "content"},
    "gold": _BEFORE["gold"] | {"audit"},
    "configure": _BEFORE["configure"] | {"target_precision", "budget", "gold_share"},
}
KNOWN = format2.KNOWN._replace(entries=_ENTRY_FIELDS)


def read(fields: dict[str, Any], known: format1.Known = KNOWN) -> JournalRecord:
    return format2.read(fields, known)
