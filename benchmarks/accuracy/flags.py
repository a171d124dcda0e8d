"""How soon planted workers are flagged in simulated campaigns, and how often honest ones are."""

from collections import Counter, defaultdict

import numpy as np

from streamagg.demo.simulate import simulate
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.journal.entries import to_entry

CROWD = {"expert": 6, "ordinary": 14, "spammer": 2, "bot": 1, "adversary": 2, "drifter": 2}
EXPECTED = {
    "spammer": "spammer",
    "bot": "spammer",
    "adversary": "adversarial",
    "drifter": "drifting",
}
WITHIN = 100
CLASSES = (2, 3, 5, 10)
CAMPAIGNS = 50
_TASKS = 1600
_PER_TASK = 5
_STEP = 25
_TICK = 250  # answers between two refinements


def _flagged(classes: int, seed: int) -> dict[str, list[set[str]]]:
    """The flags that each worker was ever seen with, by kind.

    Planted workers are watched up to their 100th affected answer, honest ones to the end.
    """
    crowd = simulate(CROWD, _TASKS, _PER_TASK, [f"k{k}" for k in range(classes)], seed)
    engine = Engine("flags")
    affected: Counter[str] = Counter()
    raised: dict[str, set[str]] = defaultdict(set)
    for start in range(0, len(crowd.answers), _STEP):
        answers = list(enumerate(crowd.answers[start : start + _STEP], start))
        engine.apply([to_entry(answer, 0, row) for row, answer in answers], start)
        if start % _TICK == 0:
            engine.estimator.refine(1)
        for row, answer in answers:
            if answer.worker and (row >= crowd.drifted_at or _kind(answer.worker) != "drifter"):
                affected[answer.worker] += 1
        for rated in views.worker_rows(engine, np.arange(1, len(engine.graph.workers)), 0):
            name = rated["worker"]
            flags = rated["flags"]
            wanted = EXPECTED.get(_kind(name))
            if not wanted or 0 < affected[name] <= WITHIN:
                raised[name].update(flags)
    by_kind = defaultdict(list)
    for name, flags in raised.items():
        by_kind[_kind(name) if _kind(name) in EXPECTED else "honest"].append(flags)
    return by_kind


def rates(classes: int) -> dict[str, list[float]]:
    """By kind, the share of workers with any flag, and the share with the flag of their kind."""
    seen: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for seed in range(CAMPAIGNS):
        for kind, workers in _flagged(classes, seed).items():
            seen[kind] += [(bool(flags), EXPECTED.get(kind) in flags) for flags in workers]
    return {kind: np.mean(seen[kind], axis=0).tolist() for kind in (*EXPECTED, "honest")}


def _kind(worker: str) -> str:
    return worker.partition("-")[0]
