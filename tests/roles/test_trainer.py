"""The trainer's failures. Its ordinary work is tested through the commands."""

import pytest

from streamagg import Retrain
from streamagg.simulate import simulate
from tests.roles.running import eventually, metric

pytestmark = pytest.mark.parametrize("log", ["embedded"], indirect=True)

CROWD = simulate({"expert": 2, "ordinary": 5, "spammer": 3}, 100, 4, "xyz").answers


def test_a_run_past_its_deadline_is_killed_while_labels_flow(deployment, caplog):
    with deployment.serve("intake", "aggregator", "trainer", train_deadline=0.001) as service:
        deployment.send(CROWD[:200])
        eventually(lambda: metric(service.url, "streamagg_training_failures_total"))
        deployment.send(CROWD[200:])
        assert deployment.settled(len(CROWD))["revision"] is None
    assert "ran past --train-deadline" in caplog.text

    with deployment.serve("intake", "aggregator", "trainer"):
        deployment.send([Retrain()])
        deployment.settled(len(CROWD), revised=True)


def test_a_trainer_with_another_store_says_so(deployment, caplog, tmp_path):
    with deployment.serve("intake", "aggregator"):
        deployment.send(CROWD)
        eventually(lambda: deployment.records(deployment.topics.jobs))
    deployment.store = tmp_path / "elsewhere"
    with deployment.serve("trainer") as service:
        eventually(lambda: metric(service.url, "streamagg_training_failures_total"))
    assert "give every role the same --store" in caplog.text
