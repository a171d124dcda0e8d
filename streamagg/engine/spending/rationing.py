"""Which tasks deserve what is left of a budget, whoever happens to ask for work."""

import numpy as np

from streamagg.engine.campaign import Engine
from streamagg.engine.spending.accounts import spent
from streamagg.engine.spending.standing import Standing
from streamagg.engine.tables import Array

_ANSWERS_EACH = 2  # that a doubtful task is expected to take beyond `min_answers`


def affordable(engine: Engine, now: Standing, leases: Array) -> Array:
    """For all of a campaign's tasks. Every task's `min_answers` are kept for it.

    The rest of the budget is only for as many of the most doubtful tasks as it can serve.
    """
    expected = now.votes + leases
    owed = np.where(now.wants_answers, engine.settings.targets.min_answers - expected, 0).clip(0)
    spare = (engine.settings.budget or 0) - spent(engine) - leases.sum() - owed.sum()
    doubt = np.where(now.wants_answers, (1 - now.confidence) / np.sqrt(1 + expected), -1)
    served = int(np.ceil(max(spare, 0) / _ANSWERS_EACH))
    allowed: Array = owed > 0
    allowed[np.argsort(-doubt, kind="stable")[:served]] = True
    return allowed
