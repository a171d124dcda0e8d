"""The committee. No model wins everywhere, and a loss does not show failure, so average several."""

import numpy as np

from streamagg.models.classic.anchor import confusion_share
from streamagg.models.classic.majority import majority
from streamagg.models.committee.calibration import calibrate, checks, ground
from streamagg.models.committee.gold import importance, reweigh
from streamagg.models.committee.members import NEURAL, Members
from streamagg.models.compute.budget import Budget
from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints
from streamagg.models.votes import Fit, Weights

VOTES = {
    "athena": 4,
    "one-coin": 1.55,
    "laa-o": 1,
    "ebcc": 1,
    "decoy": 1,
    "ds": 0.5,
    "shared-confusion": 0.5,
}
# These rate a worker by one number (ATHENA does to seat its panel), so they fail where one-coin
# does. They then yield this much of their votes to Dawid-Skene; gold can still give some back.
YIELDED = {"one-coin": 0.97, "decoy": 0.97, "shared-confusion": 0.97, "athena": 0.5}
NEURAL_FROM, NEURAL_FULL = 30, 1000  # checked votes, between which the networks phase in


def fit(
    graph: Graph,
    gold: Ints,
    *,
    seed: int,
    weights: Weights | None,
    device: str | None,
    budget: Budget,
) -> Fit:
    """Fit the members, weigh them by any gold, average them and calibrate the result."""
    members = Members(graph, weights or {}, budget)
    if checks(graph, graph.no_gold) <= NEURAL_FROM:
        members.left_out |= dict.fromkeys(NEURAL, "too few tasks have a second answer")
    members.fit(gold, seed, device)
    posterior, shares = combine(members, gold)
    networks = [members.fits[name] for name in NEURAL if name in members.fits]
    return Fit(
        posterior=posterior.astype(np.float32),
        weights=members.weights,
        warm=any(network.warm for network in networks),
        epochs=max((network.epochs for network in networks), default=0),
        device=members.device,
        members=shares,
        left_out=members.left_out,
    )


def combine(members: Members, gold: Ints) -> tuple[Floats, dict[str, float]]:
    """The [T, K] verdict, and each member's share of it."""
    graph, posteriors = members.graph, members.posteriors
    if not posteriors:
        return majority(graph, gold), {"mv": 1.0}

    def average(shares: Floats) -> Floats:
        total = np.zeros((graph.T, graph.K))
        for share, posterior in zip(shares, posteriors.values(), strict=True):
            total += share * posterior
        return total

    shares = _prior_shares(members)
    posterior = average(shares)
    known = (gold >= 0) & (graph.degree > 0)
    if known.any():
        weight = importance(gold[known], posterior[graph.degree > 0])
        held_out = np.stack([member[known] for member in posteriors.values()])
        shares = reweigh(shares, held_out, gold[known], weight)
        posterior = average(shares)
    posterior = ground(graph, calibrate(graph, posterior), gold)
    return posterior, dict(zip(posteriors, shares.tolist(), strict=True))


def _prior_shares(members: Members) -> Floats:
    """[M] the shares before any gold."""
    graph, posteriors = members.graph, members.posteriors
    votes = dict(VOTES)
    for name in ("athena", "decoy", "shared-confusion"):
        votes[name] *= max(graph.depth, 0.05)
    for name in NEURAL:
        votes[name] *= min(1.0, checks(graph, graph.no_gold) / NEURAL_FULL)
    for name, member in members.fits.items():
        votes[name] *= max(member.maturity, 0.01)
    if "ds" in posteriors and "one-coin" in posteriors:
        collapsed = confusion_share(graph, posteriors["one-coin"], posteriors["ds"])
        for name, part in YIELDED.items():
            yielded = votes[name] * part * collapsed
            votes[name] -= yielded
            votes["ds"] += yielded
    shares: Floats = np.array([votes[name] for name in posteriors])
    return shares / float(shares.sum())
