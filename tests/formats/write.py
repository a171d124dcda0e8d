"""Stores what today's roles write, for later releases to open. Run it after raising a version:

python -m tests.formats.write
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from streamagg import Answer, Ban, Configure, Gold, Retract, Retrain
from streamagg.demo.simulate import simulate
from streamagg.journal import records as journal
from streamagg.log.embedded import database as embedded_db
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics
from streamagg.roles.aggregator import checkpoints
from streamagg.store import blob
from tests.roles.running import Deployment

FIXTURES = Path(__file__).parent / "fixtures"
CURRENT = FIXTURES / (
    f"journal{journal.FORMAT}-checkpoint{checkpoints.FORMAT}"
    f"-blob{blob.FORMAT_VERSION}-log{embedded_db.FORMAT}"
)


def labels(rows):
    """What no tuning of the estimators should change, on a crowd as good as this one."""
    return {task: [row["label"], row["answers"], row["source"]] for task, row in rows.items()}


def run(folder):
    log, topics = EmbeddedLog(folder), Topics()
    topics.create_missing(log, partitions=1)
    deployment = Deployment(log, topics, folder / "store")
    answers = simulate({"expert": 6}, 12, 6, ["finch", "wren"], seed=1).answers
    events = [
        Configure(aliases={"troglodyte": "wren"}, min_answers=2),
        *answers,
        Answer(task="t0", label="troglodyte", id="a", worker="vögel"),
        Retract(id="a"),
        Answer(task="t1", label=None),
        Gold(task="t2", label="finch"),
        Ban(worker="expert-6"),
    ]
    with deployment.serve("intake", "aggregator", quiet=3600):
        deployment.send(events)
        deployment.settled(len(answers) + 2)
    shutil.rmtree(deployment.store)  # so that the journal gains a `republish` record too
    with deployment.serve("intake", "aggregator", "trainer", quiet=3600, device="cpu"):
        deployment.send([Retrain()])
        deployment.settled(len(answers) + 2, revised=True)
    return labels(deployment.rows("labels"))


def main():
    if CURRENT.exists():
        sys.exit(f"{CURRENT} exists, and stays as it is. Raise a format's version first.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        expected = run(folder)
        shutil.copytree(folder / "store", CURRENT / "store")
        with closing(sqlite3.connect(folder / "log.sqlite3")) as connection:
            connection.execute("VACUUM")
        shutil.copy(folder / "log.sqlite3", CURRENT)
    (CURRENT / "labels.json").write_text(json.dumps(expected, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
