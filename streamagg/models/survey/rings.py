"""Finds rings: workers who give the same answers, which the rest of the crowd does not bear out.

If workers agree only through the truth, the kappa of two is the product of their skills. A ring
agrees within itself as experts do, but not with the skilled among the others, as experts would.
Either group could hold the truth, so the one with fewer votes is the ring, unless gold says not.

Experts who are sent the disputed tasks agree with nobody either. But on their tasks the others
disagree among themselves, whereas a ring leaves them agreeing as usual.
"""

from math import lgamma, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints

Members = NDArray[np.bool_]  # [W]

MOST_RINGS = 3
_NEIGHBOURS = 8  # votes of its task that each vote is compared with
_STEADYING = 10  # pairs of votes that pull a worker's kappa toward the crowd's
_POWER_STEPS = 30
_GROUPING_STEPS = 8

_LEAST_KAPPA = 0.5  # within a ring
# Of the agreement with the others that experts would have, for a ring whose kappa is 1. Muting real
# experts does great harm, and they have less than their due where the others err together.
_BORNE_OUT = 0.4
_MARGIN = 3.0  # standard errors
_OPPOSED = -0.6  # under this a group is adversarial, and its votes are read backwards
_SURE = 4.0  # standard errors
_GOLD_VOTES = 5


class GoldRecord(NamedTuple):
    """[W] each worker's votes on gold tasks, in the whole campaign."""

    tested: Ints
    right: Ints


class _Pairs(NamedTuple):
    """Each two workers who share a task, once in each direction."""

    worker: Ints
    partner: Ints
    surplus: Floats  # agreements beyond those of their habits
    room: Floats  # the most that the surplus could be
    variance: Floats  # of the surplus, if they answered by habit alone

    def total(self, values: Floats, ones: Members, others: Members) -> float:
        return float(values[ones[self.worker] & others[self.partner]].sum())

    def kappa(self, ones: Members, others: Members) -> float:
        return self.total(self.surplus, ones, others) / max(self.total(self.room, ones, others), 1)

    def by_worker(self, values: Floats, partners: NDArray[Any]) -> Floats:
        """[W] sums, with each partner weighted."""
        weighted = values * partners[self.partner]
        return np.bincount(self.worker, weighted, len(partners)).astype(np.float64)

    def surely_agree(self, group: Members) -> bool:
        deviation = np.sqrt(2 * self.total(self.variance, group, group))  # each pair is in twice
        return bool(self.total(self.surplus, group, group) > _SURE * deviation)

    def without(self, group: Members) -> "_Pairs":
        kept = ~group[self.worker] & ~group[self.partner]
        columns: list[Any] = [column[kept] for column in self]
        return _Pairs(*columns)


def find(graph: Graph, gold: GoldRecord) -> Members:
    """[W] whether each worker is in a ring."""
    pairs = _pairs(graph, np.ones(graph.T, np.bool_))
    colluding = np.zeros(graph.W, np.bool_)
    for _ in range(MOST_RINGS):
        groups = _suspects(pairs, graph.W)
        rings = [group for group in groups if _is_ring(graph, gold, pairs, group, colluding)]
        if not rings:
            break
        colluding |= rings[0]
        pairs = pairs.without(colluding)
    return colluding


def _pairs(graph: Graph, tasks: NDArray[np.bool_]) -> _Pairs:
    """From the votes on some of the [T] tasks."""
    order = graph.by_task[tasks[graph.task[graph.by_task]]]
    task = graph.task[order]
    starts = [np.flatnonzero(task[gap:] == task[:-gap]) for gap in range(1, _NEIGHBOURS + 1)]
    first = order[np.concatenate(starts)]
    second = order[np.concatenate([start + gap for gap, start in enumerate(starts, 1)])]
    # Anonymous votes share a worker, who may be anybody.
    anonymous = np.zeros(graph.W, np.bool_)
    anonymous[graph.worker[first][graph.worker[first] == graph.worker[second]]] = True
    # Workers who give one label agree with each other by habit alone.
    varies = np.bincount(graph.pairs.worker, minlength=graph.W) > 1
    comparable = (varies & ~anonymous)[graph.worker]
    kept = comparable[first] & comparable[second]
    first = first[kept]
    second = second[kept]

    said = np.bincount(graph.worker * graph.K + graph.label, minlength=graph.W * graph.K)
    habit = said.reshape(graph.W, graph.K) + graph.counts.sum(axis=0) / graph.E
    habit /= graph.volume[:, None] + 1
    low = np.minimum(graph.worker[first], graph.worker[second])
    high = np.maximum(graph.worker[first], graph.worker[second])
    keys, pair = np.unique(low * graph.W + high, return_inverse=True)
    one, other = np.divmod(keys, graph.W)
    chance = np.zeros(len(keys))
    for of_class in habit.T:  # one class at a time, to bound the memory
        chance += of_class[one] * of_class[other]
    shared = np.bincount(pair)
    surplus = np.bincount(pair, graph.label[first] == graph.label[second]) - shared * chance
    room = shared * (1 - chance)
    return _Pairs(
        worker=np.concatenate([one, other]),
        partner=np.concatenate([other, one]),
        surplus=np.tile(surplus, 2),
        room=np.tile(room, 2),
        variance=np.tile(room * chance, 2),
    )


def _skills(pairs: _Pairs, group: Members) -> Floats:
    """[W] numbers whose products would be the kappas within a group that shares one truth."""
    kappa = max(pairs.kappa(group, group), 1e-3)
    surplus = pairs.by_worker(pairs.surplus, group) + _STEADYING * kappa
    skills: Floats = surplus / (pairs.by_worker(pairs.room, group) + _STEADYING) / np.sqrt(kappa)
    return skills


def _suspects(pairs: _Pairs, workers: int) -> list[Members]:
    """A large ring stands out in what skills do not explain, and a small one looks unskilled."""
    skill = _skills(pairs, np.ones(workers, np.bool_))
    starts = [*_ends(_unexplained(pairs, skill)), skill < skill.mean() / 2]
    groups = [_tightened(pairs, start) for start in starts]
    # The smallest may be two rings, which have in common only that they stand out.
    smallest = min(groups, key=lambda group: group.sum() or workers)
    within = pairs.without(~smallest)
    halves = _ends(_unexplained(within, _skills(within, smallest)) * smallest)
    return groups + [_tightened(pairs, half) for half in halves]


def _ends(direction: Floats) -> list[Members]:
    return [side > side.max() / 3 for side in (direction, -direction)]


def _unexplained(pairs: _Pairs, skill: Floats) -> Floats:
    """[W] the first eigenvector of the agreement that skills leave over, by power iteration."""
    residual = pairs.surplus - pairs.room * skill[pairs.worker] * skill[pairs.partner]
    scale = 1 / np.sqrt(pairs.by_worker(pairs.room, np.ones(len(skill))) + _STEADYING)
    vector = np.random.default_rng(0).normal(size=len(skill))
    for _ in range(_POWER_STEPS):
        # Keeping the old vector in the sum stops a negative eigenvalue from winning.
        vector = _unit(vector) + _unit(scale * pairs.by_worker(residual, scale * vector))
    direction: Floats = scale * vector
    return direction


def _unit(vector: Floats) -> Floats:
    unit: Floats = vector / (np.sqrt((vector**2).sum()) + 1e-12)
    return unit


def _tightened(pairs: _Pairs, group: Members) -> Members:
    """Those who agree with the group more as its members do than as outsiders do."""
    for _ in range(_GROUPING_STEPS):
        inside = pairs.kappa(group, group)
        outside = pairs.kappa(group, ~group)
        surplus = pairs.by_worker(pairs.surplus, group) + 2 * outside
        before = group
        group = surplus / (pairs.by_worker(pairs.room, group) + 2) > (inside + outside) / 2
        if (group == before).all():
            break
    return group


def _is_ring(graph: Graph, gold: GoldRecord, pairs: _Pairs, group: Members, known: Members) -> bool:
    rest = ~group & ~known
    if graph.volume[group].sum() >= graph.volume[rest].sum():
        return False
    if not _stands_apart(pairs, group, rest) or _better_on_gold(gold, group, rest):
        return False
    own_tasks = np.bincount(graph.task, group[graph.worker], graph.T) > 0
    return _stands_apart(_pairs(graph, own_tasks), group, rest)


def _stands_apart(pairs: _Pairs, group: Members, rest: Members) -> bool:
    """Whether each agrees within itself, and the two do not bear each other out."""
    inside = pairs.kappa(group, group)
    if inside < _LEAST_KAPPA:
        return False
    if not pairs.surely_agree(group) or not pairs.surely_agree(rest):
        return False
    # Experts who only ever meet spammers agree with nobody either, so partners count by skill.
    as_experts = np.sqrt(inside) * pairs.room * _skills(pairs, rest)[pairs.partner]
    expected = pairs.total(as_experts, group, rest)
    observed = pairs.total(pairs.surplus, group, rest)
    # A ring's votes on one task are as one, so its pairs vary more than their number suggests.
    deviation = np.sqrt(2 * pairs.total(pairs.variance, group, rest))
    if expected - observed < _needed(group) * deviation:
        return False
    most = _BORNE_OUT * inside * expected - _MARGIN * deviation
    return bool(_OPPOSED * expected < observed < most)


def _needed(group: Members) -> float:
    """Standard errors. Of all the groups of this size, some look like a ring by chance."""
    size = int(group.sum())
    log_groups = lgamma(len(group) + 1) - lgamma(size + 1) - lgamma(len(group) - size + 1)
    return sqrt(_SURE**2 + 2 * log_groups)


def _better_on_gold(gold: GoldRecord, group: Members, rest: Members) -> bool:
    own = gold.tested[group].sum()
    others = gold.tested[rest].sum()
    if min(own, others) < _GOLD_VOTES:
        return False
    return bool(gold.right[group].sum() / own > gold.right[rest].sum() / others)
