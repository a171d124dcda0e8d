"""The live engine, run over a whole file at once."""

from collections.abc import Callable, Sequence

from streamagg import journal
from streamagg.contract.events import Event
from streamagg.engine.campaign import Engine
from streamagg.engine.revising import apply_fit, votes_of
from streamagg.files.whole import latest_time, usual_spellings
from streamagg.journal.entries import Spellings, to_entry
from streamagg.models.methods import fit


def run_online(
    name: str, events: Sequence[Event], advance: Callable[[int], None] = lambda count: None
) -> Engine:
    """Feed one campaign's events to the engine in order, and let it settle.

    After each pack, `advance` is told how many events that pack held.
    """
    engine = Engine(name)
    engine.apply([], 0)  # sizes its arrays, even for a file with no events
    feed(engine, events, latest_time(events) + 1, 0, advance)
    engine.settle()
    return engine


def feed(
    engine: Engine,
    events: Sequence[Event],
    untimed: int,
    offset: int,
    advance: Callable[[int], None] = lambda count: None,
) -> None:
    """Apply events after those that the engine has. Those with no time take `untimed`."""
    if spellings := usual_spellings(events):
        engine.apply([Spellings(spellings)], offset)
    for start in range(0, len(events), journal.PACK_EVENTS):
        pack = events[start : start + journal.PACK_EVENTS]
        rows = enumerate(pack, engine.counts["events"])
        engine.apply([to_entry(event, untimed, row) for row, event in rows], offset)
        engine.take_touched()  # nothing is published here
        advance(len(pack))


def revise_once(
    engine: Engine, method: str, seed: int, search: bool = False, base: int = 0
) -> None:
    """Fit a batch method to a settled campaign, and apply it as the revision of offset `base`."""
    result = fit(method, votes_of(engine), seed=seed, search=search)
    apply_fit(engine, method, result, base)
    engine.settle()
