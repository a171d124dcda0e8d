"""From a campaign to the arrays that batch methods take, and from their fit to a revision."""

from collections import Counter
from typing import Any

import numpy as np

from streamagg.contract.errors import StreamaggError
from streamagg.engine.campaign import Engine
from streamagg.journal.records import RevisionPart
from streamagg.models.votes import Fit, Votes

_PART_TASKS = 2000
_PART_BYTES = 256 << 10
_PROBABILITY_BYTES = 6  # in a journal record, at most


def votes_of(engine: Engine) -> Votes:
    """The votes that count now. A worker who has drifted appears as one worker per period."""
    votes = engine.estimator.votes()
    votes = votes[(votes["code"] >= 0) & ~votes["banned"]]
    # One number for each worker in each period, which sorts by period first.
    count = len(engine.graph.workers)
    pairs = votes["period"].astype(np.int64) * count + votes["worker"]
    pairs, worker = np.unique(pairs, return_inverse=True)
    periods: Counter[str] = Counter()
    workers = []
    for name in engine.graph.workers.take(pairs % count):
        workers.append(f"{periods[name]}:{name}")
        periods[name] += 1
    tasks = engine.estimator.estimates[: len(engine.graph.tasks)]
    return Votes(
        task=votes["task"].astype(np.int32),
        worker=worker.astype(np.int32),
        label=votes["code"].astype(np.int32),
        gold=np.where(tasks["pinned"], tasks["gold"], -1).astype(np.int32),
        tasks=engine.graph.tasks.all(),
        workers=workers,
        classes=list(engine.classes.names),
    )


def revision_parts(
    engine: Engine, method: str, fit: Fit, base: int, seconds: float, finished: float = 0.0
) -> list[RevisionPart]:
    """The fit of `votes_of(engine)`, in parts small enough for one journal record each."""
    if not np.isfinite(fit.posterior).all():
        raise StreamaggError(f"{method} returned probabilities that are not numbers")
    names = engine.graph.tasks.all()
    classes = list(engine.classes.names)
    tasks = engine.estimator.estimates[: len(names)]
    # A tie in the online estimate means symmetric evidence: a model could break it only by noise.
    tied = tasks["tie"] & ~tasks["revised"]
    # With a single class a model is certain by construction, which says nothing.
    revisable = (tasks["votes"] > 0) & ~tasks["pinned"] & ~tied & (len(classes) > 1)
    groups: list[list[int]] = [[]]
    size = 0
    for t in np.flatnonzero(revisable).tolist():
        if len(groups[-1]) == _PART_TASKS or size > _PART_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(t)
        size += len(names[t]) + _PROBABILITY_BYTES * len(classes)
    report: dict[str, Any] = {
        "answers": engine.counts["answers"],
        "method": method,
        "weights": {name: round(float(share), 4) for name, share in fit.members.items()},
        "left_out": fit.left_out,
        "warm": bool(fit.warm),
        "epochs": int(fit.epochs),
        "device": fit.device,
        "seconds": round(seconds, 2),
        "finished": round(finished, 3),
    }
    parts = []
    for number, group in enumerate(groups):
        named = [names[t] for t in group]
        posterior = fit.posterior[group]
        parts.append(
            RevisionPart(engine.name, base, number, len(groups), report, classes, named, posterior)
        )
    return parts


def apply_fit(engine: Engine, method: str, fit: Fit, base: int = 0) -> None:
    """Revise an engine in place, with no journal in between."""
    for part in revision_parts(engine, method, fit, base, seconds=0):
        engine.revise(part)
