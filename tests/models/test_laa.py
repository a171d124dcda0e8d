import numpy as np
import pytest
import torch
from torch.nn.functional import one_hot, softplus

from streamagg.models.compute.budget import Budget
from streamagg.models.methods import fit
from streamagg.models.neural import laa
from streamagg.models.neural.batches import Batch
from streamagg.models.neural.laa_network import Input, Network
from tests.models.crowds import (
    accuracy,
    coin,
    mixed_crowd,
    problem_of,
    rows_of,
    simulate,
    votes_of,
    with_gold,
)

VOTES, TRUTH = mixed_crowd()
PROBLEM = problem_of(VOTES)
GRAPH = PROBLEM.graph


def train(settings, votes=VOTES):
    return laa.train(problem_of(votes), settings)


@pytest.mark.parametrize("aspects", [0, 1, 3])
def test_sums_over_edges_equal_the_papers_dense_equations(aspects):
    torch.manual_seed(0)
    net = Network(GRAPH.W, GRAPH.K, aspects).requires_grad_(False)
    for parameter in net.parameters():
        parameter.normal_()
    (edges,) = Input.each(PROBLEM, [Batch.of(GRAPH, np.arange(GRAPH.T))])
    v = torch.zeros(GRAPH.T, GRAPH.W, GRAPH.K)
    v[edges.task, edges.worker] = one_hot(edges.label).float()

    z = softplus(torch.einsum("twl,iwl->it", v, net.aspect) + net.aspect_bias)  # eq. 14
    z = z if aspects else torch.ones_like(z)
    q = torch.einsum("it,twl,ikwl->tk", z, v, net.classifier) + net.classifier_bias  # eq. 12
    p = torch.einsum("it,ilkw->tkwl", z, net.reconstructor) + net.reconstructor_bias.T  # eq. 13
    likelihood = torch.einsum("twl,tkwl->kt", v, p.log_softmax(3))  # eq. 4

    log_q, found = net.classify(edges)
    torch.testing.assert_close(log_q.T, q.log_softmax(1), atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(net.reconstruct(edges, found), likelihood, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("aspects", [0, 1, 3])
def test_a_vote_is_expected_by_the_classifier_that_lacks_it(aspects):
    torch.manual_seed(0)
    net = Network(GRAPH.W, GRAPH.K, aspects).requires_grad_(False)
    for parameter in net.parameters():
        parameter.normal_(std=0.5)
    whole = Batch.of(GRAPH, np.arange(3))
    others = Batch(whole.tasks, whole.task[1:], whole.worker[1:], whole.label[1:])
    with_it, without_it = Input.each(PROBLEM, [whole, others])
    log_q, _ = net.classify(without_it)
    expected = log_q[whole.label[0], whole.task[0]].exp()
    torch.testing.assert_close(net.expect_each_vote(with_it)[0], expected)


def test_credibility_ranks_experts_over_ordinary_workers_over_spammers():
    model = train(laa.VARIANTS["laa-b"])
    experts, ordinary, spammers = model.credibility.reshape(5, 3).T
    assert experts.min() > ordinary.max()
    assert ordinary.min() > spammers.max()
    assert model.ambiguity is None


def test_credibility_is_zero_at_chance_and_does_not_follow_volume():
    always_first = [[1, 0], [1, 0]]
    crowd = [*[coin(0.9, 2)] * 6, coin(0.1, 2), always_first]
    votes, truth = simulate(crowd, 400, 6, prior=[0.7, 0.3])
    rare = [(f"t{task}", "rare", f"c{truth[task]}") for task in range(20)]
    votes = votes_of([*rows_of(votes), *rare, ("apart", "alone", "c0")])
    found = dict(zip(votes.workers, fit("laa-o", votes).credibility, strict=True))
    assert found["rare"] > found["w0"] > 0.6
    assert found["w6"] < -0.5
    assert abs(found["w7"]) < 0.15
    assert np.isnan(found["alone"])


def test_ambiguity_is_higher_on_wrong_labels_and_on_single_votes():
    votes = votes_of([*rows_of(VOTES), ("single", "w1", "c0")], VOTES.classes)
    result = fit("laa-o", votes)
    *ambiguity, single = result.ambiguity
    truth = [TRUTH[int(task[1:])] for task in votes.tasks[:-1]]
    wrong = result.posterior[:-1].argmax(axis=1) != truth
    ambiguity = np.array(ambiguity)
    assert 0 < ambiguity.min() < ambiguity.max() <= 1
    assert ambiguity[wrong].mean() > ambiguity[~wrong].mean() + 0.15
    assert single > np.median(ambiguity)


def test_a_network_that_had_no_time_to_learn_gives_no_readings():
    model = laa.train(problem_of(VOTES, budget=Budget(0)), laa.Settings())
    assert (model.ambiguity, model.credibility) == (None, None)


def test_tasks_of_classes_that_workers_mix_up_are_more_ambiguous():
    confusion = [[0.98, 0.01, 0.01], [0.01, 0.6, 0.39], [0.01, 0.39, 0.6]]
    votes, truth = simulate([confusion] * 10, 300, 6)
    ambiguity = train(laa.VARIANTS["laa-o"], votes).ambiguity
    assert np.quantile(ambiguity[truth == 0], 0.8) < np.quantile(ambiguity[truth > 0], 0.2)


def test_any_number_of_aspects():
    model = train(laa.Settings(aspects=4, aspect_decay=0.5))
    assert (model.ambiguity.shape, model.credibility.shape) == ((GRAPH.T,), (GRAPH.W,))
    assert accuracy(VOTES, model.posterior, TRUTH) > 0.88


def test_gold_teaches_the_classifier():
    votes, truth = simulate([coin(0.9, 2)] * 4 + [coin(0.15, 2)] * 6, 300, 5)
    votes = with_gold(votes, truth, 150)
    assert accuracy(votes, train(laa.Settings(), votes).posterior, truth) > 0.85


def test_a_graph_over_the_cap_trains_in_batches(monkeypatch):
    monkeypatch.setattr(laa, "BATCH_CELLS", 1)
    assert len(next(laa.inputs(PROBLEM, GRAPH.degree > 0, 1)).task) == 500
    assert accuracy(VOTES, train(laa.Settings()).posterior, TRUTH) > 0.88


def test_the_search_rejects_settings_that_cannot_reconstruct_and_stops_early():
    candidates = [
        laa.Settings(learning_rate=1e-5),
        laa.Settings(learning_rate=0.05, epochs=1000),
        laa.Settings(sparsity=10),
    ]
    best = laa.search(PROBLEM, candidates)
    assert best.learning_rate == 0.05
    assert 0 < best.epochs < 1000


def test_the_grid_spans_the_papers_ranges_and_keeps_the_variant():
    grid = laa.grid(laa.VARIANTS["laa-l"])
    assert {settings.aspects for settings in grid} == {2}
    values = np.array([(s.learning_rate, s.kl, s.sparsity) for s in grid])
    assert [values.min(0).tolist(), values.max(0).tolist()] == [[1e-3, 1e-4, 1e-4], [0.1] * 3]
