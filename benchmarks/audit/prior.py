"""Chooses the lesson's prior by the log loss of the tasks that were not audited."""

import pickle
from collections.abc import Mapping
from itertools import product
from unittest.mock import patch

import numpy as np

from benchmarks.audit.audits import Setting
from benchmarks.crowds.dataset import Dataset
from benchmarks.crowds.public import family_of
from streamagg.engine.tables import Array
from streamagg.models import lesson
from streamagg.models.lesson import CrowdView, Prior
from streamagg.offline.batch import revise_once, run_online

_CHOICES = [Prior(*values) for values in product((0.3, 0.6, 1.2), (1, 2, 4), (0.5, 1, 2), [0.5])]
_AUDIT_SIZES = (25, 100, 100) * 3  # a live audit is small before it is large
_EVERY_FAMILY = "no family"


def losses(data: Dataset, setting: Setting) -> Array:
    """One for each choice."""
    view, truth = _revised(data, setting)
    rng = np.random.default_rng(0)
    splits = [np.split(rng.permutation(len(truth)), [size]) for size in _AUDIT_SIZES]
    totals = np.zeros(len(_CHOICES))
    for (number, prior), (audited, others) in product(enumerate(_CHOICES), splits):
        with patch.object(lesson, "PRIOR", prior):
            learned = lesson.Learner(view.take(audited), truth[audited]).lesson()
        posteriors = lesson.corrected(view.take(others), learned)
        totals[number] -= np.log(posteriors[np.arange(len(others)), truth[others]]).mean()
    return totals / len(splits)


def by_family(by_dataset: Mapping[str, Array]) -> dict[str, Prior]:
    """The best choice without each family."""
    chosen = {}
    for family in [*sorted({family_of(name) for name in by_dataset}), _EVERY_FAMILY]:
        others = [loss for name, loss in by_dataset.items() if family_of(name) != family]
        chosen[family] = _CHOICES[np.mean(others, axis=0).argmin()]
    return chosen


def show(chosen: Mapping[str, Prior]) -> None:
    for family, prior in chosen.items():
        print(f"# leaving out {family}: {prior}")
    print()


def _revised(data: Dataset, setting: Setting) -> tuple[CrowdView, Array]:
    """The tasks that have a truth, after a revision. Delete the file when a model changes."""
    path = setting.build / "revised" / data.name
    if not path.exists():
        engine = run_online(data.name, data.shuffled(0))
        revise_once(engine, "auto", seed=0)
        tasks = engine.graph.tasks.find_all(list(data.truth))
        truth = np.array([engine.classes.find(label) for label in data.truth.values()])
        known = (tasks >= 0) & (truth >= 0) & (engine.estimator.estimates["votes"][tasks] > 0)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps((engine.estimator.crowd_view(tasks[known]), truth[known])))
    revised: tuple[CrowdView, Array] = pickle.loads(path.read_bytes())
    return revised
