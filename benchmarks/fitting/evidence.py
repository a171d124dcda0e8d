"""What the models say of each training crowd. A fit reads nothing else."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.crowds import public, simulator
from benchmarks.crowds.dataset import SCORED_ANSWERS, Dataset
from benchmarks.fitting.parallel import each
from streamagg.engine.online.estimator import Reliability
from streamagg.engine.revising import votes_of
from streamagg.engine.tables import Array
from streamagg.models import registry
from streamagg.models.committee.members import fit_members
from streamagg.models.committee.weighing import Signs, signs_of
from streamagg.models.methods import surveyed
from streamagg.models.traits import Traits
from streamagg.offline.batch import run_online

SIMULATIONS = 120
_FIRST_SEED = 1000  # the benchmarks score simulations with lower seeds
_MOST_TASKS = 2000


class Evidence(NamedTuple):
    """N is a sample of the crowd's tasks that have a vote and a truth."""

    name: str
    family: str
    whole: bool  # a public dataset with all of its answers
    traits: Traits
    signs: Signs
    truth: Array  # [N]
    votes: Array  # [N]
    posteriors: Array  # [M, N, K] in the order of `registry.members()`
    rated: Reliability  # of the workers with enough scored answers
    real_accuracy: Array  # of those


def gather(data: Path, cache: Path) -> list[Evidence]:
    """Takes some minutes, unless `cache` has it all. Empty the cache when a model changes."""
    cache.mkdir(parents=True, exist_ok=True)
    makers = _training_crowds(data)
    return each("members", _cached, [cache / name for name in makers], list(makers.values()))


def _training_crowds(data: Path) -> dict[str, Callable[[], Dataset]]:
    makers: dict[str, Callable[[], Dataset]] = {}
    for name in public.TWENTY:
        for copy in ("whole", "3", "5", "young"):
            makers[f"{name}-{copy}"] = partial(_public, data, name, copy)
    for seed in range(_FIRST_SEED, _FIRST_SEED + SIMULATIONS):
        makers[f"simulated-{seed}"] = partial(_simulated, seed)
    return makers


def _public(data: Path, name: str, copy: str) -> Dataset:
    dataset = public.load(data, name)
    if copy == "whole":
        return dataset
    return dataset.young(1.5) if copy == "young" else dataset.thinned(int(copy))


def _simulated(seed: int) -> Dataset:
    return simulator.simulated(seed).dataset()


def _cached(path: Path, make: Callable[[], Dataset]) -> Evidence:
    if not path.exists():
        path.write_bytes(pickle.dumps(evidence_of(make())._replace(name=path.name)))
    evidence: Evidence = pickle.loads(path.read_bytes())
    return evidence


def evidence_of(dataset: Dataset) -> Evidence:
    engine = run_online(dataset.name, dataset.answers)
    votes = votes_of(engine)
    problem = surveyed(votes)
    trained = fit_members(problem, "cpu").trained
    numbers = {name: number for number, name in enumerate(votes.classes)}
    truth = np.array([numbers.get(dataset.truth.get(task, ""), -1) for task in votes.tasks])
    scored = np.flatnonzero((truth >= 0) & (problem.graph.degree > 0))
    scored = np.random.default_rng(0).permutation(scored)[:_MOST_TASKS]
    # A member that could not be fitted has no say in the product, and the online model's here.
    members = [trained.get(member.name, trained["ds"]) for member in registry.members()]
    real = dataset.real_accuracy(SCORED_ANSWERS)
    return Evidence(
        name=dataset.name,
        family=dataset.family,
        whole=dataset.name in public.TWENTY,
        traits=problem.traits,
        signs=signs_of(problem, trained),
        truth=truth[scored],
        votes=problem.graph.degree[scored],
        posteriors=np.stack([member.posterior[scored] for member in members]),
        rated=engine.estimator.reliability(engine.graph.workers.find_all(list(real))),
        real_accuracy=np.array(list(real.values())),
    )
