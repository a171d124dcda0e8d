"""The audit's 90% statements, held against many simulated samples."""

import numpy as np
import pytest
from scipy.stats import binomtest

from streamagg.engine.audit import bounds, certificate, sample


@pytest.mark.parametrize(("right", "wrong"), [(22, 0), (95, 5), (170, 30)])
def test_the_test_is_the_exact_binomial_one(right, wrong):
    exact = binomtest(right, right + wrong, 0.9, alternative="greater").pvalue
    assert bounds.chance_if_short(right, wrong, 0.9) == pytest.approx(exact)


@pytest.mark.parametrize("share", [0.6, 0.85, 0.97])
def test_an_interval_holds_at_every_look_at_once(share):
    sizes = np.arange(1, 121)
    rights = np.cumsum(np.random.default_rng(0).random((300, len(sizes))) < share, axis=1)
    holds = {}
    for right, size in {(r, s) for row in rights for r, s in zip(row, sizes, strict=True)}:
        low, high = bounds.interval(right, size - right)
        holds[right, size] = low <= share <= high
    always = [all(holds[pair] for pair in zip(row, sizes, strict=True)) for row in rights]
    assert 0.88 <= np.mean(always) < 1


def certified(chance_of, runs=400):
    rng = np.random.default_rng(0)
    thresholds = []
    for _ in range(runs):
        confidence = rng.uniform(0.5, 1, 200)
        right = rng.random(200) < chance_of(confidence)
        thresholds.append(certificate.threshold(confidence, right, np.ones(200), 0.9))
    return [threshold for threshold in thresholds if threshold is not None]


def test_labels_just_under_the_target_are_seldom_certified():
    assert 0 < len(certified(lambda confidence: 0.899)) <= 0.12 * 400


def test_labels_well_over_the_target_are_certified_down_to_where_they_fail():
    thresholds = certified(lambda confidence: np.where(confidence > 0.7, 0.99, 0.5))
    assert len(thresholds) > 0.8 * 400
    assert 0.64 < np.median(thresholds) < 0.71  # precision falls to 0.9 at 0.632


def test_the_fewest_audits_are_enough_and_one_less_is_not():
    def threshold(size):
        ones = np.ones(size)
        return certificate.threshold(0.95 * ones, ones.astype(bool), ones, 0.9)

    assert certificate.fewest_audits(0.9) == 22
    assert (threshold(21), threshold(22)) == (None, 0.95)


@pytest.mark.parametrize(("wrong", "more"), [(6, 25), (11, 100), (20, None)])
def test_more_audits_are_asked_for_until_the_target_is_shown_out_of_reach(wrong, more):
    right = np.arange(100) >= wrong
    assert certificate.more_audits(np.full(100, 0.9), right, np.ones(100), 100, 0.9) == more


def test_an_audited_task_stands_for_the_tasks_that_came_with_it():
    first_votes = np.arange(2000)
    audited = np.concatenate([np.arange(0, 1000, 10), np.arange(1000, 2000, 20)])
    drawn = sample.weigh(first_votes, audited, np.repeat([1000, 2000], [100, 50]))
    assert drawn.weights.tolist() == pytest.approx([10] * 100 + [20] * 50)
    assert drawn.behind == 0
