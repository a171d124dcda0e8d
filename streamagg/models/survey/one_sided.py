"""Workers who only ever give one class: labelling rules, reporters of what they find, and bots.

Their confusion matrices say nothing, since they give that class whatever the truth. The evidence is
in which tasks they answer. A rule's tasks draw more of its class from the other voters than tasks
do in general, and a bot's do not:

    knows      = kappa with the other voters / sqrt(the whole crowd's kappa)
    likelihood = 1 + knows / ((1 - knows) * the class's share of all votes), against 1 for the rest
"""

from typing import NamedTuple

import numpy as np

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints
from streamagg.models.survey.spread import agreement_of

_FALSE_ALARMS = 0.01  # the chance that any ordinary worker of a campaign looks one-sided
_GROUP_STRENGTH = 100  # votes that pull a worker toward the other one-sided ones
_MOST_KNOWN = 0.9
_SURELY_KNOWN = 0.2  # from here on, a worker counts in full as a rule and not a bot
_LEAST_KAPPA = 0.01


class OneSided(NamedTuple):
    workers: Ints
    accuracy: Floats  # of an ordinary worker whose vote says as much
    share: float  # of all votes, without the bots'


def find(graph: Graph) -> OneSided:
    """Every task has two votes or more."""
    totals = graph.counts.sum(axis=0)
    class_share = totals / graph.E
    said = np.bincount(graph.pairs.of_vote)  # [P]
    only = said == graph.volume[graph.pairs.worker]
    surprising = class_share[graph.pairs.label] ** said < _FALSE_ALARMS / graph.W
    if not (only & surprising).any():
        return OneSided(np.zeros(0, np.int64), np.zeros(0), 0.0)
    # Among rules, a short record of one class needs no more proof.
    mostly_rules = said[only & surprising].sum() > graph.E / 2
    found = only if mostly_rules else only & surprising
    workers = graph.pairs.worker[found]

    others_votes = np.maximum(graph.E - graph.volume[graph.worker], 1)
    chance = (totals[graph.label] - said[graph.pairs.of_vote]) / others_votes
    surplus = graph.per_worker(agreement_of(graph) - chance)
    room = graph.per_worker(1 - chance) + 1e-6
    crowd = max(surplus.sum() / room.sum(), _LEAST_KAPPA)
    group = surplus[workers].sum() / room[workers].sum()
    kappa = (surplus[workers] + _GROUP_STRENGTH * group) / (room[workers] + _GROUP_STRENGTH)
    knows = np.clip(kappa / np.sqrt(crowd), 0, _MOST_KNOWN)
    likelihood = 1 + knows / ((1 - knows) * class_share[graph.pairs.label[found]])
    share = (graph.volume[workers] * np.minimum(knows / _SURELY_KNOWN, 1)).sum() / graph.E
    accuracy = likelihood / (likelihood + graph.K - 1)
    return OneSided(workers, accuracy.round(5), round(float(share), 2))
