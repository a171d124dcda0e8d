"""A fit that runs out of time. The clock is a counter, so nothing here depends on speed."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from streamagg.models.compute import budget
from streamagg.models.methods import METHODS, fit
from tests.models.crowds import accuracy, mixed_crowd

VOTES, TRUTH = mixed_crowd()
VOTE = accuracy(VOTES, fit("mv", VOTES).posterior, TRUTH)


@pytest.fixture(autouse=True)
def _a_second_for_each_look(monkeypatch):
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=itertools.count().__next__))


@pytest.mark.parametrize("method", METHODS)
def test_with_no_time_a_method_is_about_as_good_as_the_vote(method):
    result = fit(method, VOTES, device="cpu", budget=0)
    assert (result.epochs, result.left_out) == (0, {})
    np.testing.assert_allclose(result.posterior.sum(axis=1), 1, atol=1e-5)
    assert accuracy(VOTES, result.posterior, TRUTH) > VOTE - 0.03


def test_fits_that_are_cut_short_add_up_to_a_whole_one():
    fits = [fit("auto", VOTES, device="cpu", budget=250)]
    first = fits[0].posterior
    assert 0 < fits[0].epochs < 150
    assert accuracy(VOTES, first, TRUTH) > VOTE + 0.05
    assert 0.7 < first.max(axis=1).mean() < accuracy(VOTES, first, TRUTH)
    assert {"athena/unfinished", "laa-o/unfinished"} <= set(fits[0].weights)

    while any(name.endswith("unfinished") for name in fits[-1].weights):
        assert len(fits) < 6
        fits.append(fit("auto", VOTES, weights=fits[-1].weights, device="cpu", budget=250))
    assert fit("auto", VOTES, weights=fits[-1].weights, device="cpu").epochs == 0
    assert accuracy(VOTES, fits[-1].posterior, TRUTH) > 0.9


def test_the_next_fit_owes_the_rest_of_the_epochs_even_of_pretraining():
    cut = fit("laa-o", VOTES, device="cpu", budget=20)
    rest = fit("laa-o", VOTES, weights=cut.weights, device="cpu")
    assert 0 < cut.epochs < 50
    assert (rest.warm, cut.epochs + rest.epochs) == (True, 200)
    assert accuracy(VOTES, rest.posterior, TRUTH) > 0.88
