"""Each part measures one dataset, and gives its row of a table."""

from pathlib import Path

import numpy as np
from scipy.stats import sem

from benchmarks.crowds import public
from benchmarks.fitting import left_out
from benchmarks.spending.replay import Replay
from streamagg.contract.events import Configure
from streamagg.engine.campaign import Engine
from streamagg.engine.spending.accounts import accounts_of, spent
from streamagg.models import fitted

FIXED = 5
BOUGHT = 3
_FORECAST_MAX_ANSWERS = 7


def accuracy(data: Path, runs: int, name: str, constants: fitted.Constants) -> str:
    dataset = public.load(data, name)
    replay = Replay(dataset)
    settings = Configure(budget=BOUGHT * len(replay.tasks), min_answers=2, target_confidence=1)
    scores = []
    shares = []
    with left_out.in_force(constants):
        for seed in range(runs):
            engines = (
                replay.fixed(seed, BOUGHT),
                replay.fixed(seed, FIXED),
                replay.leased(seed, settings),
            )
            scores.append([100 * dataset.score_engine(engine).accuracy for engine in engines])
            shares.append(spent(engines[2]) / spent(engines[1]))
    three, five, leased = np.transpose(scores)
    return (
        f"| {name} | {three.mean():.1f} | {five.mean():.1f} | {leased.mean():.1f} "
        f"| {np.mean(leased - five):+.1f} ± {sem(leased - five):.1f} | {np.mean(shares):.0%} |"
    )


def forecast(data: Path, runs: int, name: str, constants: fitted.Constants) -> str:
    """The forecast at two answers a task, and what was then bought until the end."""
    replay = Replay(public.load(data, name))
    made: list[tuple[int, int]] = []

    def note(engine: Engine) -> None:
        if not made and spent(engine) >= 2 * len(replay.tasks):
            made.append((spent(engine), accounts_of(engine).forecast or 0))

    results = []
    with left_out.in_force(constants):
        for seed in range(runs):
            engine = replay.leased(seed, Configure(max_answers=_FORECAST_MAX_ANSWERS), note)
            by_then, foreseen = made.pop()
            results.append((foreseen, spent(engine) - by_then))
    expected, bought = np.mean(results, axis=0)
    return f"| {name} | {expected:,.0f} | {bought:,.0f} | {expected / bought - 1:+.0%} |"
