"""The fitted constants, on seeded crowds that they were not fitted to. Each can fail a check."""

from functools import cache

import numpy as np
import pytest

from benchmarks.crowds import hard, simulator
from benchmarks.fitting.left_out import in_force
from streamagg.engine.publishing import views
from streamagg.engine.revising import votes_of
from streamagg.models import fitted, registry
from streamagg.models.committee.weighing import shares_of, signs_of
from streamagg.models.methods import surveyed
from streamagg.models.model import Side
from streamagg.offline.batch import run_online

# Simulated crowds on which one side of the committee is clearly the better.
SIDES = {18: Side.LEANING, 21: Side.LEANING, 48: Side.LEANING, 87: Side.EVEN, 326: Side.EVEN}


@cache
def crowd(seed):
    return simulator.simulated(seed).dataset()


@cache
def signs_and_better_side(seed):
    data = crowd(seed)
    votes = votes_of(run_online("c", data.answers))
    problem = surveyed(votes)
    trained = {name: registry.find(name).fit(problem) for name in ("one-coin", "ds", "lean-even")}
    truth = [data.truth[task] for task in votes.tasks]
    right = {
        name: np.mean(np.array(votes.classes)[fit.posterior.argmax(axis=1)] == truth)
        for name, fit in trained.items()
    }
    leaning = (right["ds"] + right["lean-even"]) / 2 > right["one-coin"]
    return signs_of(problem, trained), Side.LEANING if leaning else Side.EVEN


def check_gate():
    members = registry.members()
    for seed, expected in SIDES.items():
        signs, side = signs_and_better_side(seed)
        assert side is expected
        shares = shares_of(members, signs, fitted.CONSTANTS.gate, caution=0)
        assert shares @ [member.side is side for member in members] > 0.55, seed


@cache
def erring_together():
    """On a third of the tasks, every worker guesses."""
    base = hard.equal(0, workers=20, tasks=400, votes=8, accuracy=0.95)
    rng = np.random.default_rng(1)
    guessed = (rng.random(400) < 1 / 3)[base.task]
    base.label[guessed] = rng.integers(2, size=guessed.sum())
    return base.dataset()


def check_scale():
    together = run_online("c", erring_together().answers)
    assert 0.85 < together.estimator.highest_confidence < 0.95
    confidence = together.estimator.estimates["confidence"][:400]
    assert 0.55 < np.quantile(confidence, 0.15) < 0.72

    slightly = run_online("c", crowd(34).answers)
    assert 0.96 < slightly.estimator.highest_confidence < 0.99

    independent = hard.equal(0, workers=20, tasks=300, votes=8, accuracy=0.9).dataset()
    engine = run_online("c", independent.answers)
    assert engine.estimator.highest_confidence > 0.99
    assert independent.score_engine(engine).done > 0.7


@cache
def rated_crowd():
    return run_online("c", erring_together().answers), erring_together().real_accuracy(20)


def check_intervals():
    engine, real = rated_crowd()
    rows = views.all_workers(engine, 0)
    low, high = np.array([row["interval"] for row in rows]).T
    accuracy = np.array([real[row["worker"]] for row in rows])
    # Real crowds flatter their workers by up to 0.15 more than this one does.
    assert np.mean((low <= accuracy - 0.15) & (accuracy <= high)) > 0.85
    assert np.mean(high - low) < 0.42


CHECKS = {"scale": check_scale, "gate": check_gate, "intervals": check_intervals}
CONSTANTS = [(group, name) for group in CHECKS for name in getattr(fitted.CONSTANTS, group)._fields]

WRONG = [(*constant, factor) for constant in CONSTANTS for factor in (0.2, 5)]
# A collapse already decides the gate, so more weight on it is harmless.
WRONG.remove(("gate", "collapse", 5))


def test_every_group_of_constants_has_a_check():
    assert set(CHECKS) == set(fitted.CONSTANTS._fields)


@pytest.mark.parametrize("group", CHECKS)
def test_the_constants_pass(group):
    CHECKS[group]()


@pytest.mark.parametrize(("group", "name", "factor"), WRONG)
def test_a_constant_that_is_badly_wrong_fails(group, name, factor):
    own = getattr(fitted.CONSTANTS, group)
    wrong = own._replace(**{name: getattr(own, name) * factor})
    with in_force(fitted.CONSTANTS._replace(**{group: wrong})), pytest.raises(AssertionError):
        CHECKS[group]()
