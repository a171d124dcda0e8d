"""Surveys the crowd now and then, and gives the findings to the Dawid-Skene kernels."""

from math import ceil

import numpy as np

from streamagg.engine.kernels import readings, sweeps, updates
from streamagg.engine.kernels.state import OnlineState
from streamagg.engine.tables import chain
from streamagg.models import fitted, scale
from streamagg.models.survey.rings import GoldRecord
from streamagg.models.survey.survey import LEAST_VOTES, sample_size, survey
from streamagg.models.traits import Traits
from streamagg.models.votes import Votes

SAMPLE_VOTES = 50_000  # live answers wait for a survey, so its time is bounded
# The share of the votes that must have changed for a new survey: at any time, or before settling.
BUSY = 0.4
CALM = 0.02
_MOST_CHANGES = 200_000  # between two surveys, however large the campaign


def is_due(state: OnlineState, changed_share: float) -> bool:
    """Whether more than this share of the votes has changed since the last survey."""
    totals = state.totals[0]
    return bool(totals["unsurveyed"] > min(changed_share * totals["votes"], _MOST_CHANGES))


def note_gold(state: OnlineState, task: int) -> None:
    """Gold on a ring's task may clear the ring, so the campaign must not settle unsurveyed."""
    rows = chain(state.tasks["first_row"][task], state.votes["next_in_task"])
    voters = state.profiles["worker"][state.votes["profile"][rows]]
    if state.workers["colluding"][voters].any():
        totals = state.totals[0]
        totals["unsurveyed"] = max(totals["unsurveyed"], int(CALM * totals["votes"]) + 1)


def take(state: OnlineState) -> None:
    """Survey the votes as they are, and let the sweeps spread what that changes."""
    totals = state.totals[0]
    totals["unsurveyed"] = 0
    if totals["votes"] < LEAST_VOTES:
        _adopt(state, Traits())
        return
    record = GoldRecord(state.workers["gold_answers"], state.workers["gold_right"])
    _adopt(state, survey(_sample(state), record, SAMPLE_VOTES))


def _sample(state: OnlineState) -> Votes:
    totals = state.totals[0]
    rows = np.empty(sample_size(SAMPLE_VOTES, int(totals["classes"])), np.int64)
    stride = ceil(totals["votes"] / len(rows))
    votes = state.votes.take(rows[: readings.sample(state, stride, rows)])
    tasks = state.tasks[: totals["tasks"] : stride]
    return Votes.unnamed(
        task=votes["task"] // stride,
        worker=state.profiles["worker"][votes["profile"]],
        label=votes["code"],
        gold=np.where(tasks["pinned"] & ~tasks["audited"], tasks["gold"], -1).astype(np.int32),
        workers=int(totals["workers"]),
        classes=int(totals["named"]),
    )


def _adopt(state: OnlineState, traits: Traits) -> None:
    totals = state.totals[0]
    totals["worker_strength"] = traits.worker_strength
    totals["row_strength"] = traits.row_strength
    totals["even_tasks"] = traits.even_tasks(int(totals["tasks"]))
    state.slips[:] = 1
    if traits.slips is not None:
        state.slips[: len(traits.slips), : len(traits.slips)] = traits.slips

    colluding = np.zeros(len(state.workers), np.int32)
    colluding[traits.colluders] = 1
    state.worker_moved[colluding != state.workers["colluding"]] = True
    state.workers["colluding"] = colluding

    profiles = state.profiles[1 : totals["profiles"]]
    fixed = traits.fixed_odds(len(state.workers))[profiles["worker"]]
    if not np.array_equal(fixed > 0, profiles["fixed_odds"] > 0):
        totals["anchored_at"] = 0  # the counts were learned from votes that were misread
    profiles["fixed_odds"] = fixed

    doubt = round(float(scale.doubt(fitted.CONSTANTS.scale, traits.dissent, traits.shared)), 2)
    if doubt != totals["doubt"]:
        totals["doubt"] = doubt
        updates.summarise_all(state)
    sweeps.unsettle(state)
