"""Accuracy as a shuffled stream grows, under a chain of warm starts."""

from typing import Any

from benchmarks.accuracy.methods import run
from benchmarks.crowds.dataset import Dataset
from streamagg.engine.campaign import Engine
from streamagg.engine.revising import apply_fit, votes_of
from streamagg.journal.entries import to_entry
from streamagg.models.methods import fit
from streamagg.models.votes import Fit, Weights

SHARES = [(n + 1) / 11 for n in range(11)]  # one cold start, then ten warm ones


def _revise(engine: Engine, weights: Weights | None, offset: int) -> Fit:
    result = fit("auto", votes_of(engine), weights=weights)
    apply_fit(engine, "auto", result, offset)
    engine.settle()
    return result


def chain(data: Dataset) -> dict[str, Any]:
    answers = data.shuffled(0)
    start = 0
    online = Engine(data.name)
    revised = Engine(data.name)
    curves: dict[str, list[float]] = {"majority vote": [], "online": [], "revised": []}
    fits: list[Fit] = []
    for offset, share in enumerate(SHARES):
        end = round(share * len(answers))
        entries = [to_entry(answers[row], 0, row) for row in range(start, end)]
        start = end
        for engine in (online, revised):
            engine.apply(entries, offset)
            engine.settle()
        fits.append(_revise(revised, fits[-1].weights if fits else None, offset))
        curves["majority vote"].append(data.score_engine(online, "majority").accuracy)
        curves["online"].append(data.score_engine(online).accuracy)
        curves["revised"].append(data.score_engine(revised).accuracy)
    _revise(revised, fits[-1].weights, len(SHARES))
    assert revised.revision is not None
    return {
        "curves": curves,
        "warm": [result.warm for result in fits],
        "epochs": [result.epochs for result in fits],
        "cold": run(data, answers, "auto").accuracy,
        "flipped": revised.revision["changed"] / len(revised.graph.tasks),
    }
