"""Dawid-Skene beside crowd-kit's on fact: one fit, and labels kept current as answers come."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from benchmarks.processes import RunError
from benchmarks.speed.answers import shuffled
from benchmarks.speed.report import Report
from benchmarks.speed.timing import latest, timed
from streamagg import Campaign, journal
from streamagg.contract.outputs import to_json
from streamagg.engine.partition import Partition
from streamagg.engine.publishing.due import Due
from streamagg.journal.entries import AnswerEntry
from streamagg.models.classic import dawid_skene
from streamagg.models.compute.graph import Graph
from streamagg.models.model import Problem
from streamagg.models.votes import Votes

_ITERATIONS = 20
_STEP = 1000
_SAMPLES = 6


def run(report: Report, datasets: Path, repeats: int) -> None:
    answers = latest(shuffled(datasets, "fact"))
    frame = pd.DataFrame({"task": answers.task, "worker": answers.worker, "label": answers.label})
    _one_fit(report, frame, repeats)
    _kept_current(report, frame, repeats)


def _crowd_kit(frame: pd.DataFrame, iterations: int | None = None) -> int:
    """Fit for exactly so many iterations, or else as it does by default. Returns their number."""
    model = DawidSkene(n_iter=iterations, tol=-math.inf) if iterations else DawidSkene()
    with warnings.catch_warnings(action="ignore"):
        done = len(model.fit(frame).loss_history_)
    if iterations and done != iterations:
        raise RunError(f"crowd-kit ran {done} iterations, not {iterations}")
    return done


def _ours(frame: pd.DataFrame) -> Any:
    """From the same frame to labels, so that neither side is handed an index."""
    task, tasks = _factorize(frame["task"])
    worker, workers = _factorize(frame["worker"])
    label, classes = _factorize(frame["label"])
    gold = np.full(len(tasks), -1, np.int32)
    graph = Graph(Votes(task, worker, label, gold, tasks, workers, classes))
    return dawid_skene.fit(Problem(graph, gold), rounds=_ITERATIONS).posterior.argmax(axis=1)


def _factorize(column: pd.Series) -> tuple[Any, list[Any]]:
    codes, names = pd.factorize(column)
    return codes.astype(np.int32), names.tolist()


def _one_fit(report: Report, frame: pd.DataFrame, repeats: int) -> None:
    report.section(f"Dawid-Skene on fact, {_ITERATIONS} iterations each")
    _ours(frame)  # loads the kernels
    peer = []
    ours = []
    for _ in range(repeats):  # in turns, so that a slow spell of the machine is shared
        peer.append(timed(partial(_crowd_kit, frame, _ITERATIONS))[0])
        ours.append(timed(partial(_ours, frame))[0])
    ratio = report.measure("crowd-kit, s", peer) / report.measure("ds, s", ours)
    report.aim("ds is faster than crowd-kit by", ratio, least=10)


def _kept_current(report: Report, frame: pd.DataFrame, repeats: int) -> None:
    steps = np.arange(_STEP, len(frame) + 1, _STEP)
    # The middles of equal stretches, so that their mean stands for the whole stream.
    ends = steps[((np.arange(_SAMPLES) + 0.5) * len(steps) / _SAMPLES).astype(int)].tolist()
    report.section(
        f"Labels after every {_STEP:,} answers of fact: the mean step, "
        f"timed at {_SAMPLES} evenly spaced steps of the {len(steps)}"
    )
    refits = [[timed(partial(_crowd_kit, frame[:end])) for end in ends] for _ in range(repeats)]
    done = [iterations for _, iterations in refits[0]]
    peer = report.measure(
        f"crowd-kit refit, which stops itself after {min(done)} to {max(done)} iterations, ms",
        [1000 * float(np.mean([seconds for seconds, _ in run])) for run in refits],
    )
    limit = DawidSkene().n_iter
    middle = int(steps[len(steps) // 2])
    forced = report.measure(
        f"crowd-kit refit held to its limit of {limit} iterations, at the middle step, ms",
        [1000 * timed(partial(_crowd_kit, frame[:middle], limit))[0]],
    )
    _mean_step(frame, [_STEP], _every_label)  # loads the kernels
    ways = {"label() of each task answered": _answered, "labels()": _every_label}
    for name, read in ways.items():
        samples = [1000 * _mean_step(frame, ends, read) for _ in range(repeats)]
        report.measure(f"Campaign.add, then {name}, ms", samples)
    ours = report.measure(
        "The aggregator's work, from packs to the JSON of all that moved, over all steps, ms",
        [1000 * _live_seconds(frame) / len(steps) for _ in range(repeats)],
    )
    report.aim("The aggregator is cheaper than a refit by", peer / ours, least=100)
    report.aim(f"... and than a refit of {limit} iterations by", forced / ours)


def _live_seconds(frame: pd.DataFrame) -> float:
    rows = enumerate(frame.astype(str).itertuples(index=False))
    entries = [AnswerEntry(n, n, *row) for n, row in rows]
    packs = list(enumerate(journal.encode_packs("fact", entries)))
    partition = Partition()
    step = _STEP // journal.PACK_EVENTS

    def publish() -> None:
        for start in range(0, len(packs), step):
            due = Due()
            for offset, pack in packs[start : start + step]:
                partition.apply(journal.decode(pack), offset, due)
            for _, row in due:
                to_json(row)

    return timed(publish)[0]


def _answered(campaign: Campaign, new: pd.DataFrame) -> object:
    return [campaign.label(task) for task in new["task"].unique().tolist()]


def _every_label(campaign: Campaign, new: pd.DataFrame) -> object:
    return campaign.labels()


def _mean_step(
    frame: pd.DataFrame, ends: list[int], read: Callable[[Campaign, pd.DataFrame], object]
) -> float:
    campaign = Campaign()
    start = 0

    def step(new: pd.DataFrame) -> None:
        campaign.add(new)
        read(campaign, new)

    seconds = []
    for end in ends:
        campaign.add(frame[start : end - _STEP])
        campaign.summary()  # settles, so that the step pays only for its own answers
        seconds.append(timed(partial(step, frame[end - _STEP : end]))[0])
        start = end
    return float(np.mean(seconds))
