"""Offers as their worker is shown them."""

from collections.abc import Collection, Mapping

import numpy as np

from streamagg.contract.fields import from_microseconds
from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views

_UNVOTED: views.Row = {
    "label": None,
    "confidence": 0.0,
    "probabilities": {},
    "majority": None,
    "answers": 0,
    "tie": False,
    "status": "needs_more",
    "source": "online",
    "ambiguity": None,
}


def to_do(engine: Engine, worker: str, now: float, answered: Collection[str]) -> dict[int, float]:
    """The expiry of each task that the worker holds, unless it is `answered` or was deleted."""
    held = engine.leases.of(worker, now)
    tasks = np.array(list(held), np.int64)
    tasks = tasks[views.presence(engine, tasks)[0]]
    named = zip(tasks.tolist(), engine.graph.tasks.take(tasks), strict=True)
    return {task: held[task] for task, name in named if name not in answered}


def offer_rows(
    engine: Engine, expiries: Mapping[int, float | None], version: int
) -> list[views.Row]:
    rows = views.label_rows(engine, np.array(list(expiries), np.int64), version)
    for row, expires in zip(rows, expiries.values(), strict=True):
        # Any part of an estimate could tell gold from the rest. An audit's label is hidden too.
        if engine.settings.gold_share or row["source"] == "gold":
            row.update(_UNVOTED)
        row["content"] = engine.contents.of(row["task"])
        row["expires"] = None if expires is None else from_microseconds(round(expires * 1e6))
    return rows
