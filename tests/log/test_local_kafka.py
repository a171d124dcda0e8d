"""The local broker, and the Kafka log on a cluster that loses a node."""

import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from kafka import KafkaAdminClient

from services.kafka import BrokerError, LocalKafka, missing_tools
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.protocol import LogError, Message, TopicSpec
from tests.log.driving import (
    assignment,
    drain,
    read,
    values,
    write,
)
from tests.waiting import eventually

pytestmark = pytest.mark.skipif(bool(missing_tools()), reason="Needs Java 17+ and Maven.")


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BrokerError, match=f"Cannot listen on 127.0.0.1:{port}"):
            LocalKafka(port=port).__enter__()


def test_a_failure_to_start_shows_the_cause():
    with pytest.raises(BrokerError, match=r"Invalid value many for .* num\.io\.threads"):
        LocalKafka(settings={"num.io.threads": "many"}).__enter__()


def test_the_command_prints_its_address_and_leaves_no_orphan(tmp_path):
    command = [sys.executable, "-m", "services.kafka", "--port", "0", "--data-dir", tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE) as runner:
        host, port = runner.stdout.readline().decode().split(":")

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex((host, int(port))) == 0

        try:
            assert listening()
        finally:
            runner.kill()
    eventually(listening, lambda still: not still)


def test_three_nodes_carry_on_when_a_leader_is_killed():
    quick = {"broker.heartbeat.interval.ms": 500, "broker.session.timeout.ms": 4000}
    with LocalKafka(3, settings=quick) as cluster, closing(KafkaLog(cluster.bootstrap)) as log:
        log.ensure([TopicSpec("source", 1, "forever"), TopicSpec("sink", 1, "forever")])
        write(log, [Message("source", None, value) for value in (b"before", b"after")])
        with KafkaAdminClient(bootstrap_servers=cluster.bootstrap) as admin:
            (sink,) = admin.describe_topics(["sink"])[0]["partitions"]
        assert len(sink["replica_nodes"]) == 3

        def copy(member):
            (record,) = read(member, 1)
            member.commit([Message("sink", None, record.value)], {0: record.offset + 1})

        with closing(log.join("group", "source")) as member:
            copy(member)
            cluster.nodes[sink["leader_id"]].stop()
            with suppress(LogError):  # the member need not survive, but the data must
                copy(member)
        with closing(log.join("group", "source")) as member:
            if assignment(member) == {0: 1}:
                copy(member)
        assert values(drain(log, "sink")) == [b"before", b"after"]
