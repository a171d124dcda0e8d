"""What a gateway knows before the journal does."""

from collections import OrderedDict
from collections.abc import Iterable

from streamagg.contract.events import Answer, Event

_MAX_RECENT = 100_000


class RecentAnswers:
    """Answers that this gateway has acknowledged, which a replay meets only a moment later."""

    def __init__(self) -> None:
        self._order: OrderedDict[tuple[str, str, str], None] = OrderedDict()
        self._tasks: dict[tuple[str, str], set[str]] = {}

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Answer) and event.worker:
                self._order[event.campaign, event.worker, event.task] = None
                self._tasks.setdefault((event.campaign, event.worker), set()).add(event.task)
        while len(self._order) > _MAX_RECENT:
            (campaign, worker, task), _ = self._order.popitem(last=False)
            self._tasks[campaign, worker].discard(task)
            if not self._tasks[campaign, worker]:
                del self._tasks[campaign, worker]

    def of(self, campaign: str, worker: str) -> list[str]:
        return list(self._tasks.get((campaign, worker), ()))
