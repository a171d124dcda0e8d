"""Idle campaigns leave memory, and nobody downstream can tell."""

import shutil

import pytest

from streamagg import Answer
from streamagg.core import journal
from streamagg.roles import aggregator
from tests.roles.running import LIVE, eventually, metric

pytestmark = pytest.mark.parametrize("log", ["embedded"], indirect=True)

NAMES = [f"c{number}" for number in range(6)]
EAGER = {"checkpoint_every": 0.05, "evict_after": 0.05}


def answers(workers, names=NAMES):
    return [
        Answer(campaign=name, task=f"t{task}", worker=worker, label="xy"[task % 2])
        for name in names
        for task in range(5)
        for worker in workers
    ]


def evicted(service):
    return metric(service.url, "streamagg_campaigns", state="evicted")


def keep(store):
    pass


def corrupt(store):
    for blob in store.rglob("*.blob"):
        blob.write_bytes(blob.read_bytes()[:-9])


def block(store):
    shutil.rmtree(store)
    store.write_text("a file where the folder should be")


@pytest.mark.parametrize("mishap", [keep, corrupt, shutil.rmtree, block])
def test_evicted_campaigns_come_back_unchanged(deployment, mishap):
    with deployment.serve(*LIVE, **EAGER) as service:
        deployment.send(answers("ab"))
        eventually(lambda: evicted(service) == len(NAMES))
        assert metric(service.url, "streamagg_state_bytes") == 0
        assert metric(service.url, "streamagg_answers", outcome="votes") == 60
        mishap(deployment.store)
        deployment.send(answers("c"))
        for name in NAMES:
            assert deployment.settled(15, name)["counts"]["votes"] == 15
        eventually(lambda: deployment.published() == deployment.replayed())
        restores = metric(service.url, "streamagg_restores_total")
    assert (restores == 2) == (mishap is keep)


def test_a_store_that_lost_evicted_campaigns_is_filled_again(deployment):
    with deployment.serve(*LIVE, **EAGER) as service:
        deployment.send(answers("ab"))
        eventually(lambda: evicted(service) == len(NAMES))
        shutil.rmtree(deployment.store)
        newcomers = [f"new{number}" for number in range(6)]
        deployment.send(answers("a", newcomers))
        eventually(lambda: evicted(service) == 12)
    assert len({blob.name.split("-")[1] for blob in deployment.store.rglob("*.blob")}) == 12


def test_a_restart_leaves_them_out_and_an_upgrade_publishes_them(deployment, monkeypatch):
    with deployment.serve(*LIVE, **EAGER) as service:
        deployment.send(answers("ab"))
        eventually(lambda: evicted(service) == len(NAMES))
        deployment.send(answers("c", NAMES[:1]))
        before = deployment.settled(15, NAMES[0]) and deployment.published()
    with deployment.serve(*LIVE) as service:
        eventually(lambda: evicted(service))

    monkeypatch.setattr(aggregator, "fingerprint", lambda: "another build")
    with deployment.serve(*LIVE):
        eventually(
            lambda: all(
                row["version"] > before[key]["version"]
                for key, row in deployment.published().items()
            )
        )
    records = [journal.decode(r.value) for r in deployment.records(deployment.topics.journal)]
    assert sum(isinstance(record, journal.Republish) for record in records) == 2
