"""Idle campaigns leave memory, and nobody downstream can tell."""

import shutil

import pytest

from streamagg import Answer, journal
from streamagg.roles.aggregator import campaign_cache
from streamagg.roles.aggregator import role as aggregator
from tests.roles.running import LIVE, metric
from tests.waiting import eventually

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

    def republished():
        records = [journal.decode(r.value) for r in deployment.records(deployment.topics.journal)]
        return [record.campaigns for record in records if isinstance(record, journal.Republish)]

    monkeypatch.setattr(aggregator, "fingerprint", lambda: "another build")
    monkeypatch.setattr(campaign_cache, "_PORTION_CAMPAIGNS", 2)
    with deployment.serve(*LIVE, **EAGER) as service:
        eventually(lambda: all(row != before[key] for key, row in deployment.published().items()))
        eventually(lambda: evicted(service) == len(NAMES))
    assert sorted(name for names in republished() for name in names) == NAMES
    assert max(map(len, republished())) == 2

    # A replay from nothing may give other numbers than the old build's checkpoint led to.
    shutil.rmtree(deployment.store)
    with deployment.serve(*LIVE):
        eventually(lambda: sum(map(len, republished())) == 2 * len(NAMES))
