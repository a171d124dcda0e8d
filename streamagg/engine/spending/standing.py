"""Which tasks still want answers."""

from typing import NamedTuple

import numpy as np

from streamagg.engine.audit import held_out
from streamagg.engine.campaign import Engine
from streamagg.engine.status import DONE
from streamagg.engine.tables import Array
from streamagg.models.lesson import corrected


class Standing(NamedTuple):
    confidence: Array
    votes: Array
    wants_answers: Array


def standing(engine: Engine, tasks: Array) -> Standing:
    """Whether to buy answers for the tasks. Without an audit, that is the status `needs_more`.

    An audited task is treated as if it had no gold, or it would stop standing for the others. And
    a task that is sure enough, and waits only for the audit, wants no more.
    """
    estimates = engine.estimator.estimates[tasks]
    confidence = estimates["confidence"].astype(np.float64)
    votes = estimates["votes"]
    tie = estimates["tie"].copy()
    pinned = estimates["pinned"].copy()
    gold = np.flatnonzero(pinned & (votes > 0))
    audited = gold[[name in engine.audit for name in engine.graph.tasks.take(tasks[gold])]]
    if len(audited):
        view = engine.estimator.crowd_view(tasks[audited])
        lesson = engine.estimator.lesson
        posteriors = corrected(view, lesson) if lesson else view.posteriors
        _, confidence[audited], tie[audited] = held_out.labelled(posteriors, engine.classes.ranks())
        pinned[audited] = False

    targets = engine.settings.targets
    least = max(targets.confidence, engine.settings.target_precision or 0)
    if engine.audit.quality:
        least = engine.audit.quality["threshold"] or least
    sure = (confidence >= least) & ~tie & (votes >= targets.min_answers)
    sure |= (estimates["status"] == DONE) & ~estimates["pinned"]
    return Standing(confidence, votes, ~pinned & ~sure & (votes < targets.max_answers))
