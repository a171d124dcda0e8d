"""What a campaign has spent, what it saved by stopping early, and what it still needs."""

from typing import NamedTuple

import numpy as np

from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.engine.spending.forecast import answers_to_finish
from streamagg.engine.spending.standing import standing


class Accounts(NamedTuple):
    """All in answers."""

    spent: int
    budget: int | None
    per_task: int | None  # what each task would get without early stopping
    saved: int | None  # what finished tasks left of that, less `overrun`; it can be negative
    overrun: int | None  # what tasks took beyond it
    forecast: int | None  # to finish, whatever the budget; None if no number would do


def accounts_of(engine: Engine, per_task: int | None = None) -> Accounts:
    """`per_task` defaults to `max_answers`. With neither, there is no honest `saved`."""
    tasks = views.listed_tasks(engine)
    now = standing(engine, tasks)
    per_task = per_task or engine.settings.max_answers
    saved = overrun = None
    if per_task:
        left = per_task - now.votes.astype(np.int64)
        overrun = -int(left[left < 0].sum())
        finished = ~now.wants_answers & ~now.gold
        saved = int(left[finished & (left > 0)].sum()) - overrun
    forecast = answers_to_finish(engine, tasks[now.wants_answers])
    return Accounts(spent(engine), engine.settings.budget, per_task, saved, overrun, forecast)


def spent(engine: Engine) -> int:
    """The answers that stand. A skip, a repeat, an edit and a retracted answer cost nothing."""
    totals = engine.estimator.totals
    return totals.votes + totals.outside + totals.banned
