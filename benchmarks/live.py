"""Sends a dataset through a real broker and separate processes, and scores what comes out.

python -m benchmarks.live DATA web trec
"""

import argparse
import csv
import io
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import Producer

from benchmarks.crowds.dataset import Dataset
from benchmarks.crowds.public import load
from benchmarks.processes import PATIENCE_SECONDS, Server
from services.kafka import LocalKafka
from streamagg.client.outputs import current
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.topics import Topics

_COMMAND = [sys.executable, "-m", "streamagg"]
_SEND_SECONDS = 60
_SHOWN_METRICS = ("intake_records_total", "published_total", "revisions_total", "checkpoints_total")


class Deployment:
    def __init__(self, bootstrap: str, folder: str, data: Dataset) -> None:
        self.bootstrap, self.data, self.topics = bootstrap, data, Topics(data.name)
        self.flags = ["--kafka", bootstrap, "--prefix", data.name, "--data-dir", folder]

    @contextmanager
    def serve(self, roles: str) -> Iterator[Server]:
        with Server(roles, self.flags) as server:
            server.wait_until_ready()
            yield server
            server.stop()

    def export(self, *flags: str) -> list[dict[str, Any]]:
        command = [*_COMMAND, "export", *flags, *self.flags]
        text = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
        return list(csv.DictReader(io.StringIO(text)))

    def report(self, moment: str) -> None:
        rows = [{**row, "confidence": float(row["confidence"])} for row in self.export()]
        if any(row["task"] in self.data.truth for row in rows):
            ours, vote = (self.data.score(rows, f).accuracy for f in ("label", "majority"))
            sources = dict(Counter(row["source"] for row in rows))
            print(f"{moment}: {sources}, accuracy {ours:.4f}, majority vote {vote:.4f}", flush=True)

    def wait(self, campaign: str, revised: bool) -> dict[str, Any]:
        """Wait for the summary that has every answer, and if asked a revision of them all."""
        deadline, total = time.monotonic() + PATIENCE_SECONDS, len(self.data.answers)
        with closing(KafkaLog(self.bootstrap)) as log:
            while time.monotonic() < deadline:
                row = current(log, self.topics.campaigns).get((campaign,))
                seen = row and (row["revision"] if revised else row["counts"])
                if row and seen and seen["answers"] == total and row["settled"]:
                    return row
                time.sleep(2)
        raise TimeoutError(f"the campaign {campaign} did not finish")

    def votes(self, campaign: str) -> list[tuple[str, ...]]:
        labels, workers = (self.export("--campaign", campaign, *f) for f in ([], ["--workers"]))
        return [(row["task"], row["answers"], row["majority"]) for row in labels] + [
            (row["worker"], row["answers"]) for row in workers
        ]

    def produce_without_keys(self, campaign: str) -> int:
        """Produce the answers with librdkafka, and return how many partitions they went to."""
        settings = {"sticky.partitioning.linger.ms": 0, "enable.metrics.push": False}
        producer = Producer({"bootstrap.servers": self.bootstrap, **settings})
        partitions = set()
        for answer in self.data.answers:
            fields = answer.model_dump(include={"task", "worker", "label"})
            producer.produce(
                self.topics.answers,
                json.dumps({**fields, "campaign": campaign}).encode(),
                on_delivery=lambda _, message: partitions.add(message.partition()),
            )
            producer.poll(0)
        producer.flush()
        return len(partitions)


def run(site: Deployment, file: Path) -> None:
    rate = str(len(site.data.answers) / _SEND_SECONDS)
    with site.serve("intake,aggregator") as live:
        with site.serve("trainer") as trainer:
            with subprocess.Popen([*_COMMAND, "send", file, "--rate", rate, *site.flags]) as sender:
                while sender.poll() is None:
                    site.report("while sending")
                    time.sleep(8)
            print("last revision:", site.wait("default", revised=True)["revision"])
            site.report("at the end")
            print(len(site.export("--workers")), "workers published")
            for line in (live.get("/metrics") + trainer.get("/metrics")).splitlines():
                if line.startswith(tuple(f"streamagg_{name}" for name in _SHOWN_METRICS)):
                    print(line)
        partitions = site.produce_without_keys("keyless")
        site.wait("keyless", revised=False)
    ours, theirs = site.votes("default"), site.votes("keyless")
    print(
        f"confluent-kafka, no keys, {partitions} partitions: {len(set(ours) ^ set(theirs))} of "
        f"{len(ours)} tasks and workers differ in answer count or majority",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder for each dataset")
    parser.add_argument("datasets", nargs="+")
    arguments = parser.parse_args()
    with LocalKafka() as cluster, tempfile.TemporaryDirectory() as folder:
        for name in arguments.datasets:
            print(f"== {name}", flush=True)
            site = Deployment(cluster.bootstrap, folder, load(arguments.data, name))
            run(site, arguments.data / name / "answers.csv")


if __name__ == "__main__":
    main()
