"""Reads out of an engine how much each vote weighs, and how a worker confuses classes.

These are the online kernel's formulas in numpy. A test holds them to it: the weights must add up
to the published probabilities.
"""

from typing import Any

import numpy as np

from streamagg.contract.fields import from_microseconds
from streamagg.engine.campaign import Engine
from streamagg.engine.kernels.codes import ABSENT, OUTSIDE, SKIP
from streamagg.engine.kernels.counts import (
    CROWD_STRENGTH,
    FIRST_ACCURACY,
    ROW_STRENGTH,
    WORKER_STRENGTH,
)
from streamagg.engine.kernels.estimates import CLASS_STRENGTH, OVERLAY_FLOOR, TEMPERING
from streamagg.engine.kernels.state import ONE, SLOTS, OnlineState
from streamagg.engine.online.dawid_skene import Online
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
    t = engine.graph.tasks.find(name)
    if t is None or not views.presence(engine, np.array([t]))[0][0]:
        raise unknown("task", name)
    s, classes = engine.online.state, engine.classes.names
    row, task = views.label_rows(engine, np.array([t]), version)[0], s.tasks[t]
    rival = next((other for other in row["probabilities"] if other != row["label"]), None)
    pair = [classes.index(row["label"]), classes.index(rival)] if rival else None
    temperature = max(int(task["votes"]), 1) ** TEMPERING

    numbers = _rows(s, t)
    cast = s.votes[numbers[s.votes["code"][numbers] >= 0]]
    weighed = iter(zip(*_likelihoods(engine.online, t, cast), strict=True))
    votes = []
    for vote, answer in zip(s.votes[numbers], engine.graph.rows[numbers], strict=True):
        code, effect = int(vote["code"]), _effect(task, vote)
        entry: dict[str, Any] = dict.fromkeys(("label", "accuracy", "weight", "margin"))
        if code == OUTSIDE:
            entry["label"] = engine.classes.labels.names[answer["label"]]
        elif code >= 0:
            accuracy, chances = next(weighed)
            others = (chances.sum() - chances[code]) / (len(chances) - 1)
            weight = 0.0 if vote["muted"] else np.log(chances[code] / others) / temperature
            entry.update(label=classes[code], accuracy=_short(accuracy), weight=_short(weight))
            if pair and effect == "counted":
                entry["margin"] = _short(_log_odds(chances[pair]) / temperature)
        worker = engine.graph.workers[answer["worker"]] or None
        time = from_microseconds(int(answer["time"]))
        votes.append({"worker": worker, **entry, "time": time, "effect": effect})
    votes.sort(key=lambda vote: -abs(vote["weight"] or 0))

    prior = _short(_prior(engine.online, t, pair) / temperature) if pair else None
    margin = None if prior is None else _short(prior + sum(v["margin"] or 0 for v in votes))
    return {
        "task": row,
        "rival": rival,
        "margin": margin,
        "prior": prior,
        "note": _NOTES[row["source"]] if row["label"] else "No vote counts on this task.",
        "total": len(votes),
        "votes": votes[:MAX_VOTES],
    }


def confusion(engine: Engine, name: str, version: int) -> dict[str, Any]:
    w = engine.graph.workers.find(name)
    if not w:
        raise unknown("worker", name)
    s, names = engine.online.state, engine.classes.names
    profile, size = s.workers["profile"][w], len(names)
    counts = engine.online.columns(np.full(size, profile), np.arange(size))[:, :size].T / ONE
    use = counts.sum(axis=0) + counts.sum(axis=1)
    shown = sorted(np.argsort(-use, kind="stable")[:MAX_CLASSES].tolist(), key=s.rank.__getitem__)
    counts = counts[np.ix_(shown, shown)]
    accuracy = views.rate_workers(engine, np.array([w])).accuracy[0]
    wrong = (1 - accuracy) / (s.totals["classes"][0] - 1)
    expected = np.where(np.eye(len(shown), dtype=np.bool_), accuracy, wrong)
    truths = s.truths[profile, shown][:, None] / ONE
    rates = (counts + ROW_STRENGTH * expected) / (truths + ROW_STRENGTH)
    return {
        "worker": name,
        "reliability": views.worker_rows(engine, np.array([w]), version)[0],
        "classes": [names[k] for k in shown],
        "left_out": size - len(shown),
        "counts": counts.round(2).tolist(),
        "rates": rates.round(4).tolist(),
    }


def _rows(s: OnlineState, t: int) -> Array:
    """The task's current answers, oldest first."""
    following, row, rows = s.votes["next_in_task"], s.tasks["first_row"][t], []
    while row:
        rows.append(row)
        row = following[row]
    numbers = np.array(rows[::-1], np.int64)
    current: Array = numbers[s.votes["code"][numbers] != ABSENT]
    return current


def _effect(task: np.void, vote: np.void) -> str:
    if vote["code"] < 0:
        return "skip" if vote["code"] == SKIP else "outside"
    if vote["muted"]:
        return "banned"
    if task["pinned"]:
        return "gold"
    return "revised" if task["revised"] and vote["since"] <= task["base"] else "counted"


def _likelihoods(online: Online, t: int, votes: Array) -> tuple[Array, Array]:
    """Each voter's accuracy [n] and P(vote | truth) [n, K], with this task left out of both."""
    s, totals, profiles, codes = online.state, online.totals, votes["profile"], votes["code"]
    size = int(totals["classes"])
    share = online.share(t) / ONE
    whole = share.sum() + s.share[t, SLOTS:].sum() / ONE  # with what a wide task's rest holds
    right, heard = share[codes], ~votes["muted"]
    crowd = (totals["right"] / ONE - right[heard].sum() + CROWD_STRENGTH * FIRST_ACCURACY) / (
        totals["seen"] / ONE - heard.sum() * whole + CROWD_STRENGTH
    )
    _, voter = np.unique(profiles, return_inverse=True)  # anonymous votes share a profile
    own = s.profiles[profiles]
    accuracy = (own["right"] / ONE - np.bincount(voter, right)[voter] + WORKER_STRENGTH * crowd) / (
        own["seen"] / ONE - np.bincount(voter)[voter] * whole + WORKER_STRENGTH
    )
    agrees = np.arange(size) == codes[:, None]
    expected = np.where(agrees, accuracy[:, None], (1 - accuracy[:, None]) / (size - 1))
    said = online.columns(profiles, codes) / ONE - share
    met = s.truths[profiles, :size] / ONE - share
    learned = (said + ROW_STRENGTH * expected) / (met + ROW_STRENGTH)
    return accuracy, np.where(own["worker"][:, None] > 0, learned, expected)


def _prior(online: Online, t: int, pair: list[int]) -> float:
    """The log-odds of two classes before the votes that count one by one."""
    s, task = online.state, online.state.tasks[t]
    if task["revised"]:
        overlay = np.maximum(online.overlays(np.array([t]))[0, pair], OVERLAY_FLOOR)
        return float(_log_odds(overlay) * max(int(task["base_votes"]), 1) ** TEMPERING)
    mass = (s.class_mass[pair] - online.share(t)[pair]) / ONE
    return _log_odds(mass + CLASS_STRENGTH / s.totals["classes"][0])


def _log_odds(pair: Array) -> float:
    return float(np.log(pair[0] / pair[1]))


def _short(number: float) -> float:
    return round(float(number), 4)
