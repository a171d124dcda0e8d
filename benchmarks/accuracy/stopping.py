"""What a campaign saves, and loses, by not paying for answers to tasks that are done."""

from typing import NamedTuple

import numpy as np

from benchmarks.crowds.dataset import SEEDS, Dataset
from streamagg.contract.events import Configure
from streamagg.engine.campaign import Engine
from streamagg.engine.settings import Settings
from streamagg.engine.status import NEEDS_MORE
from streamagg.journal.entries import to_entry

PLOTTED = ("bluebirds", "dog", "zc_all", "cf", "flowers")
TARGETS = (0.7, 0.8, Settings().target_confidence, 0.9, 0.95, 1.0)  # 1 stops nothing
QUOTAS = (3, 4, 5, 7, 10, 20)
_TICKS = 50  # in a stream, at which the estimator refines as it does live


class Spending(NamedTuple):
    paid: float  # share of all answers
    accuracy: float


def stop_early(data: Dataset, seed: int, settings: Configure) -> Spending:
    """Stream the shuffled answers, and drop each one whose task wants no more at that moment."""
    engine = Engine(data.name)
    paid = 0
    engine.apply([to_entry(settings, 0, 0)], 0)
    for row, answer in enumerate(data.shuffled(seed), 1):
        task = engine.graph.tasks.find(answer.task)
        if task is None or engine.estimator.estimates["status"][task] == NEEDS_MORE:
            engine.apply([to_entry(answer, 0, row)], row)
            paid += 1
        if row % (len(data.answers) // _TICKS) == 0:
            engine.estimator.refine(1)
    engine.settle()
    return Spending(paid / len(data.answers), data.score_engine(engine).accuracy)


def spending(data: Dataset) -> dict[str, dict[str, Spending]]:
    """Stopping at each target confidence, beside a fixed number of answers for every task."""

    def average(settings: Configure) -> Spending:
        return Spending(*np.mean([stop_early(data, s, settings) for s in SEEDS], axis=0).tolist())

    targets = TARGETS if data.name in PLOTTED else (Settings().target_confidence, 1.0)
    quotas = QUOTAS if data.name in PLOTTED else ()
    return {
        "target": {str(t): average(Configure(target_confidence=t)) for t in targets},
        "quota": {str(n): average(Configure(target_confidence=1, max_answers=n)) for n in quotas},
    }
