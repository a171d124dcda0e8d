"""Simulated crowds, and ways to reshape them."""

from dataclasses import replace

import numpy as np

from streamagg.models.compute.graph import Graph
from streamagg.models.model import Problem
from streamagg.models.votes import Votes


def votes_of(rows, classes=None, gold=None):
    """Votes from (task, worker, label) names."""
    tasks, workers, labels = ([*dict.fromkeys(row[i] for row in rows)] for i in range(3))
    classes = labels if classes is None else list(classes)
    columns = (
        np.array([names.index(row[i]) for row in rows], np.int32)
        for i, names in enumerate((tasks, workers, classes))
    )
    known = [classes.index(gold[task]) if task in (gold or {}) else -1 for task in tasks]
    return Votes(*columns, np.array(known, np.int32), tasks, workers, classes)


def problem_of(votes, **options):
    return Problem(Graph(votes), votes.gold, **options)


def coin(accuracy, classes):
    """The confusion matrix of a worker whose errors are uniform."""
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))


def simulate(confusions, tasks, per_task, *, prior=None, seed=0):
    """Votes, in random order, and the truth. Each task goes to `per_task` different workers."""
    rng = np.random.default_rng(seed)
    confusions = np.asarray(confusions)
    workers, classes, _ = confusions.shape
    truth = rng.choice(classes, tasks, p=prior)
    order = rng.permutation(tasks * per_task)
    task = np.repeat(np.arange(tasks), per_task)[order]
    worker = rng.random((tasks, workers)).argsort(axis=1)[:, :per_task].ravel()[order]
    draws = rng.random((len(task), 1))
    label = (draws > confusions[worker, truth[task]].cumsum(axis=1)[:, :-1]).sum(axis=1)
    votes = Votes(
        *(column.astype(np.int32) for column in (task, worker, label)),
        gold=np.full(tasks, -1, np.int32),
        tasks=[f"t{i}" for i in range(tasks)],
        workers=[f"w{i}" for i in range(workers)],
        classes=[f"c{i}" for i in range(classes)],
    )
    return votes, truth


def mixed_crowd(tasks=300, seed=0):
    """Three classes, with experts, ordinary workers and spammers in equal numbers."""
    return simulate([coin(a, 3) for a in [0.95, 0.65, 1 / 3] * 5], tasks, 5, seed=seed)


def rows_of(votes):
    """The (task, worker, label) names of each vote."""
    edges = zip(votes.task, votes.worker, votes.label, strict=True)
    return [(votes.tasks[t], votes.workers[w], votes.classes[k]) for t, w, k in edges]


def first(votes, count):
    """The campaign as it stood after `count` votes, with only the names seen by then."""
    return votes_of(rows_of(votes)[:count])


def with_gold(votes, truth, count):
    """The first `count` tasks become gold."""
    gold = np.where(np.arange(len(truth)) < count, truth, -1)
    return replace(votes, gold=gold.astype(np.int32))


def labels(votes, posterior):
    """Task name to class name."""
    return {t: votes.classes[k] for t, k in zip(votes.tasks, posterior.argmax(1), strict=True)}


def accuracy(votes, posterior, truth):
    """Scored by name, on the tasks that are not gold."""
    found = labels(votes, posterior)
    open_tasks = [t for t, known in zip(votes.tasks, votes.gold, strict=True) if known < 0]
    return np.mean([found[t] == f"c{truth[int(t[1:])]}" for t in open_tasks])


def followers(tasks=600, seed=0):
    """Three careful workers, and six who fall for the same wrong class on a third of the tasks."""
    votes, truth = simulate([coin(0.95, 3)] * 9, tasks, 9, seed=seed)
    rng = np.random.default_rng(seed + 1)
    slip = rng.integers(1, 3, tasks) * (rng.random(tasks) < 1 / 3)
    fooled = (votes.worker >= 3) & (rng.random(len(votes.task)) < 0.7)
    label = (votes.label + fooled * slip[votes.task]) % 3
    return replace(votes, label=label.astype(np.int32)), truth
