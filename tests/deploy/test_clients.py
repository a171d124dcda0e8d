"""The examples of docs/consumers.md, and what docs/asyncapi.yaml says, against a real broker."""

import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing

import jsonschema
import pytest
import yaml
from confluent_kafka import Producer

from streamagg.log.kafka.log import KafkaLog
from streamagg.log.topics import Topics
from tests.deploy import console
from tests.deploy.chart import ROOT
from tests.deploy.processes import running
from tests.programs import need
from tests.roles.running import Deployment
from tests.waiting import eventually

DOCS = ROOT / "docs"
READING, SENDING = (
    re.findall(r"```(\w+)\n(.*?)```", part, re.DOTALL)
    for part in (DOCS / "consumers.md").read_text().split("## Send answers")
)
LABELS = {"fed-0": "pinson-é", "fed-1": "鷦鷯"}  # a task for each producer


@pytest.fixture(scope="module")
def site(kafka, tmp_path_factory):
    """A deployment that the documented producers have fed."""
    need("kcat")
    folder = tmp_path_factory.mktemp("clients")
    console.write_scripts(folder)
    with closing(KafkaLog(kafka)) as log:
        site = Deployment(log, Topics(f"test-{uuid.uuid4().hex[:12]}"), folder / "store")
        site.topics.create_missing(log, 2)
        _abort_a_label(kafka, site.topics.labels)

        def command(language, code):
            code = code.replace('kafka="127', f'prefix="{site.topics.prefix}", kafka="127')
            code = re.sub(r"streamagg(?=\.labels|\.answers)", site.topics.prefix, code)
            code = code.replace("127.0.0.1:9092", kafka).replace(
                "my-application", site.topics.prefix
            )
            return (
                [sys.executable, "-uc", code]
                if language == "python"
                else ["sh", "-c", f"exec {code}"]
            )

        site.command = command
        path = f"{folder}{os.pathsep}{os.environ['PATH']}"
        site.options = {"cwd": folder, "env": os.environ | {"PATH": path, "PYTHONUTF8": "1"}}
        with site.serve("intake", "aggregator"):
            for example, (task, label) in zip(SENDING, LABELS.items(), strict=True):
                events = [{"task": task, "worker": worker, "label": label} for worker in "abc"]
                lines = [json.dumps(event, ensure_ascii=False) for event in events]
                (folder / "answers.jsonl").write_text("\n".join([*lines, "not JSON", ""]), "utf-8")
                subprocess.run(command(*example), check=True, timeout=120, **site.options)
            site.settled(3 * len(LABELS))
            eventually(lambda: len(site.records(site.topics.dead_letters)) == len(LABELS))
        yield site


def _abort_a_label(kafka, topic):
    producer = Producer({"bootstrap.servers": kafka, "transactional.id": topic})
    producer.init_transactions(120)
    producer.begin_transaction()
    for partition in range(2):
        producer.produce(topic, '{"label":"aborted"}', '["default","aborted"]', partition)
    producer.flush(120)
    producer.abort_transaction(120)


def test_kcat_and_the_java_producer_feed_answers(site):
    rows = site.rows("labels")
    assert {task: (row["label"], row["answers"]) for task, row in rows.items()} == {
        task: (label, 3) for task, label in LABELS.items()
    }


def test_every_consumer_reads_the_committed_labels_only(site, tmp_path):
    def shows_all(output):
        text = output.read_text("utf-8", "replace")
        return all(re.search(f"{task}.*{label}", text) for task, label in LABELS.items())

    assert len(READING) == 4
    with ExitStack() as stack:
        consumers = [
            stack.enter_context(running(site.command(*example), tmp_path / str(n), **site.options))
            for n, example in enumerate(READING)
        ]
        for consumer in consumers:
            consumer.until(lambda consumer=consumer: shows_all(consumer.output))
            assert "aborted" not in consumer.output.read_text("utf-8")


def test_asyncapi_describes_the_real_topics_and_records(site):
    channels = yaml.safe_load((DOCS / "asyncapi.yaml").read_text())["channels"]
    used = set()
    for name, channel in channels.items():
        assert channel["address"] == getattr(Topics(), name)
        topic = getattr(site.topics, name)
        policies = site.log.settings([topic])[topic].policies
        stated = channel.get("bindings", {}).get("kafka", {}).get("topicConfiguration", {})
        assert set(stated.get("cleanup.policy", ["delete"])) == policies

        (message,) = channel["messages"].values()
        used.add(path := DOCS / message["payload"]["$ref"])
        records = [r for r in site.records(topic) if r.value != b"not JSON"]
        assert records
        examples = [example["payload"] for example in message.get("examples", [])]
        for value in [json.loads(record.value) for record in records] + examples:
            jsonschema.validate(value, json.loads(path.read_text()))
        if "bindings" in message:
            for record in records:
                jsonschema.validate(json.loads(record.key), message["bindings"]["kafka"]["key"])
    assert used == set((DOCS / "schemas").glob("*.json"))
