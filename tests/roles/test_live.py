"""Intake and aggregator, over both logs."""

import base64
import json
import shutil
from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from streamagg import Answer, DeadLetter, Retract, journal
from streamagg.demo.simulate import simulate
from streamagg.journal.entries import (
    to_entry,
)
from streamagg.log.protocol import SetupError
from streamagg.roles.aggregator import role as aggregator
from streamagg.roles.runtime import topic_watch
from tests.roles.running import LIVE, get, metric
from tests.waiting import eventually

CROWD = simulate({"expert": 2, "ordinary": 5, "spammer": 3}, 150, 4, "xyz").answers


def test_answers_become_labels_workers_and_metrics(deployment):
    with deployment.serve(*LIVE) as service:
        eventually(lambda: get(f"{service.url}/readyz") == (200, "ok\n"))
        deployment.send([*CROWD, Answer(campaign="vögel", task="t0", worker="a", label="ä")])
        deployment.settled(len(CROWD))
        deployment.settled(1, "vögel")
        eventually(lambda: metric(service.url, "streamagg_answers", outcome="votes") == 601)
        assert metric(service.url, "streamagg_intake_records_total", outcome="accepted") == 601
        assert metric(service.url, "streamagg_published_total", topic="labels") >= 151
        assert get(f"{service.url}/healthz")[0] == 200
        assert get(f"{service.url}/other")[0] == 404

        assert {row["answers"] for row in deployment.rows("labels").values()} == {4}
        assert sum(row["answers"] for row in deployment.rows("workers").values()) == len(CROWD)
        keys = {record.key for record in deployment.records(deployment.topics.labels)}
        assert '["vögel","t0"]'.encode() in keys

        deployment.send([Retract(task="t0", all=True)])
        eventually(lambda: "t0" not in deployment.rows("labels"))
        assert deployment.rows("labels", "vögel")["t0"]["label"] == "ä"


def test_bad_records_are_dead_lettered_whole_and_stop_nothing(deployment):
    bad = {
        b'{"task": "t"': "not UTF-8 JSON",
        b"\xff\xfe": "not UTF-8 JSON",
        b"[" * 100_000: "recursion limit",
        b'{"task": "t", "worker": "a"}': "label: is missing",
        b'{"type": "ban", "wroker": "a"}': "wroker",
        b'{"task": "t", "label": "%s"}' % (b"x" * 2_000_000): "larger than the limit",
        None: "null or empty",
    }
    good = b'{"task": "t", "label": "x"}'
    deployment.produce(deployment.topics.answers, [v for value in bad for v in (value, good)])
    with deployment.serve(*LIVE) as service:
        deployment.settled(len(bad))
        assert metric(service.url, "streamagg_intake_records_total", outcome="dead_letter") == 7
    records = deployment.records(deployment.topics.dead_letters)
    letters = [DeadLetter.model_validate_json(record.value) for record in records]
    for number, (letter, (value, reason)) in enumerate(zip(letters, bad.items(), strict=True)):
        assert reason in letter.reason
        assert (letter.value_base64 and base64.b64decode(letter.value_base64)) == value
        assert (letter.partition, letter.offset, letter.truncated) == (0, 2 * number, False)
    assert deployment.rows("labels")["t"]["answers"] == len(bad)


def keep(store, monkeypatch):
    pass


def lose(store, monkeypatch):
    shutil.rmtree(store)


def corrupt(store, monkeypatch):
    for blob in store.rglob("*.blob"):
        blob.write_bytes(blob.read_bytes()[:-9])


def upgrade(store, monkeypatch):
    monkeypatch.setattr(aggregator, "fingerprint", lambda: "another build")


@pytest.mark.parametrize("mishap", [keep, lose, corrupt, upgrade])
def test_a_restart_ends_where_an_unbroken_run_would(deployment, mishap, monkeypatch):
    with deployment.serve(*LIVE):
        deployment.send(CROWD[:300])
        deployment.settled(300)
    assert list(deployment.store.rglob("*.manifest"))
    mishap(deployment.store, monkeypatch)
    deployment.send(CROWD[300:])
    with deployment.serve(*LIVE) as service:
        assert deployment.settled(600)["counts"]["answers"] == 600
        eventually(lambda: deployment.published() == deployment.replayed())
        assert metric(service.url, "streamagg_events_applied_total") == 300
    records = [journal.decode(r.value) for r in deployment.records(deployment.topics.journal)]
    assert any(isinstance(r, journal.Republish) for r in records) == (mishap is not keep)


def test_a_dead_store_stops_nothing_live(deployment):
    deployment.store.write_text("a file where the folder should be")
    with deployment.serve(*LIVE) as service:
        deployment.send(CROWD)
        eventually(lambda: metric(service.url, "streamagg_checkpoints_total", outcome="failed"))
        deployment.send([Answer(task="late", label="x")])
        deployment.settled(len(CROWD) + 1)
        assert not deployment.records(deployment.topics.jobs)

        deployment.store.unlink()
        (job, *_) = eventually(lambda: deployment.records(deployment.topics.jobs))
        assert json.loads(job.value)["campaign"] == "default"


def test_an_unknown_format_halts_its_partition_alone(deployment, caplog):
    entry = to_entry(Answer(task="t", label="x"), 0, 0)
    (first,), (second,) = (journal.encode_packs(name, [entry]) for name in ("halted", "other"))
    deployment.produce(deployment.topics.journal, [b'{"format":99,"kind":"pack"}', first], 0)
    deployment.produce(deployment.topics.journal, [second], 1)
    with deployment.serve("aggregator") as service:
        deployment.settled(1, "other")
        eventually(lambda: metric(service.url, "streamagg_partitions", state="halted") == 1)
        assert get(f"{service.url}/readyz") == (503, "failing: aggregator\n")
    assert deployment.summary("halted") is None
    assert "journal format 99 needs a newer streamagg" in caplog.text


@pytest.mark.parametrize("log", ["kafka"], indirect=True)
def test_a_deleted_output_topic_is_filled_again(deployment, kafka, monkeypatch):
    monkeypatch.setattr(topic_watch, "_EVERY_SECONDS", 0.5)
    topic = deployment.topics.labels
    with deployment.serve(*LIVE):
        deployment.send(CROWD)
        deployment.settled(len(CROWD))
        before = deployment.log.describe(topic)
        with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
            admin.delete_topics([topic])
        eventually(lambda: deployment.log.describe(topic) not in (None, before))
        eventually(lambda: len(deployment.rows("labels")) == 150)
        eventually(lambda: deployment.published() == deployment.replayed())


@pytest.mark.parametrize("log", ["kafka"], indirect=True)
def test_a_journal_that_gains_partitions_keeps_its_campaigns_whole(deployment, kafka, caplog):
    answers = [Answer(campaign=f"c{number}", task="t", label="x") for number in range(8)]
    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
        for sent, partitions in [(1, 3), (2, 4)]:
            with deployment.serve(*LIVE):
                deployment.send(answers)
                for answer in answers:
                    assert deployment.settled(sent, answer.campaign)["counts"]["votes"] == sent
            admin.create_partitions({deployment.topics.journal: partitions})
            eventually(
                lambda n=partitions: len(deployment.log.bounds(deployment.topics.journal)) == n
            )
    assert "has 3 partitions and began with 2" in caplog.text


@pytest.mark.parametrize("log", ["kafka"], indirect=True)
def test_a_journal_that_starts_to_expire_stops_the_roles(deployment, kafka, monkeypatch):
    monkeypatch.setattr(topic_watch, "_EVERY_SECONDS", 0.5)
    change = ConfigResource("topic", deployment.topics.journal, {"retention.ms": "86400000"})

    def alter_while_serving():
        with deployment.serve("intake") as service:
            eventually(service.ready)
            with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
                admin.alter_configs([change])
            eventually(service.stopping.is_set)

    with pytest.raises(SetupError, match="can expire"):
        alter_while_serving()
