"""The one-coin model: Dawid and Skene's, with one accuracy per worker.

    pi[w, k, l] = accuracy[w]                        if l = k
                  (1 - accuracy[w]) * error[k, l]    otherwise

error[k, l] is the share of the whole crowd's mistakes on class k that name l. confusion.py has the
posterior and the accuracies.
"""

import numpy as np

from streamagg.models.classic.confusion import Counts, LogLikelihood, Round
from streamagg.models.classic.em import converge
from streamagg.models.compute.blocks import Block
from streamagg.models.compute.loops import Floats, normalise, sum_rows
from streamagg.models.model import Problem, Trained


def fit(problem: Problem) -> Trained:
    return Trained(converge(problem, Round(problem, _estimate, by_pair=False)))


def _estimate(counts: Counts) -> LogLikelihood:
    errors = counts.confusion.T.copy() + 1  # [K true, K said]
    np.fill_diagonal(errors, 0)
    log_error = np.log(normalise(errors) + np.eye(len(errors))).T.copy()  # 0 for a right answer

    def log_likelihood(block: Block) -> Floats:
        accuracy = counts.accuracy(block)
        log_odds = np.log(accuracy / (1 - accuracy))
        return block.tally(log_odds) + sum_rows(block.task, block.label, log_error, block.T)

    return log_likelihood
