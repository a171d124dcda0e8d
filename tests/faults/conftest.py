import pytest

from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics
from tests.roles.running import Deployment


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def deployment(data_dir, tmp_path):
    """On the embedded log, where the commands find it with --data-dir alone."""
    log, topics = EmbeddedLog(data_dir), Topics()
    topics.create_missing(log, partitions=1)
    return Deployment(log, topics, tmp_path / "store")
