"""What 100 audit labels do for the other tasks."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy.report import table
from benchmarks.audit import release
from benchmarks.audit.audits import Setting, after, audit_events, covers, drawn, unaudited
from benchmarks.crowds.dataset import Dataset
from streamagg.engine.publishing import views
from streamagg.offline.batch import revise_once, run_online

LEAST_TRUTHS = 290
AUDITED = 100


def run(data: Dataset, setting: Setting, checkout: Path | None) -> dict[str, float]:
    """Means over the audits."""
    audits = [drawn(data, AUDITED, seed) for seed in range(setting.runs)]
    released = [(np.nan, np.nan)] * len(audits)
    if checkout:
        scores = release.scores(data, audits, checkout, setting.build / "release")
        released = [(score.accuracy, score.calibration) for score in scores]
    online = run_online(data.name, data.shuffled(0))
    revised = after(online, [])
    revise_once(revised, "auto", seed=0)
    tasks = revised.graph.tasks.find_all(list(data.truth))
    no_audit = views.label_rows(revised, tasks[tasks >= 0], 0)

    runs = []
    for labels, (released_accuracy, released_error) in zip(audits, released, strict=True):
        others = replace(data, truth={t: data.truth[t] for t in data.truth if t not in labels})
        engine = after(online, audit_events(labels))
        before_revision = others.score_engine(engine)
        revise_once(engine, "auto", seed=0)
        score = others.score_engine(engine)
        accuracy_covered, precision_covered = covers(engine, unaudited(engine, data))
        assert engine.audit.quality
        runs.append(
            {
                "no audit": others.score(no_audit).accuracy,
                "e873fc7, as gold": released_accuracy,
                "online": before_revision.accuracy,
                "revised": score.accuracy,
                "ECE, no audit": others.score(no_audit).calibration,
                "ECE, e873fc7": released_error,
                "ECE, online": before_revision.calibration,
                "ECE, revised": score.calibration,
                "accuracy covered": accuracy_covered,
                "precision covered": precision_covered,
                "width": np.ptp(engine.audit.quality["accuracy"]["interval"]),
            }
        )
    return {name: float(np.nanmean([each[name] for each in runs])) for name in runs[0]}


def show(results: Mapping[str, dict[str, float]]) -> None:
    rows = [list(result.values()) for result in results.values()]
    means = [f"{mean:.4f}" for mean in np.nanmean(rows, axis=0)]
    named = [[name, *row] for name, row in zip(results, rows, strict=True)]
    table(["", *next(iter(results.values()))], [*named, ["mean", *means]])
