"""The two rules that look at a file as a whole."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from streamagg.core.events import Answer, Event, Gold
from streamagg.core.fields import fold, microseconds


def usual_spellings(events: Sequence[Event]) -> list[str]:
    """For each label that comes in several letter cases, the commonest of them."""
    counts = Counter(event.label for event in events if isinstance(event, Answer | Gold))
    groups = defaultdict(list)
    for label, _ in counts.most_common():
        if label is not None:
            groups[fold(label)].append(label)
    return [spellings[0] for spellings in groups.values() if len(spellings) > 1]


def latest_time(events: Sequence[Event]) -> int:
    """The latest time that an event names, in microseconds. Untimed events follow it."""
    return max((microseconds(event.time) for event in events if event.time), default=0)
