"""A campaign's current outputs, as plain dicts: the output models cost too much per record."""

from itertools import islice
from typing import Any

import numpy as np

from streamagg.core.engine import Engine
from streamagg.core.reliability import FLAGS, Reliability, reliability
from streamagg.core.tables import Array

Row = dict[str, Any]

_STATUSES = ("needs_more", "done", "escalate")
_DIGITS = 6
_LIKELIEST = 10
_MERGES_SHOWN = 100
_TOTALS = ("votes", "skips", "outside", "muted", "late", "pinned", "done", "escalate")


def presence(engine: Engine, tasks: Array) -> tuple[Array, Array]:
    """Which tasks have a label record, and which have a tombstone in its place."""
    mentioned, wiped = engine.graph.presence(tasks)
    listed = mentioned | engine.online.state.tasks["pinned"][tasks]
    return listed, wiped & ~listed


def label_rows(engine: Engine, tasks: Array, version: int) -> list[Row]:
    names, state = engine.classes.names, engine.online.state
    posteriors, majority = engine.online.describe(tasks)
    floor = 10.0**-_DIGITS  # only gold is certain
    posteriors = posteriors.clip(floor, 1 - floor).round(_DIGITS)
    by_name = np.argsort(state.rank[: len(names)])
    likeliest = by_name[np.argsort(-posteriors[:, by_name], kind="stable")[:, :_LIKELIEST]]
    fields = state.tasks[tasks][["label", "votes", "tie", "status", "pinned", "revised"]]
    rows = []
    for t, (k, votes, tie, status, pinned, revised), top, order, chances in zip(
        tasks.tolist(),
        fields.tolist(),
        majority.tolist(),
        likeliest.tolist(),
        np.take_along_axis(posteriors, likeliest, axis=1).tolist(),
        strict=True,
    ):
        label = names[k] if votes or pinned else None
        if label is None:
            probabilities = {}
        elif pinned:
            probabilities = {label: 1.0}
        else:
            probabilities = {names[c]: chance for c, chance in zip(order, chances, strict=True)}
        rows.append(
            {
                "campaign": engine.name,
                "task": engine.graph.tasks.names[t],
                "label": label,
                "confidence": probabilities.get(label, chances[0]) if label else 0.0,
                "probabilities": probabilities,
                "majority": names[top] if top >= 0 else None,
                "answers": votes,
                "tie": tie,
                "status": _STATUSES[status],
                "source": "gold" if pinned else "revised" if revised else "online",
                "version": version,
            }
        )
    return rows


def rate_workers(engine: Engine, workers: Array) -> Reliability:
    return reliability(engine.online.state, workers, engine.banned[workers])


def worker_rows(engine: Engine, workers: Array, version: int) -> list[Row]:
    rated, names = rate_workers(engine, workers), engine.classes.names
    tallies = engine.online.state.workers[workers][["answers", "gold_answers", "gold_right"]]
    rows = []
    for i, (answers, gold_answers, gold_right) in enumerate(tallies.tolist()):
        per_class = rated.per_class[i, : len(names)]
        rows.append(
            {
                "campaign": engine.name,
                "worker": engine.graph.workers.names[workers[i]],
                "accuracy": round(float(rated.accuracy[i]), 4),
                "interval": rated.interval[i].round(4).tolist(),
                "answers": answers,
                "gold_answers": gold_answers,
                "gold_accuracy": round(gold_right / gold_answers, 4) if gold_answers else None,
                "per_class": {
                    names[k]: round(float(per_class[k]), 4)
                    for k in np.flatnonzero(~np.isnan(per_class))
                },
                "flags": [flag for bit, flag in enumerate(FLAGS) if rated.flags[i] >> bit & 1],
                "version": version,
            }
        )
    return rows


def all_labels(engine: Engine, version: int) -> list[Row]:
    tasks = np.arange(len(engine.graph.tasks))
    return label_rows(engine, tasks[presence(engine, tasks)[0]], version)


def all_workers(engine: Engine, version: int) -> list[Row]:
    return worker_rows(engine, np.arange(1, len(engine.graph.workers)), version)


def counts(engine: Engine, tasks: int) -> dict[str, int]:
    totals = {name: int(engine.online.totals[name]) for name in _TOTALS}
    held = totals["votes"] + totals["skips"] + totals["outside"] + totals["muted"]
    return {
        "events": engine.counts["events"],
        "answers": engine.counts["answers"],
        "votes": totals["votes"],
        "skips": totals["skips"],
        "outside_classes": totals["outside"],
        "banned_votes": totals["muted"],
        "superseded": engine.counts["answers"] - held,
        "after_done": totals["late"],
        "unknown_fields": engine.counts["unknown_fields"],
        "gold": totals["pinned"],
        "gold_outside_classes": engine.counts["gold"] - totals["pinned"],
        "tasks": tasks,
        "needs_more": tasks - totals["done"] - totals["escalate"],
        "done": totals["done"],
        "escalate": totals["escalate"],
        "workers": len(engine.graph.workers) - 1,
        "revisions": engine.counts["revisions"],
    }


def summary_row(engine: Engine, tasks: int, version: int) -> Row:
    scores = engine.gold_accuracy
    return {
        "campaign": engine.name,
        "counts": counts(engine, tasks),
        "classes": list(engine.classes.names),
        "merged": dict(islice(engine.classes.merged.items(), _MERGES_SHOWN)),
        "settings": engine.settings._asdict(),
        "gold_accuracy": round(scores.get(), 4) if scores.window else None,
        "revision": engine.revision and dict(engine.revision),
        "settled": not engine.busy,
        "version": version,
    }
