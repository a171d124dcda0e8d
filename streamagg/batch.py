"""The live engine, run over a whole file at once."""

from collections.abc import Callable, Sequence

from streamagg.core import journal
from streamagg.core.engine import Engine
from streamagg.core.events import Event
from streamagg.files.whole import latest_time, usual_spellings
from streamagg.models.methods import fit
from streamagg.revising import apply_fit, votes_of


def run_online(
    name: str, events: Sequence[Event], advance: Callable[[int], None] = lambda count: None
) -> Engine:
    """Feed one campaign's events to the engine in order, and let it settle.

    After each pack, `advance` is told how many events that pack held.
    """
    engine = Engine(name)
    engine.apply([journal.spellings_entry(usual_spellings(events))], 0)
    untimed = latest_time(events) + 1
    for start in range(0, len(events), journal.PACK_EVENTS):
        pack = events[start : start + journal.PACK_EVENTS]
        engine.apply([journal.to_entry(e, untimed, row) for row, e in enumerate(pack, start)], 0)
        advance(len(pack))
    engine.settle()
    return engine


def revise_once(engine: Engine, method: str, seed: int, search: bool = False) -> None:
    """Fit a batch method to a campaign from `run_online`, and apply it as a revision."""
    result = fit(method, votes_of(engine), seed=seed, search=search)
    apply_fit(engine, method, result)
    engine.settle()
