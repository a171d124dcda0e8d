"""Carrying a network from one fit to the next, while the campaign changes under it."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from streamagg.models.graph import Graph, Ints
from streamagg.models.votes import Weights

Axes = dict[str, tuple[str | None, ...]]
"""For a parameter, which of its leading axes run over "workers", "tasks" or "classes"."""

WARM_SHARE = 0.25  # of a cold fit's epochs, at most
FULL_CHANGE = 0.1  # the share of changed votes that earns all of those epochs
COLD_CHANGE = 0.8  # past this, what was learned comes from too little of the data


@dataclass(frozen=True)
class Start:
    """How much training a network needs."""

    warm: bool
    epochs: int
    pace: float = 1.0  # scales the learning rate, so that a small change is a small step


class Memory:
    """Saves and restores parameters by the names of the workers, tasks and classes."""

    def __init__(self, kind: str, graph: Graph, gold: Ints) -> None:
        self._kind = _hashes([kind])
        self._names = {
            "tasks": _hashes(graph.tasks),
            "workers": _hashes(graph.workers),
            "classes": _hashes(graph.classes),
        }
        tasks, workers, classes = self._names.values()
        known = np.flatnonzero(gold >= 0)
        votes = _mix(_mix(tasks[graph.task], workers[graph.worker]), classes[graph.label])
        facts = np.concatenate([votes, _mix(tasks[known], classes[gold[known]])])
        self._facts = np.sort((facts >> np.uint64(32)).astype(np.uint32))

    def save(self, network: torch.nn.Module, axes: Axes) -> Weights:
        """The parameters, the names along their axes and a fingerprint of each vote."""
        weights: Weights = {"kind": self._kind, "facts": self._facts}
        for axis in {axis for named in axes.values() for axis in named if axis}:
            weights[axis] = self._names[axis]
        for name, value in network.named_parameters():
            weights[f"parameter.{name}"] = value.detach().cpu().numpy().copy()
        return weights

    def restore(
        self,
        network: torch.nn.Module,
        axes: Axes,
        weights: Weights | None,
        cold_epochs: int,
        forget: float = 0.0,
    ) -> Start:
        """Load what still applies. New names keep fresh values; bad weights change nothing.

        After a large change, parameters go the share `forget` of the way back to fresh values.
        """
        cold = Start(warm=False, epochs=cold_epochs)
        if not weights or not np.array_equal(weights.get("kind", ()), self._kind):
            return cold
        try:
            change = self._change(weights["facts"])
            values = {
                name: self._carry(weights, name, axes.get(name, ()), fresh)
                for name, fresh in network.named_parameters()
            }
        except (KeyError, ValueError, IndexError, TypeError):
            return cold
        if change > COLD_CHANGE:
            return cold
        if not np.isin(self._names["classes"], weights.get("classes", ())).all():
            change = FULL_CHANGE  # a new class is learned from nothing, however few its votes
        effort = math.sqrt(min(1.0, change / FULL_CHANGE))
        pace = effort**1.5
        for name, fresh in network.named_parameters():
            fresh.detach().copy_(values[name].lerp(fresh.detach(), forget * pace))
        return Start(warm=True, epochs=math.ceil(int(cold_epochs * WARM_SHARE) * effort), pace=pace)

    def _change(self, facts: NDArray[np.uint32]) -> float:
        """The share of votes that came, went or were edited."""
        old, old_counts = np.unique(facts, return_counts=True)
        new, new_counts = np.unique(self._facts, return_counts=True)
        _, here, there = np.intersect1d(new, old, assume_unique=True, return_indices=True)
        kept = int(np.minimum(new_counts[here], old_counts[there]).sum())
        return 1 - kept / max(len(facts), len(self._facts))

    def _carry(
        self, weights: Weights, name: str, axes: tuple[str | None, ...], fresh: torch.Tensor
    ) -> torch.Tensor:
        old, value = weights[f"parameter.{name}"], fresh.detach().cpu().numpy().copy()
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
        return torch.from_numpy(value)


def _hashes(names: list[str]) -> NDArray[np.uint64]:
    digests = (
        hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
        for name in names
    )
    return np.frombuffer(b"".join(digests), "<u8").copy()


def _mix(a: NDArray[np.uint64], b: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Combine two hashes, in an order-dependent way."""
    odd = np.uint64(0x9E3779B97F4A7C15)
    return (((a * odd) >> np.uint64(7)) ^ b) * odd
