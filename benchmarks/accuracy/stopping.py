"""What a campaign saves, and loses, by not paying for answers to tasks that are done."""

from typing import NamedTuple

from benchmarks.accuracy.protocol import Dataset
from streamagg.core import journal, online_kernel
from streamagg.core.engine import Engine
from streamagg.core.events import Configure

DATASETS = ("bluebirds", "dog", "zc_all", "cf", "flowers")


class Spending(NamedTuple):
    paid: float  # share of all answers
    accuracy: float


def stop_early(data: Dataset, seed: int, settings: Configure) -> Spending:
    """Stream the shuffled answers, and drop each one whose task is done at that moment."""
    engine, paid = Engine(data.name), 0
    engine.apply([journal.to_entry(settings, 0, 0)], 0)
    for row, answer in enumerate(data.shuffled(seed), 1):
        task = engine.graph.tasks.index.get(answer.task)
        if task is None or engine.online.state.tasks["status"][task] != online_kernel.DONE:
            engine.apply([journal.to_entry(answer, 0, row)], row)
            paid += 1
    engine.settle()
    return Spending(paid / len(data.answers), data.score_engine(engine).accuracy)
