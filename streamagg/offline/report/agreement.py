"""How far the workers agree, by Krippendorff's alpha for nominal data.

    alpha = (observed - by_chance) / (1 - by_chance)

Each term is the chance that two votes are the same: two on one task, or two from anywhere. Only
tasks with two votes or more take part, and each weighs by its votes.
"""

from typing import NamedTuple

from scipy.sparse import csr_array


class Agreement(NamedTuple):
    alpha: float | None  # None if all the votes are of one class, which leaves 0 / 0
    observed: float
    by_chance: float
    tasks: int
    unanimous: int


def agreement(tallies: csr_array) -> Agreement | None:
    """From [tasks, classes] of votes. None if no task has two."""
    paired = tallies[tallies.sum(axis=1) > 1]
    sizes = paired.sum(axis=1)
    if not len(sizes):
        return None
    same_pairs = paired.power(2).sum(axis=1) - sizes
    by_class = paired.sum(axis=0)
    total = int(sizes.sum())
    observed = float((same_pairs / (sizes - 1)).sum() / total)
    by_chance = int(by_class @ (by_class - 1)) / (total * (total - 1))
    alpha = (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None
    unanimous = int((same_pairs == sizes * (sizes - 1)).sum())
    return Agreement(alpha, observed, by_chance, len(sizes), unanimous)
