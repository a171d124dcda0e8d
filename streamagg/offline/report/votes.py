"""The votes that count, in the two forms that the sections read."""

import numpy as np
from scipy.sparse import csr_array

from streamagg.engine.campaign import Engine
from streamagg.engine.tables import Array


def counted_votes(engine: Engine) -> Array:
    """The VOTEs that have a class and are not banned, oldest first."""
    votes = engine.estimator.votes()
    votes = votes[(votes["code"] >= 0) & ~votes["banned"]]
    rows = engine.graph.rows
    order = np.lexsort((rows["origin"][votes["row"]], rows["time"][votes["row"]]))
    oldest_first: Array = votes[order]
    return oldest_first


def tally(engine: Engine, votes: Array) -> csr_array:
    """[tasks, classes] of votes. Sparse, since there may be a thousand classes."""
    shape = (len(engine.graph.tasks), len(engine.classes.names))
    return cross_table(votes["task"], votes["code"], shape)


def cross_table(rows: Array, columns: Array, shape: tuple[int, int]) -> csr_array:
    """How often each pair of a row and a column occurs."""
    return csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)
