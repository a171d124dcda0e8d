"""What can be shown of the GPU path without one.

A tensor on torch's meta device has a shape and no values. So anything that would wait for a GPU
(`item`, `nonzero`, a boolean mask, a copy to the host) raises there, as does mixing devices.
"""

from collections import Counter

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from streamagg.models.neural import athena, batches, laa
from tests.models.crowds import mixed_crowd, problem_of

PROBLEM = problem_of(mixed_crowd()[0], device="meta")
EPOCHS = 3


class Watch(TorchDispatchMode):
    """Counts copies to the device by the steps before them."""

    def __init__(self):
        super().__init__()
        self.steps = 0
        self.uploads = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.aten._to_copy.default and args[0].is_cpu:
            self.uploads[self.steps] += 1
        return operation(*args, **(kwargs or {}))


def train_athena():
    athena.train(PROBLEM, PROBLEM.graph.shares)


def train_laa():
    laa.train(PROBLEM, laa.Settings(epochs=EPOCHS - 1))


@pytest.fixture(autouse=True)
def _few_epochs_of_several_batches(monkeypatch):
    monkeypatch.setattr(athena, "EPOCHS", EPOCHS)
    monkeypatch.setattr(athena, "BATCH_VOTES", 500)
    monkeypatch.setattr(laa, "PRETRAIN_EPOCHS", 1)
    monkeypatch.setattr(laa, "BATCH_CELLS", 1)
    # `as_tensor` would make a meta tensor with no copy to count.
    as_tensor = torch.as_tensor
    monkeypatch.setattr(
        torch, "as_tensor", lambda a, dtype, device: as_tensor(a, dtype=dtype).to(device)
    )


def watched(train, monkeypatch):
    def optimiser(network, rate):
        sgd = torch.optim.SGD(network.parameters(), rate)  # fused Adam has no meta kernel
        sgd.register_step_post_hook(lambda *_: setattr(watch, "steps", watch.steps + 1))
        return sgd

    monkeypatch.setattr(athena, "adam", optimiser)
    monkeypatch.setattr(laa, "adam", optimiser)
    with Watch() as watch, pytest.raises(NotImplementedError, match="copy out of meta"):
        train()
    return watch


@pytest.mark.parametrize("train", [train_athena, train_laa])
def test_nothing_crosses_between_the_first_step_and_the_prediction(train, monkeypatch):
    watch = watched(train, monkeypatch)
    assert watch.steps == EPOCHS
    assert set(watch.uploads) == {0, EPOCHS}


def test_epochs_that_do_not_fit_in_one_copy_take_several(monkeypatch):
    monkeypatch.setattr(batches, "STAGED", 2000)
    assert set(watched(train_athena, monkeypatch).uploads) == {0, 2, EPOCHS}
