from contextlib import closing

import pytest

from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics
from tests.gateway.serving import LIVE, Api, running
from tests.roles.running import Deployment


def _deployment(log, prefix, folder):
    topics = Topics(prefix)
    topics.create_missing(log, partitions=2)
    return Deployment(log, topics, folder / "store")


@pytest.fixture
def deployment(log, prefix, tmp_path):
    """Topics on each of the two logs, with nothing running."""
    return _deployment(log, prefix, tmp_path)


@pytest.fixture
def embedded(tmp_path):
    with closing(EmbeddedLog(tmp_path / "log")) as log:
        yield _deployment(log, "test", tmp_path)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """The live roles, for a whole file. Its tests keep apart by campaign."""
    folder = tmp_path_factory.mktemp("gateway")
    with closing(EmbeddedLog(folder / "log")) as log:
        deployment = _deployment(log, "test", folder)
        with running(deployment, *LIVE) as service:
            deployment.url = service.url
            yield deployment


@pytest.fixture
def api(shared):
    with Api(shared.url) as api:
        yield api
