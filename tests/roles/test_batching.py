"""The aggregator gives one set of outputs for one journal, under any polls and any deaths."""

import random
from contextlib import closing

import pytest

from streamagg.core import journal
from streamagg.core.policy import Policy
from streamagg.log.base import Poll, Record
from streamagg.roles.aggregator import Aggregator
from streamagg.roles.intake import Intake
from streamagg.roles.metrics import Metrics
from streamagg.store.store import Store
from tests.core.driving import random_journal

pytestmark = pytest.mark.parametrize("log", ["embedded"], indirect=True)


def as_bytes(record):
    if isinstance(record, journal.Pack):
        return next(journal.encode_packs(record.campaign, record.entries))
    return journal.encode(record)


def live_briefly(deployment, rng, end):
    """Take a few polls of random size and die without a word. Returns the offset reached."""
    log, topics, reached = deployment.log, deployment.topics, 0
    store = Store(str(deployment.store))
    aggregator = Aggregator(log, topics, store, Metrics(), Policy(), rng.choice([0, 1000]))
    aggregator._prompts = lambda owned: []  # its own ticks would make the journals differ
    with closing(log.join("aggregator", topics.journal)) as member:
        for _ in range(rng.randint(2, 12)):
            poll = member.poll(0.05, rng.randint(1, 15))
            aggregator.step(member, poll)
            reached = poll.records[-1].offset + 1 if poll.records else reached
            if reached == end:
                break
    aggregator._saver.shutdown()
    return reached


@pytest.mark.parametrize("seed", range(20))
def test_any_batching_and_any_deaths_give_the_same_outputs(deployment, seed):
    records, rng = random_journal(seed), random.Random(seed)
    deployment.produce(deployment.topics.journal, map(as_bytes, records))
    assert any(live_briefly(deployment, rng, len(records)) == len(records) for _ in range(200))
    published = deployment.published()
    assert len(published) > 50
    assert published == deployment.replayed()


@pytest.mark.parametrize("timestamp", [-1, 10**16, 2**63 - 1])
def test_any_record_timestamp_can_be_applied(deployment, timestamp):
    record = Record(0, 0, timestamp, None, b'{"task": "t", "label": "x"}')
    with closing(deployment.log.join("intake", deployment.topics.answers)) as member:
        assert member.poll(1, 1).assigned
        Intake(deployment.topics, Metrics()).step(member, Poll([], {}, [record]))
    assert deployment.replayed()["labels", "default", "t"]["label"] == "x"
