"""Other source code publishes every key again only if it declares another output version."""

import shutil

import pytest

from streamagg import Answer, journal
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics
from tests.released.installation import TODAY, Installation
from tests.roles.running import LIVE, Deployment
from tests.waiting import eventually

ANSWERS = [Answer(task=f"t{n // 3}", worker=f"w{n % 3}", label="xy"[n // 3 % 2]) for n in range(12)]


@pytest.fixture
def deployment(tmp_path):
    """A data folder that today's source has filled and left."""
    deployment = Deployment(EmbeddedLog(tmp_path / "data"), Topics(), tmp_path / "data/store")
    deployment.topics.create_missing(deployment.log, partitions=1)
    with deployment.serve(*LIVE):
        deployment.send(ANSWERS)
        deployment.settled(len(ANSWERS))
    return deployment


@pytest.fixture
def copy(deployment, tmp_path):
    """Made after the first run, so that it takes the compiled kernels with it."""
    shutil.copytree(TODAY / "streamagg", tmp_path / "source/streamagg")
    return Installation(tmp_path / "source", tmp_path / "data")


def append(path, line):
    path.write_text(f"{path.read_text()}{line}\n")


def outputs(deployment):
    return {key: row for key, row in deployment.published().items() if key[1] == "default"}


def requests_to_republish(deployment):
    records = [journal.decode(r.value) for r in deployment.records(deployment.topics.journal)]
    return [record for record in records if isinstance(record, journal.Republish)]


def test_a_changed_comment_republishes_nothing(deployment, copy):
    before = outputs(deployment)
    # Not the kernels' own folder, which would be compiled again.
    for source in (copy.checkout / "streamagg/engine").glob("*.py"):
        append(source, "# A new comment.")
    with copy.serve() as server:
        # A request to republish would commit with this answer's outputs, or before them.
        deployment.send([Answer(campaign="other", task="t", label="x")])
        deployment.settled(1, "other")
        assert server.metric("restores_total", outcome="journal") == 0
    assert requests_to_republish(deployment) == []
    assert outputs(deployment) == before
    assert len(before) == 4 + 3 + 1  # tasks, workers and the summary


def test_a_raised_output_version_republishes_every_key(deployment, copy):
    before = outputs(deployment)

    def all_new(rows):
        return all(rows[key]["version"] > row["version"] for key, row in before.items())

    append(copy.checkout / "streamagg/engine/version.py", "OUTPUT_VERSION += 1")
    with copy.serve() as server:
        after = eventually(lambda: outputs(deployment), all_new)
        assert server.metric("restores_total", outcome="checkpoint") == 1
    assert len(requests_to_republish(deployment)) == 1
    assert after.keys() == before.keys()
