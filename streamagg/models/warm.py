"""Carrying a model from one fit to the next, while the campaign changes under it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamagg.models.compute.graph import Graph
from streamagg.models.compute.loops import Floats, Ints
from streamagg.models.fingerprint import change, hashes, mix
from streamagg.models.votes import Weights

Parameters = dict[str, NDArray[Any]]
Axes = dict[str, tuple[str | None, ...]]
"""For a parameter, which of its leading axes run over "workers", "tasks", "classes" or "pairs"."""

WARM_SHARE = 0.125  # of a cold fit's epochs
FULL_CHANGE = 0.1  # the share of changed votes that earns all of those epochs
LARGE_CHANGE = 0.35  # past this they grow with the change, to twice as many
COLD_CHANGE = 0.8  # past this, what was learned comes from too little of the data


@dataclass(frozen=True)
class Start:
    """How much training a model needs."""

    warm: bool
    epochs: int
    pace: float = 1.0  # scales the learning rate, so that a small change is a small step
    forgot: float = 0.0  # the share of the way that the parameters went back to fresh values


@dataclass(frozen=True)
class Trained:
    posterior: Floats  # [T, K]
    weights: Weights
    warm: bool = False
    epochs: int = 0
    maturity: float = 1.0  # see Memory.maturity


class Memory:
    """Restores a model's parameters, and saves them, by the names along their axes."""

    def __init__(self, kind: str, graph: Graph, gold: Ints, axes: Axes, cold_epochs: int) -> None:
        self._kind, self._axes, self._cold_epochs = hashes([kind]), axes, cold_epochs
        known, (pair_worker, pair_label, _) = graph.fingerprint, graph.pairs
        self._facts = known.facts(gold)
        self._names = {
            "tasks": known.tasks,
            "workers": known.workers,
            "classes": known.classes,
            "pairs": mix(known.workers[pair_worker], known.classes[pair_label]),
        }
        self.start = Start(warm=False, epochs=cold_epochs)

    def restore(self, fresh: Parameters, weights: Weights | None, forget: float = 0.0) -> Start:
        """Load what still applies, in place. New names stay fresh; bad weights change nothing.

        After a large change, parameters go the share `forget` of the way back to fresh values.
        """
        if not weights or not np.array_equal(weights.get("kind", ()), self._kind):
            return self.start
        try:
            changed = change(weights["facts"], self._facts)
            values = {name: self._carry(weights, name, value) for name, value in fresh.items()}
            owed, owed_pace = map(float, weights.get("unfinished", (0, 0)))
        except (KeyError, ValueError, IndexError, TypeError):
            return self.start
        if changed > COLD_CHANGE or not (0 <= owed <= self._cold_epochs and 0 <= owed_pace <= 1):
            return self.start
        if not np.isin(self._names["classes"], weights.get("classes", ())).all():
            changed = COLD_CHANGE  # a new class is learned from nothing, however few its votes
        effort = math.sqrt(min(1.0, changed / FULL_CHANGE))
        share = WARM_SHARE * min(2.0, max(1.0, changed / LARGE_CHANGE))
        epochs, pace = math.ceil(int(self._cold_epochs * share) * effort), effort**1.5
        back = 0.0 if owed else forget * pace  # or fits that are cut short would get nowhere
        for name, value in fresh.items():
            value[...] = values[name] + back * (value - values[name])
        self.start = Start(True, max(epochs, int(owed)), max(pace, owed_pace), back)
        return self.start

    def maturity(self, done: int) -> float:
        """From 0 for a model that has had no training, to 1 for one that is owed none."""
        return 1 - (self.start.epochs - done) / max(self._cold_epochs, 1)

    def save(self, parameters: Parameters, done: int) -> Weights:
        """The parameters, the names along their axes, the votes, and any epochs still owed."""
        weights: Weights = {"kind": self._kind, "facts": self._facts}
        if done < self.start.epochs:
            weights["unfinished"] = np.array([self.start.epochs - done, self.start.pace])
        for axis in {axis for named in self._axes.values() for axis in named if axis}:
            weights[axis] = self._names[axis]
        for name, value in parameters.items():
            weights[f"parameter.{name}"] = value.astype(np.float32, order="C")
        return weights

    def _carry(self, weights: Weights, name: str, fresh: NDArray[Any]) -> NDArray[Any]:
        old, value, axes = weights[f"parameter.{name}"], fresh.copy(), self._axes.get(name, ())
        named = axes + (None,) * (value.ndim - len(axes))
        shape = [len(weights[a]) if a else n for a, n in zip(named, value.shape, strict=True)]
        if list(old.shape) != shape or not np.isfinite(old).all():
            raise ValueError(name)
        here, there = [], []
        for axis, size in zip(named, value.shape, strict=True):
            new_index = old_index = np.arange(size)
            if axis:
                _, new_index, old_index = np.intersect1d(
                    self._names[axis], weights[axis], return_indices=True
                )
            here.append(new_index)
            there.append(old_index)
        value[np.ix_(*here)] = old[np.ix_(*there)]
        return value
