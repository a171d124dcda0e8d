"""Puts names to the estimator's account of a task's label, and of a worker's confusions."""

from typing import Any

import numpy as np

from streamagg.contract.fields import from_microseconds
from streamagg.engine.campaign import Engine
from streamagg.engine.codes import OUTSIDE, SKIP
from streamagg.engine.online.estimator import Explanation
from streamagg.engine.publishing import views
from streamagg.engine.tables import Array
from streamagg.roles.gateway.refusals import unknown

MAX_VOTES = 1000
MAX_CLASSES = 30
_NOTES = {
    "online": "Each vote weighs by its worker's record on other tasks.",
    "revised": (
        "A committee of models revised this label, and gives no weight to single votes. For the "
        "votes that it saw, the weights shown are the online estimator's; later votes add to it."
    ),
    "gold": "Gold pins this label. The weights show what each vote would count without it.",
}


def explain(engine: Engine, name: str, version: int) -> dict[str, Any]:
    task = engine.graph.tasks.find(name)
    if task is None or not views.presence(engine, np.array([task]))[0][0]:
        raise unknown("task", name)
    (row,) = views.label_rows(engine, np.array([task]), version)
    rival = next((other for other in row["probabilities"] if other != row["label"]), None)
    pair = [engine.classes.names.index(label) for label in (row["label"], rival)] if rival else None
    explanation = engine.estimator.explain(task)
    votes = [_vote(engine, explanation, place, pair) for place in range(len(explanation.votes))]
    votes.sort(key=lambda vote: -abs(vote["weight"] or 0))
    prior = margin = None
    if pair:
        prior = _log_odds(explanation.prior, pair)
        margin = _short(prior + sum(vote["margin"] or 0 for vote in votes))
    note = _NOTES[row["source"]] if row["label"] else "No vote counts on this task."
    if row["label"] and row["source"] != "gold" and engine.estimator.lesson:
        note += " The audit also corrects for what this mix of votes has meant on other tasks."
    return {
        "task": row,
        "rival": rival,
        "margin": margin,
        "prior": prior,
        "note": note,
        "total": len(votes),
        "votes": votes[:MAX_VOTES],
    }


def confusion(engine: Engine, name: str, version: int) -> dict[str, Any]:
    worker = engine.graph.workers.find(name)
    if not worker:
        raise unknown("worker", name)
    counts, rates = engine.estimator.confusion(worker)
    use = counts.sum(axis=0) + counts.sum(axis=1)
    most_used = np.argsort(-use, kind="stable")[:MAX_CLASSES]
    shown = most_used[np.argsort(engine.classes.ranks()[most_used])]
    cells = np.ix_(shown, shown)
    return {
        "worker": name,
        "reliability": views.worker_rows(engine, np.array([worker]), version)[0],
        "classes": [engine.classes.names[number] for number in shown],
        "left_out": len(use) - len(shown),
        "counts": counts[cells].round(2).tolist(),
        "rates": rates[cells].round(4).tolist(),
    }


def _vote(
    engine: Engine, explanation: Explanation, place: int, pair: list[int] | None
) -> dict[str, Any]:
    vote = explanation.votes[place]
    answer = engine.graph.rows[vote["row"]]
    effect = _effect(engine, vote, explanation.in_revision[place])
    entry: dict[str, Any] = {
        "worker": engine.graph.workers[vote["worker"]] or None,
        **dict.fromkeys(("label", "accuracy", "weight", "margin")),
        "time": from_microseconds(int(answer["time"])),
        "effect": effect,
    }
    if vote["code"] == OUTSIDE:
        entry["label"] = engine.classes.labels.names[answer["label"]]
    elif vote["code"] != SKIP:
        entry["label"] = engine.classes.names[vote["code"]]
        entry["accuracy"] = _short(explanation.accuracy[place])
        entry["weight"] = _short(explanation.weight[place])
        if pair and effect == "counted":
            entry["margin"] = _log_odds(explanation.evidence[place], pair)
    return entry


def _effect(engine: Engine, vote: np.void, in_revision: bool) -> str:
    if vote["code"] < 0:
        return "skip" if vote["code"] == SKIP else "outside"
    if vote["banned"]:
        return "banned"
    if engine.estimator.estimates["pinned"][vote["task"]]:
        return "gold"
    return "revised" if in_revision else "counted"


def _log_odds(scores: Array, pair: list[int]) -> float:
    label, rival = pair
    return _short(scores[label] - scores[rival])


def _short(number: float) -> float:
    return round(float(number), 4)
