"""The committee. No model wins everywhere, and a loss does not show failure, so pool several.

    log p(k | task) = sum over members m of share[m] * log(tempered p_m(k | task) + floor)

weighing.py gives the shares from the signs of the crowd, and gold.py adjusts them to each member's
record on gold. Members are tempered as the online estimate is, which keeps both on one scale.
The floor keeps a member that is sure and wrong from having a veto. It is taken off again at the
end, or it would cap the confidence.
"""

from dataclasses import replace

import numpy as np

from streamagg.models import fitted, registry, scale
from streamagg.models.classic.majority import majority
from streamagg.models.committee.fallback import shrink_to_majority
from streamagg.models.committee.gold import importance, reweigh
from streamagg.models.committee.members import fit_members, with_prefix
from streamagg.models.committee.weighing import caution_of, shares_of, signs_of
from streamagg.models.compute.loops import Floats, Ints, normalise
from streamagg.models.model import Problem, Trained
from streamagg.models.votes import Fit, Weights

FLOOR = 0.01  # spread over the classes
MIN_MATURITY = 0.01
_AUDIT_FOLDS = 10
_TINY = 1e-12  # a probability of 0 would say that the revision did not know the class


def fit(problem: Problem, device: str | None, audited: Ints) -> Fit:
    """Fit the members, weigh them, and pool them. Blocks meanwhile."""
    results = fit_members(problem, device)
    posterior, shares = pool(problem, results.trained, audited)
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


def pool(
    problem: Problem, trained: dict[str, Trained], audited: Ints
) -> tuple[Floats, dict[str, float]]:
    """The committee's [T, K] posterior, and each member's share of it.

    The `audited` tasks get what they would without their gold, since they measure the others.
    """
    graph = problem.graph
    pinned = problem.gold.copy()
    pinned[audited] = -1
    if not trained:
        return majority(graph, pinned), {"mv": 1.0}
    constants = fitted.CONSTANTS
    by_name = {member.name: member for member in registry.members()}
    members = [by_name[name] for name in trained]
    shares = shares_of(members, signs_of(problem, trained), constants.gate, caution_of(problem))
    shares *= [max(member.maturity, MIN_MATURITY) for member in trained.values()]
    shares /= shares.sum()
    posteriors = [member.posterior for member in trained.values()]
    temperatures = scale.temperature(constants.scale, graph.degree)
    pooled = _pooled(shares, posteriors, temperatures)
    scored = np.flatnonzero((problem.gold >= 0) & (graph.degree > 0))
    if len(scored):
        truth = problem.gold[scored]
        held_out = np.stack([posterior[scored] for posterior in posteriors])
        picked = pinned[scored] >= 0
        weight = np.ones(len(scored))  # an audit mirrors the campaign already
        if picked.any():
            weight[picked] = importance(truth[picked], pooled[graph.degree > 0])
        before_gold = shares
        shares = reweigh(before_gold, held_out, truth, weight)
        pooled = _pooled(shares, posteriors, temperatures)
        for fold in range(min(_AUDIT_FOLDS, len(audited))):
            tasks = audited[fold::_AUDIT_FOLDS]
            others = np.where(np.isin(scored, tasks), 0, weight)
            without_fold = reweigh(before_gold, held_out, truth, others)
            rows = [posterior[tasks] for posterior in posteriors]
            pooled[tasks] = _pooled(without_fold, rows, temperatures[tasks])
    posterior = shrink_to_majority(replace(problem, gold=pinned), pooled)
    return posterior, dict(zip(trained, shares.tolist(), strict=True))


def opinion(posterior: Floats, temperatures: Floats) -> Floats:
    """[T, K] the logarithms that a member adds to the pool."""
    floored: Floats = scale.tempered(posterior, temperatures) + FLOOR / posterior.shape[1]
    return np.log(floored)


def _pooled(shares: Floats, posteriors: list[Floats], temperatures: Floats) -> Floats:
    tasks, classes = posteriors[0].shape
    total = np.zeros((tasks, classes))
    for share, posterior in zip(shares, posteriors, strict=True):
        total += share * opinion(posterior, temperatures)
    return normalise(np.maximum(np.exp(total) - FLOOR / classes, _TINY))
