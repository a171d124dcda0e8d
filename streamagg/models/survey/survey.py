"""Takes the whole survey, on a sample of the tasks that bounds its time and memory."""

from dataclasses import replace
from math import ceil

import numpy as np

from streamagg.models.classic import dawid_skene
from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Ints
from streamagg.models.model import Problem
from streamagg.models.survey import mistakes, one_sided, rings, spread
from streamagg.models.survey.rings import GoldRecord
from streamagg.models.traits import Traits
from streamagg.models.votes import Votes

LEAST_VOTES = 100  # on tasks that have two or more; fewer show nothing
_MOST_CLASSES = 16  # past this, a sample shrinks so that its votes times classes stay bounded
_ROUNDS = 10


def sample_size(most_votes: int, classes: int) -> int:
    return most_votes * _MOST_CLASSES // max(classes, _MOST_CLASSES)


def gold_record(votes: Votes) -> GoldRecord:
    gold = votes.gold[votes.task]
    return GoldRecord(
        tested=np.bincount(votes.worker[gold >= 0], minlength=len(votes.workers)),
        right=np.bincount(votes.worker[gold == votes.label], minlength=len(votes.workers)),
    )


def survey(votes: Votes, record: GoldRecord, most_votes: int) -> Traits:
    """The crowd's traits, from all the votes of evenly spaced tasks."""
    most_votes = sample_size(most_votes, len(votes.classes))
    stride = max(ceil(len(votes.task) / most_votes), 1)
    chosen = np.flatnonzero(votes.task % stride == 0)[: 2 * most_votes]  # one task may be huge
    graph, gold, workers = _checked(votes, chosen)
    if graph.E < LEAST_VOTES or graph.K < 2:
        return Traits()

    sampled = GoldRecord(record.tested[workers], record.right[workers])
    colluders = workers[rings.find(graph, sampled)]
    if len(colluders):
        graph, gold, workers = _checked(votes, chosen[~np.isin(votes.worker[chosen], colluders)])
        if graph.E < LEAST_VOTES:
            return Traits()

    rules = one_sided.find(graph)
    traits = Traits(
        **spread.measure(graph)._asdict(),
        one_sided=rules.workers,
        one_sided_odds=rules.odds,
        one_sided_share=rules.share,
    )
    posterior = dawid_skene.fit(Problem(graph, gold, traits=traits), _ROUNDS).posterior
    return replace(
        traits,
        slips=mistakes.slips(graph, posterior),
        shared=mistakes.shared(graph, posterior),
        colluders=colluders,
        one_sided=workers[rules.workers],
    )


def _checked(votes: Votes, chosen: Ints) -> tuple[Graph, Ints, Ints]:
    """The graph of the chosen votes that share a task, its gold, and its workers' numbers."""
    _, task, degree = np.unique(votes.task[chosen], return_inverse=True, return_counts=True)
    chosen = chosen[degree[task] > 1]
    tasks, task = np.unique(votes.task[chosen], return_inverse=True)
    workers, worker = np.unique(votes.worker[chosen], return_inverse=True)
    gold = votes.gold[tasks]
    few = Votes.unnamed(task, worker, votes.label[chosen], gold, len(workers), len(votes.classes))
    return Graph(few), gold, workers.astype(np.int64)
