"""The committee. No model wins everywhere, and a loss does not show failure, so average several.

    p(k | task) = sum over members m of share[m] * p_m(k | task)

A share begins as the member's weight in the registry. `_prior_shares` adjusts it to the crowd, and
gold.py to the member's record on gold. calibration.py then adjusts the average.
"""

import numpy as np

from streamagg.models import registry
from streamagg.models.classic.anchor import collapse
from streamagg.models.classic.majority import majority
from streamagg.models.committee.calibration import calibrate, checked_votes, shrink_to_majority
from streamagg.models.committee.gold import importance, reweigh
from streamagg.models.committee.members import fit_members, with_prefix
from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats
from streamagg.models.model import Problem, Trained
from streamagg.models.votes import Fit, Weights

NEURAL_FULL = 1000  # checked votes, from which a network has its full weight
MIN_DEPTH = 0.05
MIN_MATURITY = 0.01


def fit(problem: Problem, device: str | None) -> Fit:
    """Fit the members, weigh them, average them and calibrate the result. Blocks meanwhile."""
    results = fit_members(problem, device)
    posterior, shares = pool(problem, results.trained)
    parameters: Weights = {}
    for name, trained in results.trained.items():
        parameters |= with_prefix(f"{name}/", trained.weights)
    neural = {member.name for member in registry.members() if member.neural}
    networks = [trained for name, trained in results.trained.items() if name in neural]
    laa = results.trained.get("laa-o")
    return Fit(
        posterior=posterior.astype(np.float32),
        weights=parameters,
        warm=any(network.warm for network in networks),
        epochs=max((network.epochs for network in networks), default=0),
        device=results.device,
        members=shares,
        left_out=results.left_out,
        ambiguity=laa.ambiguity if laa else None,
        credibility=laa.credibility if laa else None,
    )


def pool(problem: Problem, trained: dict[str, Trained]) -> tuple[Floats, dict[str, float]]:
    """The committee's [T, K] posterior, and each member's share of it."""
    graph = problem.graph
    if not trained:
        return majority(graph, problem.gold), {"mv": 1.0}
    posteriors = [member.posterior for member in trained.values()]
    shares = _prior_shares(graph, trained)
    average = _average(shares, posteriors)
    scored = (problem.gold >= 0) & (graph.degree > 0)
    if scored.any():
        truth = problem.gold[scored]
        held_out = np.stack([posterior[scored] for posterior in posteriors])
        shares = reweigh(shares, held_out, truth, importance(truth, average[graph.degree > 0]))
        average = _average(shares, posteriors)
    pooled = shrink_to_majority(problem, calibrate(graph, average))
    return pooled, dict(zip(trained, shares.tolist(), strict=True))


def _average(shares: Floats, posteriors: list[Floats]) -> Floats:
    total = np.zeros(posteriors[0].shape)
    for share, posterior in zip(shares, posteriors, strict=True):
        total += share * posterior
    return total


def _prior_shares(graph: Graph, trained: dict[str, Trained]) -> Floats:
    """[M] the trained members' shares before any gold."""
    weights = {}
    for member in registry.members():
        weight = member.weight
        if member.needs_depth:
            weight *= max(graph.depth, MIN_DEPTH)
        if member.neural:
            weight *= min(1.0, checked_votes(graph, graph.no_gold) / NEURAL_FULL)
        if member.name in trained:
            weight *= max(trained[member.name].maturity, MIN_MATURITY)
        weights[member.name] = weight
    if "ds" in trained and "one-coin" in trained:
        collapsed = collapse(graph, trained["one-coin"].posterior, trained["ds"].posterior)
        for member in registry.members():
            ceded = weights[member.name] * member.cedes_to_ds * collapsed
            weights[member.name] -= ceded
            weights["ds"] += ceded
    shares: Floats = np.array([weights[name] for name in trained])
    return shares / float(shares.sum())
