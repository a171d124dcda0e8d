"""The paths of a large campaign (kernels, blocks, chunks, threads), forced on small ones."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.special
import torch

from streamagg.models import fingerprint
from streamagg.models.classic import dawid_skene as ds
from streamagg.models.classic.decoy import decoy
from streamagg.models.classic.ebcc import ebcc
from streamagg.models.committee import members
from streamagg.models.compute import blocks, loops
from streamagg.models.compute.graph import Graph
from streamagg.models.methods import fit
from streamagg.models.neural import athena, laa
from streamagg.models.neural.batches import Batch
from tests.models.crowds import coin, first, mixed_crowd, simulate, with_gold

VOTES = with_gold(*mixed_crowd(), 20)


def classic(votes):
    graph = Graph(votes)
    quick = [model(graph, votes.gold) for model in (ds.one_coin, ds.dawid_skene)]
    slow = [model(graph, votes.gold).posterior for model in (ds.shared_confusion, ebcc)]
    return [*quick, *slow, decoy(graph)]


def test_kernels_and_blocks_change_no_classic_model(monkeypatch):
    monkeypatch.setattr(loops, "COMPILED_FROM", np.inf)
    plain = classic(VOTES)
    monkeypatch.setattr(loops, "COMPILED_FROM", 0)
    monkeypatch.setattr(blocks, "BLOCK_VOTES", 400)
    assert len(Graph(VOTES).blocks) == 4
    np.testing.assert_allclose(classic(VOTES), plain, atol=1e-8)


def test_the_kernel_does_not_underflow_on_thousands_of_votes_a_task(monkeypatch):
    graph = Graph(simulate([coin(0.36, 3)] * 3000, 3, 3000)[0])
    compiled = ds.dawid_skene(graph, graph.no_gold, rounds=2)
    monkeypatch.setattr(loops, "COMPILED_FROM", np.inf)
    np.testing.assert_allclose(compiled, ds.dawid_skene(graph, graph.no_gold, rounds=2), atol=1e-8)


def test_ds_takes_the_rounds_asked_for_even_once_it_has_converged(monkeypatch):
    rounds, graph = [], Graph(VOTES)
    monkeypatch.setattr(ds, "softmax", lambda logits: rounds.append(1) or loops.softmax(logits))
    ds.dawid_skene(graph, graph.no_gold, rounds=150)
    assert len(rounds) == 150


def test_digamma():
    x = np.geomspace(0.01, 1e8, 500)
    np.testing.assert_allclose(loops.digamma(x), scipy.special.digamma(x), rtol=0, atol=1e-9)


def test_a_batch_is_its_tasks_votes_in_their_order():
    graph = Graph(VOTES)
    batch, kept = Batch.of(graph, np.array([7, 250, 0])), np.isin(graph.task, [0, 7, 250])
    np.testing.assert_array_equal(
        [batch.tasks[batch.task], batch.worker, batch.label],
        [graph.task[kept], graph.worker[kept], graph.label[kept]],
    )


@pytest.mark.parametrize(("method", "tolerance"), [("laa-l", 1e-6), ("athena", 0.02)])
def test_predicting_in_chunks_is_predicting_at_once(method, tolerance, monkeypatch):
    monkeypatch.setattr(athena, "EPOCHS", 40)
    whole = fit(method, VOTES, device="cpu")
    monkeypatch.setattr(laa, "CHUNK_CELLS", 1)
    monkeypatch.setattr(athena, "CHUNK_VOTES", 500)
    chunked = fit(method, VOTES, weights=whole.weights, device="cpu")
    assert np.abs(chunked.posterior - whole.posterior).mean() < tolerance


def test_a_sample_of_the_votes_tells_how_many_changed(monkeypatch):
    monkeypatch.setattr(fingerprint, "MAX_FACTS", 400)
    graphs = Graph(first(VOTES, 1000)), Graph(VOTES)
    old, new = (graph.fingerprint.facts(graph.no_gold) for graph in graphs)
    assert len(old) == len(new) == 400
    assert fingerprint.change(old, new) == pytest.approx(1 / 3, abs=0.07)
    assert fingerprint.change(new, new) == 0


def test_the_number_of_threads_changes_nothing(monkeypatch):
    votes = mixed_crowd(tasks=2000)[0]  # enough for torch to split its sums
    monkeypatch.setattr(members, "THREADS_FROM", 0)
    monkeypatch.setattr(blocks, "BLOCK_VOTES", 2000)
    monkeypatch.setattr(blocks, "THREADS_FROM", 0)
    monkeypatch.setattr(athena, "EPOCHS", 4)
    monkeypatch.setitem(laa.VARIANTS, "laa-o", laa.Settings(epochs=4))
    results, before = [], torch.get_num_threads()
    for threads in (1, 3):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        torch.set_num_threads(threads)
        try:
            result = fit("auto", votes, device="cpu")
            assert torch.get_num_threads() == threads
        finally:
            torch.set_num_threads(before)
        results.append({"posterior": result.posterior, **result.weights})
    np.testing.assert_equal(*results)


def test_the_gpu_benchmark_and_the_models_need_only_torch_geometric_and_numpy():
    script = """
import re, sys
from importlib.metadata import PackageNotFoundError, packages_distributions, requires

def plain(name):
    return re.sub("[-_.]+", "-", re.match(r"[\\w.-]+", name)[0]).lower()

allowed, queue = set(), ["torch", "torch-geometric", "numpy", "streamagg"]
while queue:
    if (name := plain(queue.pop())) not in allowed:
        allowed.add(name)
        try:
            queue += [r for r in requires(name) or () if "extra" not in r and name != "streamagg"]
        except PackageNotFoundError:
            pass
own = {*sys.stdlib_module_names, "benchmarks", "tests"}
for module, homes in packages_distributions().items():
    if allowed.isdisjoint(map(plain, homes)) and module not in own:
        sys.modules[module] = None  # importing it now fails
assert all(sys.modules[name] is None for name in ("numba", "scipy", "pydantic", "pandas"))

from benchmarks.speed import epochs, gpu
from streamagg.models import loops, methods
from streamagg.models.neural import athena, laa, transformer
from tests.models.crowds import mixed_crowd

loops.COMPILED_FROM = transformer.COMPILED_FROM = 0
athena.EPOCHS, laa.PRETRAIN_EPOCHS, epochs.EPOCHS = 16, 2, 2
laa.VARIANTS["laa-o"] = laa.Settings(epochs=14)
for method in methods.METHODS:
    assert methods.fit(method, mixed_crowd()[0], device="cpu", budget=0.02).left_out == {}
sys.argv[1:] = "--device", "cpu", "--answers", "300"
sys.exit(gpu.main())
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "without numba" in done.stdout
    assert "warm revision after 10% growth" in done.stdout
