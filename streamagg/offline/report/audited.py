"""The audit, as the sections score against it."""

from typing import NamedTuple

from streamagg.engine.audit import held_out
from streamagg.engine.campaign import Engine
from streamagg.engine.tables import Array


class AuditedTasks(NamedTuple):
    """Those with a vote, in the random order of the draw."""

    tasks: Array
    truth: Array  # negative if it is no class
    weights: Array  # how many tasks each stands for; 0 for a late one that stands for none yet
    crowd: Array  # the label that each would have had without its own audit


def audited_tasks(engine: Engine) -> AuditedTasks | None:
    """None without an audit. The engine must be settled."""
    if engine.audit.quality is None:
        return None
    audited, weights = engine.audit.weighed(engine.graph, engine.classes, engine.estimator)
    _, posteriors = held_out.cross_fit(engine.estimator.crowd_view(audited.tasks), audited.truth)
    crowd = held_out.labelled(posteriors, engine.classes.ranks())
    return AuditedTasks(audited.tasks, audited.truth, weights, crowd.label)
