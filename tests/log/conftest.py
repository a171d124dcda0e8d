from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient

from streamagg.log.protocol import TopicSpec


@pytest.fixture
def source(log, prefix):
    log.ensure([TopicSpec(f"{prefix}.source", 2, "forever")])
    return f"{prefix}.source"


@pytest.fixture
def sink(log, prefix):
    log.ensure([TopicSpec(f"{prefix}.sink", 1, "default")])
    return f"{prefix}.sink"


@pytest.fixture
def join(log, prefix, source):
    """Adds a member to the group named `prefix`, and closes it after the test."""
    with ExitStack() as members:
        yield lambda: members.enter_context(closing(log.join(prefix, source)))


@pytest.fixture
def admin(kafka):
    with KafkaAdminClient(bootstrap_servers=kafka) as admin:
        yield admin
