"""kill -9 of the real commands, on the embedded log."""

import json
import random
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing

from streamagg.demo.simulate import simulate
from tests.cli.commands import COMMAND, environment, serving, write_answers
from tests.waiting import eventually

CROWD = simulate({"expert": 2, "ordinary": 4, "spammer": 1}, 1500, 4, "xyz").answers


def assert_sound(data_dir):
    with closing(sqlite3.connect(data_dir / "log.sqlite3")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_killed_serve_loses_no_answer_and_repeats_none(deployment, data_dir, tmp_path):
    # Anonymous, so that one applied twice would count twice.
    answers = [answer.model_copy(update={"worker": None}) for answer in CROWD]
    flags = ["--data-dir", data_dir, "--store", deployment.store, "--checkpoint-every", 0.05]
    moments, sent = random.Random(0), 0
    for _ in range(3):
        with serving("intake,aggregator", tmp_path / "serve.log", *flags) as process:
            for _ in range(moments.randrange(5, 30)):
                deployment.send(answers[sent : sent + 60])
                sent += 60
                time.sleep(moments.uniform(0, 0.02))
            process.kill()
        assert_sound(data_dir)
    with deployment.serve("intake", "aggregator", quiet=3600):
        deployment.settled(sent)
        eventually(lambda: deployment.published() == deployment.replayed())
    votes = {task: row["answers"] for task, row in deployment.rows("labels").items()}
    assert votes == Counter(answer.task for answer in answers[:sent])


def test_a_killed_send_leaves_the_start_of_its_file(deployment, data_dir, tmp_path):
    def logged():
        events = [json.loads(r.value) for r in deployment.records(deployment.topics.answers)]
        return [(event["task"], event["worker"]) for event in events]

    file = write_answers(tmp_path / "answers.csv", CROWD)
    command = [*COMMAND, "send", file, "--data-dir", data_dir, "--rate", "1000"]
    moments, before = random.Random(0), []
    for _ in range(3):
        with subprocess.Popen(command, env=environment()) as process:
            eventually(lambda known=before: len(logged()) > len(known))
            time.sleep(moments.uniform(0, 0.2))
            seen = logged()
            process.kill()
        assert_sound(data_dir)
        now = logged()
        assert now[: len(seen)] == seen
        assert now == before + [(a.task, a.worker) for a in CROWD[: len(now) - len(before)]]
        before = now
