"""Workers who only ever give one class: labelling rules, reporters of what they find, and bots.

Their confusion matrices say nothing, since they give that class whatever the truth. The evidence is
in which tasks they answer. A rule's tasks draw more of its class from the other voters than tasks
do in general, and a bot's do not:

    knows = kappa with the witnesses / sqrt(the witnesses' own kappa)
    odds  = 1 + knows / ((1 - knows) * the class's share of all votes)

Bots on the same tasks would vouch for each other, so the witnesses are the workers who vary their
answers. Only where those are too few or too poor are they everyone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints

_FALSE_ALARMS = 0.01  # the chance that any ordinary worker of a campaign looks one-sided
_GROUP_STRENGTH = 100  # votes that pull a worker toward the other one-sided ones
_MOST_KNOWN = 0.9
_SURELY_KNOWN = 0.2  # from here on, a worker counts in full as a rule and not a bot
_LEAST_KAPPA = 0.01
_WITNESS_KAPPA = 0.1
_WITNESSED_VOTES = 50


class OneSided(NamedTuple):
    workers: Ints
    odds: Floats  # that a vote gives its class against any other
    share: float  # of all votes, without the bots'


class _Agreement(NamedTuple):
    """[E] how far each vote agrees with the other witnesses on its task. 0 if there are none."""

    surplus: Floats  # over chance
    room: Floats  # the most that the surplus could be

    def kappa(self, votes: NDArray[np.bool_]) -> float:
        return float(self.surplus[votes].sum() / (self.room[votes].sum() + 1e-6))


def find(graph: Graph) -> OneSided:
    """Every task has two votes or more."""
    class_share = graph.counts.sum(axis=0) / graph.E
    said = np.bincount(graph.pairs.of_vote)  # [P]
    only = said == graph.volume[graph.pairs.worker]
    surprising = class_share[graph.pairs.label] ** said < _FALSE_ALARMS / graph.W
    if not (only & surprising).any():
        return OneSided(np.zeros(0, np.int64), np.zeros(0), 0.0)
    # Among rules, a short record of one class needs no more proof.
    mostly_rules = said[only & surprising].sum() > graph.E / 2
    found = only if mostly_rules else only & surprising
    workers = graph.pairs.worker[found]

    suspect = found[graph.pairs.of_vote]
    witness = _witnesses(graph, ~only[graph.pairs.of_vote], suspect)
    agreement = _agreement(graph, witness)
    surplus = graph.per_worker(agreement.surplus)[workers]
    room = graph.per_worker(agreement.room)[workers]
    kappa = (surplus + _GROUP_STRENGTH * agreement.kappa(suspect)) / (room + _GROUP_STRENGTH)
    knows = np.clip(kappa / np.sqrt(max(agreement.kappa(witness), _LEAST_KAPPA)), 0, _MOST_KNOWN)
    odds = 1 + knows / ((1 - knows) * class_share[graph.pairs.label[found]])
    share = (graph.volume[workers] * np.minimum(knows / _SURELY_KNOWN, 1)).sum() / graph.E
    return OneSided(workers, odds.round(4), round(float(share), 2))


def _witnesses(
    graph: Graph, varied: NDArray[np.bool_], suspect: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """[E] the votes that one-sided ones are compared with."""
    agreement = _agreement(graph, varied)
    witnessed = min(np.count_nonzero(agreement.room[votes]) for votes in (varied, suspect))
    if witnessed >= _WITNESSED_VOTES and agreement.kappa(varied) >= _WITNESS_KAPPA:
        return varied
    return np.ones(graph.E, np.bool_)


def _agreement(graph: Graph, witness: NDArray[np.bool_]) -> _Agreement:
    def witnesses_in(group: Ints) -> Floats:
        """[E] the witnesses' votes in each vote's group."""
        return np.bincount(group, witness).astype(np.float64)[group]

    others = witnesses_in(graph.task) - witness
    agreeing = witnesses_in(graph.task.astype(np.int64) * graph.K + graph.label) - witness
    # Chance is the label's share among the votes of the other workers.
    same_label = witnesses_in(graph.label) - witnesses_in(graph.pairs.of_vote)
    chance = same_label / np.maximum(witness.sum() - witnesses_in(graph.worker), 1)
    surplus = agreeing / np.maximum(others, 1) - chance
    return _Agreement(np.where(others > 0, surplus, 0), np.where(others > 0, 1 - chance, 0))
