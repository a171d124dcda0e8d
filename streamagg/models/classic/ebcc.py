"""EBCC: Li, Rubinstein and Cohn, "Exploiting Worker Correlation for Label Aggregation in
Crowdsourcing" (ICML 2019).

Each class is a mixture of M subtypes, and a worker has a confusion row per subtype, which lets
workers err together. Inference is mean-field variational Bayes.
"""

import numpy as np
from scipy.special import digamma

from streamagg.models.classic.majority import first_guess
from streamagg.models.graph import (
    Floats,
    Graph,
    Ints,
    incidence,
    normalise,
    require_room,
    softmax,
)

SUBTYPES = 10  # M
SUBTYPE_PRIOR = 0.1  # a_pi
RIGHT_PRIOR, WRONG_PRIOR = 4.0, 1.0  # a_v, b_v
SPLITS = 4099
MAX_ROUNDS = 200
TOLERANCE = 1e-4


def ebcc(graph: Graph, gold: Ints) -> Floats:
    """[T, K] posterior from the vote shares, split unevenly into subtypes."""
    T, K, M = graph.T, graph.K, SUBTYPES
    pair_worker, pair_label, pair = graph.pairs
    P = len(pair_worker)
    require_room(
        max(T, P) * K * M, "tasks or worker-label pairs x classes x subtypes", limit=20_000_000
    )
    said = incidence(graph.task, pair, (T, P))
    by_worker = incidence(pair_worker, np.arange(P), (graph.W, P))
    subtype_class = np.repeat(np.arange(K), M)  # [K * M]
    beta = np.where(pair_label[:, None] == subtype_class, RIGHT_PRIOR, WRONG_PRIOR)  # [P, K * M]
    known = np.flatnonzero(gold >= 0)
    barred = np.where(gold[known, None] == subtype_class, 0.0, -np.inf)
    voted = (graph.degree > 0).astype(np.float64)

    belief = first_guess(graph, gold)
    alpha = voted @ belief + 1
    # A task's split is random, but drawn by its name: retraining then starts from the same place.
    pool = np.random.default_rng(0).dirichlet(np.ones(M), SPLITS)
    split = pool[(graph.task_hashes[:, None] + np.arange(K)) % SPLITS]  # [T, K, M]
    rho = (belief[:, :, None] * split).reshape(T, K * M)
    for _ in range(MAX_ROUNDS):
        sizes = (voted @ rho).reshape(K, M)
        eta = sizes + SUBTYPE_PRIOR / M
        log_prior = digamma(eta) + (digamma(alpha + sizes.sum(1)) - digamma(eta.sum(1)))[:, None]
        counts = said.T @ rho  # [P, K * M]
        rows = by_worker @ counts + RIGHT_PRIOR + (K - 1) * WRONG_PRIOR
        logits = said @ (digamma(counts + beta) - digamma(rows)[pair_worker]) + log_prior.ravel()
        logits[known] += barred
        rho = softmax(logits)
        previous, belief = belief, (rho.reshape(T * K, M) @ np.ones(M)).reshape(T, K)
        if np.abs(belief - previous).sum() < TOLERANCE * T:
            break
    return normalise(belief)
