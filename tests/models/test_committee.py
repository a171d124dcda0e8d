from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.accuracy.hard import compare
from benchmarks.crowds import hard, simulator
from streamagg.contract.errors import InputError
from streamagg.models import registry
from streamagg.models.classic import decoy, ebcc
from streamagg.models.committee import members
from streamagg.models.committee.gold import importance, reweigh
from streamagg.models.compute.graph import pin
from streamagg.models.methods import fit
from streamagg.models.model import Trained
from streamagg.models.neural import athena, laa
from streamagg.offline.batch import revise_once, run_online
from tests.models.crowds import (
    accuracy,
    followers,
    mixed_crowd,
    problem_of,
    with_gold,
)

VOTES, TRUTH = mixed_crowd(tasks=150)


def test_a_revision_keeps_the_online_scale_of_confidence():
    engine = run_online("c", simulator.simulated(3).dataset().answers)
    before = engine.estimator.estimates["confidence"].copy()
    ceiling = engine.estimator.highest_confidence
    revise_once(engine, "auto", seed=0)
    after = engine.estimator.estimates["confidence"]
    assert engine.revision["left_out"] == {}
    assert sum(engine.revision["weights"].values()) == pytest.approx(1, abs=1e-3)
    assert engine.estimator.highest_confidence == ceiling
    for target in (0.7, 0.8, 0.9):
        assert np.mean(after >= target) == pytest.approx(np.mean(before >= target), abs=0.12)


def test_a_revision_does_not_cap_the_confidence():
    crowd = hard.equal(0, workers=20, tasks=200, votes=7, accuracy=0.97)
    engine = run_online("c", crowd.dataset().answers)
    before = engine.estimator.estimates["confidence"].copy()
    revise_once(engine, "auto", seed=0)
    after = engine.estimator.estimates["confidence"]
    assert np.sum(after > 0.995) > 0.9 * np.sum(before > 0.995) > 0


@pytest.mark.parametrize("crowd", [hard.one_sided(0), hard.equal(0, workers=400, tasks=400)])
def test_it_stays_with_the_online_model_where_the_others_cannot_help(crowd):
    data = crowd.dataset()
    engine = run_online("c", data.answers)
    online = data.score_engine(engine).accuracy
    revise_once(engine, "auto", seed=0)
    assert engine.revision["weights"]["ds"] > 0.7
    assert data.score_engine(engine).accuracy > online - 0.01


def test_no_member_sees_a_ring():
    results = compare(hard.ring(0, tasks=400).dataset())
    assert results["auto"].accuracy > results["vote"].accuracy + 0.05
    assert results["auto"].colluding == 1


def test_gold_moves_the_vote_to_the_member_that_is_right():
    votes, truth = followers()
    without = fit("auto", votes, device="cpu")
    result = fit("auto", with_gold(votes, truth, 60), weights=without.weights, device="cpu")
    assert result.members["decoy"] > 0.5 > without.members["decoy"]
    assert accuracy(votes, result.posterior, truth) > accuracy(votes, without.posterior, truth)


def test_cross_fitting_hides_each_gold_task_from_its_own_prediction():
    seen = []

    def memoriser(problem):
        gold = problem.gold
        seen.append(gold >= 0)
        assert np.array_equal(problem.weights.get("saw", gold), gold)  # no other fold's
        return Trained(pin(np.full((len(gold), 3), 1 / 3), gold), {"saw": gold})

    problem = problem_of(with_gold(VOTES, TRUTH, 30))
    result = members.cross_fit(memoriser, problem)
    np.testing.assert_allclose(result.posterior, 1 / 3)
    assert np.sum(seen, axis=0)[:30].tolist() == [members.FOLDS - 1] * 30
    again = members.cross_fit(memoriser, replace(problem, weights=result.weights))
    assert len(again.weights) == members.FOLDS


def test_balanced_gold_does_not_favour_a_member_that_overcalls_a_rare_class():
    truth = np.repeat([0, 1], 10)
    misses_rare = truth.copy()
    misses_common = truth.copy()
    misses_rare[10:14] = 0
    misses_common[:3] = 1
    held_out = np.eye(2)[np.stack([misses_rare, misses_common])]
    even = np.array([0.5, 0.5])
    assert reweigh(even, held_out, truth, importance(truth, np.array([[0.9, 0.1]]))).argmax() == 0
    assert reweigh(even, held_out, truth, importance(truth, np.array([[0.5, 0.5]]))).argmax() == 1


def test_members_that_fail_are_left_out_with_the_reason(monkeypatch):
    def raises(error):
        def model(*args, **kwargs):
            raise error

        return model

    monkeypatch.setattr(athena, "LEARNING_RATE", 1e30)
    monkeypatch.setattr(laa, "train", raises(torch.OutOfMemoryError("CUDA out of memory.\nMore")))
    monkeypatch.setattr(ebcc, "fit", raises(MemoryError()))
    monkeypatch.setattr(decoy, "fit", lambda problem: Trained(problem.graph.shares * np.nan))
    result = fit("auto", VOTES, device="cpu")
    assert result.left_out == {
        "athena": "the fit diverged",
        "laa-o": "CUDA out of memory.",
        "ebcc": "out of memory",
        "decoy": "the fit diverged",
    }
    everyone = {member.name for member in registry.members()}
    assert set(result.members) == everyone - set(result.left_out)
    assert result.weights == {}
    assert accuracy(VOTES, result.posterior, TRUTH) > 0.85


def test_a_thousand_classes_leave_out_the_members_that_square_them():
    votes = replace(VOTES, classes=[f"c{k}" for k in range(1000)])
    result = fit("auto", votes, device="cpu")
    assert set(result.left_out) == {"laa-o", "decoy", "lean-even", "lean-learned"}
    assert "too large" in result.left_out["laa-o"]
    assert accuracy(votes, result.posterior, TRUTH) > 0.8
    with pytest.raises(InputError, match="workers x classes x classes"):
        fit("laa-b", votes)
