"""One run: deploy, inject faults under a flowing stream, let it drain, and judge."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from signal import SIGTERM

from benchmarks.chaos import stream
from benchmarks.chaos.brokers import Brokers
from benchmarks.chaos.checks import oracle
from benchmarks.chaos.checks.records import OUTPUTS, Evidence, Record, last_values
from benchmarks.chaos.checks.replay import replay_matches
from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.follower import Follower, read
from benchmarks.chaos.lanes import Lanes
from benchmarks.chaos.replicas import Fleet
from benchmarks.chaos.stage import Stage
from benchmarks.chaos.stores import FaultyStore
from benchmarks.chaos.waiting import StuckError, until
from services.kafka.node import Node

CHECKS = (oracle.accounted_once, oracle.votes_match, oracle.versions_rise, replay_matches)
_NEVER = "1000000"
_FLAGS = [
    *("--checkpoint-every", "5", "--evict-after", "3", "--device", "cpu", "--retrain-retry", "90"),
    # A campaign is retrained when it is new and on request, or training would take all the CPU.
    *("--retrain-every", _NEVER, "--retrain-growth", _NEVER, "--retrain-quiet", _NEVER),
]


@dataclass(frozen=True)
class Plan:
    seed: int = 1
    kinds: Sequence[str] = tuple(FAULTS)
    faults: int = 0
    events: int = 0
    rate: float = 170
    partitions: int = 6
    replicas: Mapping[str, int] = field(
        default_factory=lambda: {"intake": 2, "aggregator": 3, "trainer": 2}
    )
    mutation: str = "none"


@dataclass
class Outcome:
    lanes: Lanes
    evidence: Evidence
    problems: dict[str, list[str]]  # examples by kind; none if the run is green
    replication: set[tuple[int, int]]  # the topics' (replicas, minimum in sync)


def run(
    plan: Plan,
    bootstrap: str,
    store: FaultyStore,
    folder: Path,
    nodes: Sequence[Node] = (),
    say: Callable[[str], None] = print,
) -> Outcome:
    brokers = Brokers(bootstrap, f"chaos-{uuid.uuid4().hex[:8]}", plan.partitions)
    flags = [*("--kafka", bootstrap, "--prefix", brokers.prefix, "--store", store.url), *_FLAGS]
    flags += ["--partitions", str(plan.partitions)]
    problems: dict[str, list[str]] = defaultdict(list)
    watched: list[tuple[str, Record]] = []
    with ExitStack() as cleanup:
        cleanup.callback(brokers.close)
        fleet = cleanup.enter_context(closing(Fleet(folder, flags, store.variables, plan.mutation)))
        start(fleet, plan.replicas)
        replication = {
            (placement.replicas, int(brokers.setting(topic, "min.insync.replicas")))
            for (topic, _), placement in until("the topics", brokers.placements).items()
        }
        if len(nodes) == 3 and replication != {(3, 2)}:
            problems["topics not replicated"].append(str(replication))
        for topic in OUTPUTS:
            brokers.compact_eagerly(topic)
        watcher = Follower(brokers, OUTPUTS, lambda topic, record: watched.append((topic, record)))
        cleanup.callback(watcher.stop)
        values = stream.events(plan.seed)
        feeder = stream.Feeder(bootstrap, brokers.full("answers"), values, plan.rate)
        cleanup.callback(feeder.stop)

        stage = Stage(brokers, nodes, store, fleet, feeder)
        lanes = Lanes(stage, plan.seed, say)
        # Without one a successor publishes every key again, which would hide a loss.
        until("a checkpoint of each partition", lambda: _checkpointed(stage))
        lanes.run(plan.kinds, plan.faults, plan.events)
        say("draining")
        try:
            if not lanes.stuck:
                _drain(stage)
        except StuckError as error:
            lanes.give_up(str(error))
        feeder.stop(60)
        fleet.close()
        watcher.finish()
        evidence = Evidence(
            answers=read(brokers, "answers"),
            journal=read(brokers, "journal"),
            dead_letters=read(brokers, "dead-letters"),
            watched=watched,
            kept=[(topic, record) for topic in OUTPUTS for record in read(brokers, topic)],
            applied=until("the aggregators' offsets", lambda: brokers.committed("aggregator")),
        )

    say("judging")
    problems["stuck"], problems["crashed"] = lanes.stuck, fleet.crashes
    if len(evidence.answers) != feeder.sent:
        problems["input topic differs"].append(f"{len(evidence.answers)} of {feeder.sent} sent")
    if plan.replicas.get("trainer") and not revisions(evidence):
        problems["nothing retrained"].append("the journal holds no revision")
    # A run that is stuck has not drained, and what it has yet to do would all look lost.
    for check in [oracle.versions_rise] if lanes.stuck else CHECKS:
        for kind, example in check(evidence):
            problems[kind].append(example)
    return Outcome(lanes, evidence, {k: v for k, v in problems.items() if v}, replication)


def start(fleet: Fleet, replicas: Mapping[str, int]) -> None:
    for role, count in replicas.items():
        for _ in range(count):
            fleet.add(role)
    until("all to be ready", lambda: all(r.ready() for role in replicas for r in fleet.of(role)))


def revisions(evidence: Evidence) -> int:
    records = (json.loads(record.value or b"") for record in evidence.journal)
    return sum(record["kind"] == "revision" and record["part"] == 0 for record in records)


def _checkpointed(stage: Stage) -> bool:
    saved = sum(stage.metric("aggregator", 'checkpoints_total{outcome="saved"}').values())
    return saved >= len(stage.brokers.committed("aggregator")) > 0


def _drain(stage: Stage) -> None:
    """Stop each role when it has finished what the one before it wrote."""
    brokers = stage.brokers
    stage.feeder.stop(120)
    stage.await_offsets("intake", brokers.ends("answers"))
    _stop(stage, "intake", "trainer")
    stage.await_offsets("aggregator", {r.partition: r.offset + 1 for r in read(brokers, "journal")})

    def settled() -> bool:
        time.sleep(0.5)
        summaries = last_values([("campaigns", record) for record in read(brokers, "campaigns")])
        return all(summary and summary["settled"] for summary in summaries.values())

    until("every campaign to settle", settled)
    _stop(stage, "aggregator")


def _stop(stage: Stage, *roles: str) -> None:
    replicas = [replica for role in roles for replica in stage.fleet.of(role)]
    for replica in replicas:
        replica.signal(SIGTERM)
    for replica in replicas:
        until(f"{replica.name} to exit on SIGTERM", replica.ended)
