"""Crowds that mislead plain Dawid-Skene or a careless cure for it, and one where it must win."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.crowds.crowd import Crowd
from benchmarks.crowds.simulator import assign
from streamagg.engine.tables import Array


def _answer(truth: Array, accuracy: float, classes: int, rng: np.random.Generator) -> Array:
    wrong = (truth + rng.integers(1, classes, len(truth))) % classes
    return np.where(rng.random(len(truth)) < accuracy, truth, wrong)


def equal(
    seed: int,
    workers: int = 2500,
    tasks: int = 2500,
    votes: int = 5,
    accuracy: float = 0.8,
    classes: int = 2,
    rare_share: float | None = None,
) -> Crowd:
    """Workers who are all as good as each other. `rare_share` of the tasks may be of class 1."""
    rng = np.random.default_rng(seed)
    task, worker = assign(tasks, votes, np.ones(workers), rng)
    truth = rng.integers(classes, size=tasks)
    if rare_share:
        truth = np.where(rng.random(tasks) < rare_share, 1, 0)
    label = _answer(truth[task], accuracy, classes, rng)
    return Crowd(task, worker, label, truth).shuffled(seed)


def rare(
    seed: int, share: float = 0.01, workers: int = 50, votes: int = 5, accuracy: float = 0.85
) -> Crowd:
    return equal(seed, workers, 5000, votes, accuracy, rare_share=share)


def ring(
    seed: int,
    members: int = 15,
    workers: int = 50,
    votes: int = 5,
    accuracy: float = 0.8,
    classes: int = 2,
    loyalty: float = 1.0,
    tasks: int = 1000,
) -> Crowd:
    """Some workers share one random label for each task, and give it `loyalty` of the time."""
    crowd = equal(seed, workers, tasks, votes, accuracy, classes)
    rng = np.random.default_rng([seed, 1])
    agreed = _answer(rng.integers(classes, size=tasks)[crowd.task], loyalty, classes, rng)
    label = np.where(crowd.worker < members, agreed, crowd.label)
    return replace(crowd, label=label, planted=frozenset(range(members)))


def spam(seed: int, spammers: int = 30, votes: int = 7, classes: int = 2) -> Crowd:
    """Of 50 workers some guess, and the others are 90% right."""
    crowd = equal(seed, 50, 1000, votes, 0.9, classes)
    guess = np.random.default_rng([seed, 1]).integers(classes, size=len(crowd.task))
    label = np.where(crowd.worker < spammers, guess, crowd.label)
    return replace(crowd, label=label, planted=frozenset(range(spammers)))


def one_sided(
    seed: int,
    rules: tuple[int, ...] = (4, 4),
    recall: float = 0.55,
    false_alarms: float = 0.08,
    tasks: int = 300,
    ordinary: int = 0,
) -> Crowd:
    """For each class, so many rules that give it or stay silent. Ordinary workers may join."""
    rng = np.random.default_rng(seed)
    classes = len(rules)
    truth = rng.integers(classes, size=tasks)
    says = np.repeat(np.arange(classes), rules)
    chance = np.where(truth[:, None] == says, recall, false_alarms)
    chance = np.column_stack([chance, np.full((tasks, ordinary), recall)])
    task, worker = np.nonzero(rng.random(chance.shape) < chance)
    label = _answer(truth[task], 0.8, classes, rng)
    is_rule = worker < len(says)
    label[is_rule] = says[worker[is_rule]]
    return Crowd(task, worker, label, truth).shuffled(seed)


def bots(seed: int, count: int = 3, reach: int = 300) -> Crowd:
    """Bots give one class on the same first tasks of a queue, beside three honest votes each."""
    crowd = equal(seed, workers=10, tasks=1000, votes=3, accuracy=0.85)
    task = np.tile(np.arange(reach), count)
    bot = np.repeat(np.arange(10, 10 + count), reach)
    joined = _with_more(crowd, task, bot, np.ones(len(task), np.int64))
    return replace(joined, planted=frozenset(bot.tolist())).shuffled(seed)


def tie_breaks(seed: int, accuracy: float = 0.8, experts: int = 2) -> Crowd:
    """Where a task's two votes differ, it goes on to some of five experts, who are 95% right."""
    crowd = equal(seed, workers=20, tasks=1500, votes=2, accuracy=accuracy)
    disputed = np.flatnonzero(np.bincount(crowd.task, crowd.label) == 1)
    rng = np.random.default_rng([seed, 1])
    place, expert = assign(len(disputed), experts, np.ones(5), rng)
    task = disputed[place]
    return _with_more(crowd, task, 20 + expert, _answer(crowd.truth[task], 0.95, 2, rng))


def _with_more(crowd: Crowd, task: Array, worker: Array, label: Array) -> Crowd:
    return replace(
        crowd,
        task=np.concatenate([crowd.task, task]),
        worker=np.concatenate([crowd.worker, worker]),
        label=np.concatenate([crowd.label, label]),
    )


def _cases(make: Callable[..., Crowd], *changes: dict[str, object]) -> dict[str, "Case"]:
    cases: dict[str, Case] = {"as described": make}
    for change in changes:
        words = ", ".join(f"{name} {value}" for name, value in change.items())
        cases[words] = partial(make, **change)
    return cases


Case = Callable[[int], Crowd]
CASES: dict[str, dict[str, Case]] = {
    "ring": _cases(
        ring,
        {"members": 5},
        {"members": 10},
        {"members": 20},
        {"votes": 3},
        {"votes": 9},
        {"accuracy": 0.7},
        {"accuracy": 0.9},
        {"classes": 4},
        {"loyalty": 0.9},
        {"tasks": 400},
        {"members": 3, "workers": 10},
        {"members": 60, "workers": 200, "tasks": 3000},
    ),
    "rare": _cases(
        rare,
        {"share": 0.005},
        {"share": 0.05},
        {"votes": 3},
        {"votes": 9},
        {"accuracy": 0.75},
        {"accuracy": 0.95},
        {"workers": 500},
    ),
    "equal": _cases(
        equal,
        {"workers": 500},
        {"workers": 6000},
        {"votes": 3},
        {"votes": 9},
        {"accuracy": 0.65},
        {"accuracy": 0.9},
        {"classes": 5, "accuracy": 0.6},
        {"workers": 300, "tasks": 300},
    ),
    "one-sided": _cases(
        one_sided,
        {"tasks": 2000},
        {"rules": (2, 2)},
        {"rules": (6, 2)},
        {"rules": (15, 15), "recall": 0.2, "false_alarms": 0.04},
        {"rules": (3, 3, 3, 3)},
        {"recall": 0.8, "false_alarms": 0.25},
        {"ordinary": 2},
    ),
    "bots": _cases(bots, {"count": 2}, {"count": 10, "reach": 400}),
    "tie-breaks": _cases(tie_breaks, {"accuracy": 0.9}, {"accuracy": 0.7, "experts": 3}),
    "spam": _cases(spam, {"votes": 5}, {"classes": 4}),
}
