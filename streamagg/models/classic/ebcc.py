"""EBCC: Li, Rubinstein and Cohn, "Exploiting Worker Correlation for Label Aggregation in
Crowdsourcing" (ICML 2019).

Each class is a mixture of M subtypes, and a worker has a confusion row per subtype, which lets
workers err together. Inference is mean-field variational Bayes.
"""

import numpy as np

from streamagg.models.classic.majority import first_guess
from streamagg.models.classic.resumable import converge
from streamagg.models.compute.blocks import Block, total
from streamagg.models.compute.budget import UNLIMITED, Budget
from streamagg.models.compute.graph import Graph, require_room
from streamagg.models.compute.loops import Floats, Ints, digamma, softmax, sums
from streamagg.models.votes import Weights
from streamagg.models.warm import Axes, Memory, Parameters, Trained

SUBTYPES = 10  # M
SUBTYPE_PRIOR = 0.1  # a_pi
RIGHT_PRIOR, WRONG_PRIOR = 4.0, 1.0  # a_v, b_v
SPLITS = 4099
MAX_ROUNDS = 199  # after the first
TOLERANCE = 1e-4
MAX_CELLS = 20_000_000
_AXES: Axes = {"counts": ("pairs", "classes"), "sizes": ("classes",)}


def ebcc(
    graph: Graph, gold: Ints, budget: Budget = UNLIMITED, weights: Weights | None = None
) -> Trained:
    """The posterior, from the vote shares split unevenly into subtypes."""
    T, K, M = graph.T, graph.K, SUBTYPES
    pair_worker, pair_label, _ = graph.pairs
    P = len(pair_worker)
    require_room(P * K * M, "worker-label pairs x classes x subtypes", MAX_CELLS)
    require_room(T * K * M, "tasks x classes x subtypes", max(MAX_CELLS, 10 * graph.E))
    subtype_class = np.repeat(np.arange(K), M)  # [K * M]
    beta = np.where(pair_label[:, None] == subtype_class, RIGHT_PRIOR, WRONG_PRIOR)  # [P, K * M]
    voted = (graph.degree > 0).astype(np.float64)
    guess = first_guess(graph, gold)
    alpha = np.einsum("t,tk->k", voted, guess) + 1
    pool = np.random.default_rng(0).dirichlet(np.ones(M), SPLITS)

    def count(b: Block, rho: Floats) -> tuple[Floats, Floats]:
        return sums(b.pair, b.task, rho, P), np.einsum("t,tc->c", voted[b.rows], rho)

    def split(b: Block) -> tuple[Floats, Floats]:
        """Random, but drawn by the task's name: retraining then starts from the same place."""
        shares = pool[(graph.task_hashes[b.rows, None] + np.arange(K)) % SPLITS]
        return count(b, (guess[b.rows, :, None] * shares).reshape(b.T, K * M))

    def named(counts: Floats, sizes: Floats) -> Parameters:
        return {"counts": counts.reshape(P, K, M), "sizes": sizes.reshape(K, M)}

    def advance(parameters: Parameters) -> tuple[Floats, Parameters]:
        counts, sizes = parameters["counts"].reshape(P, K * M), parameters["sizes"]
        eta = sizes + SUBTYPE_PRIOR / M
        log_prior = digamma(eta) + (digamma(alpha + sizes.sum(1)) - digamma(eta.sum(1)))[:, None]
        rows = sums(pair_worker, np.arange(P), counts, graph.W)
        log_rate = digamma(counts + beta)
        log_rate -= digamma(rows + RIGHT_PRIOR + (K - 1) * WRONG_PRIOR)[pair_worker]
        belief = np.empty((T, K))

        def infer(b: Block) -> tuple[Floats, Floats]:
            logits = sums(b.task, b.pair, log_rate, b.T)
            logits += log_prior.ravel()
            known = np.flatnonzero(gold[b.rows] >= 0)
            logits[known] += np.where(gold[b.rows][known, None] == subtype_class, 0.0, -np.inf)
            rho = softmax(logits)
            belief[b.rows] = np.einsum("tkm->tk", rho.reshape(b.T, K, M))
            return count(b, rho)

        return belief, named(*total(graph.blocks, infer))

    memory = Memory("ebcc-1", graph, gold, _AXES, MAX_ROUNDS)
    first = named(*total(graph.blocks, split))
    return converge(graph, gold, memory, first, advance, weights, budget, TOLERANCE)
