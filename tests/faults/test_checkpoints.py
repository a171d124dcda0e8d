"""Whatever happens to the store, a restart ends where an unbroken run would."""

import re
import shutil

import pytest

from streamagg.demo.simulate import simulate
from tests.roles.running import metric
from tests.waiting import eventually

LIVE = ("intake", "aggregator")
CROWD = simulate({"expert": 2, "ordinary": 4, "spammer": 1}, 40, 4, "xyz").answers


def run(deployment, answers, total):
    """Returns how many events were news to the aggregator."""
    deployment.send(answers)
    with deployment.serve(*LIVE, quiet=3600) as service:
        assert deployment.settled(total)["counts"]["answers"] == total
        eventually(lambda: deployment.published() == deployment.replayed())
        return eventually(lambda: metric(service.url, "streamagg_events_applied_total"))


def offsets(deployment):
    return sorted(int(path.stem) for path in deployment.store.rglob("*.manifest"))


def restored_from(caplog):
    return int(re.findall(r"checkpoint at (\d+)", caplog.text)[-1])


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def corrupt(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def delete(path):
    path.unlink()


@pytest.fixture(autouse=True)
def _log_restores(caplog):
    caplog.set_level("INFO", "streamagg")


@pytest.mark.parametrize("damage", [truncate, corrupt, delete])
@pytest.mark.parametrize("kind", ["blob", "manifest"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(deployment, damage, kind, caplog):
    run(deployment, CROWD[:50], 50)
    run(deployment, CROWD[50:100], 100)
    *_, older, newest = offsets(deployment)
    damage(max(deployment.store.rglob(f"*.{kind}")))
    assert run(deployment, CROWD[100:], 160) == 60
    assert restored_from(caplog) == older
    assert offsets(deployment)[-1] > newest


def test_a_store_that_is_lost_while_in_use_is_filled_again(deployment, caplog):
    deployment.send([answer.model_copy(update={"campaign": "idle"}) for answer in CROWD])
    with deployment.serve(*LIVE, quiet=3600, checkpoint_every=0.1):
        deployment.settled(160, "idle")
        eventually(lambda: offsets(deployment))
        deployment.store.rename(deployment.store.with_name("lost"))
        deployment.send(CROWD[:50])
        deployment.settled(50)
        eventually(lambda: offsets(deployment))
    assert run(deployment, CROWD[50:100], 100) == 50
    assert restored_from(caplog) > 0

    shutil.rmtree(deployment.store)
    assert run(deployment, CROWD[100:], 160) == 60
    assert restored_from(caplog) == 0


def test_a_store_newer_than_its_log_is_not_believed(deployment, data_dir, tmp_path):
    run(deployment, CROWD[:50], 50)
    shutil.copytree(data_dir, tmp_path / "backup")
    run(deployment, CROWD[50:100], 100)
    forgotten = offsets(deployment)[-1]
    shutil.rmtree(data_dir)
    shutil.copytree(tmp_path / "backup", data_dir)

    # Other answers take the journal past that offset, and the owner dies without a checkpoint.
    before = set(deployment.store.rglob("*.manifest"))
    with deployment.serve(*LIVE, quiet=3600):
        sent = 0
        while len(deployment.records(deployment.topics.journal)) <= forgotten:
            deployment.send([CROWD[100 + sent]])
            sent += 1
            deployment.settled(50 + sent)
    for path in set(deployment.store.rglob("*.manifest")) - before:
        path.unlink()
    run(deployment, CROWD[-1:], 51 + sent)
