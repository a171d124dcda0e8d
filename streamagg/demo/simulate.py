"""A made-up crowd with a known truth, for the demo, the tests and the benchmarks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamagg.contract.events import DEFAULT_CAMPAIGN, Answer

_ACCURACY = {"expert": (0.88, 0.96), "ordinary": (0.62, 0.8), "drifter": (0.88, 0.92)}
_OPEN_TASKS = 30


@dataclass(frozen=True)
class Simulation:
    answers: list[Answer]
    truth: dict[str, str]
    drifted_at: int  # drifters are careless from this answer on


def simulate(
    crowd: Mapping[str, int],
    tasks: int,
    per_task: int,
    classes: Sequence[str],
    seed: int = 0,
    campaign: str = DEFAULT_CAMPAIGN,
) -> Simulation:
    """Let a crowd, such as {"expert": 2, "spammer": 1}, answer tasks, a few dozen at a time.

    Workers are named for their kind: expert, ordinary, spammer (guesses), bot (one label only),
    adversary (wrong on purpose) and drifter (good, then wrong half of the time).
    """
    rng, size = np.random.default_rng(seed), len(classes)
    kinds = [kind for kind, count in crowd.items() for _ in range(count)]
    names = [f"{kind}-{n + 1}" for kind, count in crowd.items() for n in range(count)]
    fixed = {"spammer": 1 / size, "bot": 0.0, "adversary": 0.2 / size}
    skill = [fixed[kind] if kind in fixed else rng.uniform(*_ACCURACY[kind]) for kind in kinds]
    truth = rng.integers(size, size=tasks)
    seats = [(t, w) for t in range(tasks) for w in rng.choice(len(kinds), per_task, replace=False)]
    seats.sort(key=lambda seat: seat[0] + rng.uniform(0, _OPEN_TASKS))
    answers, drifted_at = [], len(seats) // 2
    for turn, (t, w) in enumerate(seats):
        accuracy = 0.5 if kinds[w] == "drifter" and turn >= drifted_at else skill[w]
        label = truth[t] if rng.random() < accuracy else (truth[t] + rng.integers(1, size)) % size
        name = classes[0 if kinds[w] == "bot" else label]
        answers.append(Answer(campaign=campaign, task=f"t{t}", worker=names[w], label=name))
    return Simulation(answers, {f"t{t}": classes[k] for t, k in enumerate(truth)}, drifted_at)
