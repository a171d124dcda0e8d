import pytest

from streamagg.log.topics import Topics
from tests.roles.running import Deployment


@pytest.fixture
def deployment(log, prefix, tmp_path):
    topics = Topics(prefix)
    topics.create_missing(log, partitions=2)
    return Deployment(log, topics, tmp_path / "store")
