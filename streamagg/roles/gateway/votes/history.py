"""What each revision of a campaign changed."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

from streamagg.contract.fields import from_microseconds
from streamagg.roles.gateway.refusals import Refusal

KEPT = 50
_MOVES = 20


@dataclass
class _Revision:
    number: int
    timestamp: int
    report: dict[str, Any]
    changes: list[tuple[str, str, str, float]] = field(default_factory=list)
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)


class History:
    def __init__(self) -> None:
        self._kept: deque[_Revision] = deque(maxlen=KEPT)
        self._total = 0

    def note(
        self, report: dict[str, Any], timestamp: int, changes: list[tuple[str, str, str, float]]
    ) -> None:
        """Add a part's changes, each (task, from, to, confidence), to the revision in force."""
        if not self._kept or self._kept[-1].report["base"] != report["base"]:
            self._total += 1
            self._kept.append(_Revision(self._total, timestamp, report))
        revision = self._kept[-1]
        revision.report = dict(report)
        revision.changes += changes
        revision.moves.update((old, new) for _, old, new, _ in changes)

    def revisions(self, offset: int, limit: int) -> dict[str, Any]:
        items = [
            {
                **revision.report,
                "number": revision.number,
                "time": from_microseconds(revision.timestamp * 1000),
                "moves": [
                    {"from": old, "to": new, "tasks": count}
                    for (old, new), count in revision.moves.most_common(_MOVES)
                ],
            }
            for revision in list(reversed(self._kept))[offset : offset + limit]
        ]
        return {"total": self._total, "items": items}

    def changes(self, number: int, offset: int, limit: int) -> dict[str, Any]:
        for revision in self._kept:
            if revision.number == number:
                items = [
                    {"task": task, "from": old, "to": new, "confidence": round(confidence, 4)}
                    for task, old, new, confidence in revision.changes[offset : offset + limit]
                ]
                return {"total": len(revision.changes), "items": items}
        raise Refusal(404, f"revision {number} is not among the last {KEPT} of {self._total}")
