"""Each model on a simulated crowd of the kind that it exists for."""

import numpy as np
import pytest

from streamagg.models.classic import dawid_skene, decoy, one_coin, skill_lean
from streamagg.models.classic.anchor import collapse
from streamagg.models.methods import fit
from tests.models.crowds import (
    accuracy,
    coin,
    first,
    followers,
    mixed_crowd,
    problem_of,
    simulate,
    with_gold,
)


def score(method, votes, truth):
    return accuracy(votes, fit(method, votes, device="cpu").posterior, truth)


@pytest.mark.parametrize(
    "method", ["auto", "ds", "ebcc", "bwa", "laa-b", "laa-o", "laa-l", "athena"]
)
def test_experts_outweigh_spammers(method):
    votes, truth = mixed_crowd(tasks=500)
    assert score(method, votes, truth) > score("mv", votes, truth) + 0.05


@pytest.mark.parametrize(
    ("method", "floor"), [("auto", 0.85), ("ds", 0.85), ("ebcc", 0.85), ("bwa", 0.65)]
)
def test_gold_overturns_a_majority_of_liars(method, floor):
    """BWA can only ignore a liar, where the others read the lie backwards."""
    votes, truth = simulate([coin(0.9, 2)] * 4 + [coin(0.15, 2)] * 6, 300, 5)
    assert score(method, votes, truth) < 0.3
    assert score(method, with_gold(votes, truth, 45), truth) > floor


def test_workers_who_lean_to_one_answer_call_for_full_confusion():
    def share(confusions):
        problem = problem_of(simulate(confusions, 600, 7)[0])
        posteriors = (model.fit(problem).posterior for model in (one_coin, dawid_skene))
        return collapse(problem.graph, *posteriors)

    assert share([coin(0.8, 2)] * 4 + [[[0.98, 0.02], [0.9, 0.1]]] * 8) == 1
    assert share([coin(0.8, 2)] * 4 + [coin(0.55, 2)] * 8) == 0


def test_the_crowds_matrix_is_learned_from_workers_with_few_answers_each():
    slips = [[0.55, 0.43, 0.02], [0.02, 0.55, 0.43], [0.43, 0.02, 0.55]]
    votes, truth = simulate([slips] * 1000, 500, 5)
    problem = problem_of(votes)
    shared = accuracy(votes, skill_lean.fit(problem, "learned").posterior, truth)
    own = accuracy(votes, dawid_skene.fit(problem).posterior, truth)
    assert shared > own + 0.1


def test_the_decoy_model_sees_past_workers_who_err_together():
    votes, truth = followers()
    posterior = decoy.fit(problem_of(votes)).posterior
    assert accuracy(votes, posterior, truth) > score("ds", votes, truth) + 0.1


@pytest.mark.parametrize("method", ["auto", "ds", "athena"])
def test_one_class_does_not_swallow_a_sparse_campaign(method):
    skills = np.linspace(0.3, 0.7, 60)
    votes, truth = simulate([coin(a, 5) for a in skills], 1500, 5, prior=[0.4] + [0.15] * 4)
    early = first(votes, 1200)
    assert score(method, early, truth) > score("mv", early, truth) - 0.03
