"""The labels that most deserve a second look."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from streamagg.contract.content import Content
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views

_MOST_LISTED = 20
_MOST_CLASSES = 3


class Doubt(NamedTuple):
    label: views.Row
    content: Content
    votes: list[tuple[str, int]]  # for the commonest classes
    other_votes: int


def doubts(engine: Engine, tallies: csr_array) -> list[Doubt]:
    """The least sure of the tasks that have votes and no gold."""
    estimates = engine.estimator.estimates[: len(engine.graph.tasks)]
    tasks = np.flatnonzero((estimates["votes"] > 0) & ~estimates["pinned"])
    listed = tasks[np.argsort(estimates["confidence"][tasks], kind="stable")[:_MOST_LISTED]]
    least_sure = []
    for task, row in zip(listed, views.label_rows(engine, listed, version=0), strict=True):
        (tally,) = tallies[[task]].toarray()
        commonest = np.argsort(-tally, kind="stable")[:_MOST_CLASSES]
        votes = [(engine.classes.names[k], int(tally[k])) for k in commonest if tally[k]]
        content = engine.contents.of(row["task"]) or {}
        least_sure.append(Doubt(row, content, votes, int(tally.sum() - tally[commonest].sum())))
    return least_sure
