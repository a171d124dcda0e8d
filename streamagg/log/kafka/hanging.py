"""Finds transactions that are open on a partition, and that no coordinator will ever end."""

import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from kafka import TopicPartition, errors
from kafka.protocol.consumer import OffsetSpec

from streamagg.log.protocol import Blockage, Outcome

OFFSETS = "__consumer_offsets"
SUSPECT_SECONDS = 10.0  # how long a stable offset may rest before we ask why
DOUBT_SECONDS = 90.0  # outlasts an abandoned transaction with Kafka's default timeout
SKEW_MS = 5000  # how far a record's timestamp may lie before the start of its transaction
OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("PrepareAbort", "CompleteAbort"), "aborted"),
    **dict.fromkeys(("PrepareCommit", "CompleteCommit"), "committed"),
}

Call = Callable[[str, Callable[[Any], Any]], Any]
Open = dict[int, dict[Any, Any]]  # producer id -> partition -> the producer's state there


class Hanging:
    """Safe to share between threads: a race can only put off a report until the next look."""

    def __init__(self, bootstrap: str, call: Call) -> None:
        self._tool = f"kafka-transactions.sh --bootstrap-server {shlex.quote(bootstrap)}"
        self._call = call
        self._since: dict[tuple[Any, int], float] = {}  # by partition and stable offset
        self._offsets_hidden = False

    def find(self, topics: Sequence[str], prefix: str) -> list[Blockage]:
        held = self._call("find stable offsets", lambda admin: self._held(admin, topics))
        now = time.monotonic()
        self._since = since = {place: self._since.get(place, now) for place in held.items()}
        ages = {source: now - at for (source, _), at in since.items()}
        if not any(age >= SUSPECT_SECONDS for age in ages.values()):
            return []
        old = {source: held[source] for source in held if ages[source] >= DOUBT_SECONDS}
        found: list[Blockage] = self._call(
            "describe transactions", lambda admin: self._explain(admin, held, old, prefix)
        )
        return found

    def _held(self, admin: Any, topics: Sequence[str]) -> dict[Any, int]:
        """The last stable offsets that have records behind them."""
        sources: list[Any] = []
        for topic in admin.describe_topics([*topics, *([] if self._offsets_hidden else [OFFSETS])]):
            if topic["error_code"] == errors.TopicAuthorizationFailedError.errno:
                self._offsets_hidden |= topic["name"] == OFFSETS  # or we fill the audit log
            led = (p["partition_index"] for p in topic["partitions"] if p["leader_id"] >= 0)
            sources += (TopicPartition(topic["name"], partition) for partition in led)
        wanted = dict.fromkeys(sources, OffsetSpec.LATEST)
        # The end comes first, so that a write between the two cannot open a gap.
        ends = admin.list_partition_offsets(wanted, "read_uncommitted")
        stable = admin.list_partition_offsets(wanted, "read_committed")
        return {s: stable[s].offset for s in sources if stable[s].offset < ends[s].offset}

    def _explain(
        self, admin: Any, held: Collection[Any], old: Mapping[Any, int], prefix: str
    ) -> list[Blockage]:
        before, hidden = _open_transactions(admin, held)
        known = _coordinators(admin, before)
        # A coordinator lets go of a partition only once its marker is written. So a transaction
        # that was open both before and after the coordinator disowned it has no marker coming.
        after, _ = _open_transactions(admin, set(held) - hidden)
        found = []
        unexplained = {s: old[s] for s in hidden if s in old}
        for producer, states in before.items():
            starts = {
                source: state.current_transaction_start_offset
                for source, state in states.items()
                if after[producer].get(source) == state
            }
            if producer not in known:  # forgotten, or not ours to see: Kafka does not say which
                unexplained |= {s: at for s, at in starts.items() if old.get(s) == at}
                continue
            name, told = known[producer]
            starts = {s: at for s, at in starts.items() if s not in told.topic_partitions}
            if _ours(starts) or (starts and name.startswith(f"{prefix}.")):
                # The coordinator remembers only the producer's last transaction.
                written = min(states[source].last_timestamp for source in starts)
                same = told.transaction_start_time_ms <= written + SKEW_MS
                outcome = OUTCOMES.get(told.state.value, "unknown") if same else "unknown"
                found.append(self._hanging(starts, name, told.state.value, outcome, bool(hidden)))
        if places := _ours(unexplained):
            commands = [self._search(topic) for topic in sorted({s.topic for s in places})]
            found.append(Blockage(_listed(places), None, "", "unknown", commands))
        return found

    def _hanging(
        self, starts: Mapping[Any, int], name: str, state: str, outcome: Outcome, blind: bool
    ) -> Blockage:
        places = _listed(starts)
        commands = [
            f"{self._tool} abort --topic {topic} --partition {partition} --start-offset {offset}"
            for topic, partition, offset in places
        ]
        if blind or self._offsets_hidden:
            commands.append(f"{self._search(OFFSETS)}  # and abort this producer's there too")
        return Blockage(places, name, state, outcome, commands)

    def _search(self, topic: str) -> str:
        return f"{self._tool} find-hanging --topic {topic} --max-transaction-timeout 1"


def _open_transactions(admin: Any, sources: Collection[Any]) -> tuple[Open, set[Any]]:
    """Also returns the partitions that this account may not read."""
    found: Open = defaultdict(dict)
    hidden = set()
    for topic in {source.topic for source in sources}:  # one refusal fails a whole request
        own = [source for source in sources if source.topic == topic]
        try:
            described = admin.describe_producers(own)
        except errors.AuthorizationError:
            hidden.update(own)
            continue
        for source, partition in described.items():
            for state in partition.active_producers:
                if state.current_transaction_start_offset >= 0:
                    found[state.producer_id][source] = state
    return found, hidden


def _coordinators(admin: Any, producers: Collection[int]) -> dict[int, tuple[str, Any]]:
    """By producer, its transactional id and that id's state, if this account may see them."""
    if not producers:
        return {}  # an empty filter would list every transaction
    listed = admin.list_transactions(producer_id_filters=list(producers))
    names = {row.transactional_id for rows in listed.values() for row in rows}
    described = admin.describe_transactions(names)
    return {told.producer_id: (name, told) for name, told in described.items()}


def _ours(starts: Mapping[Any, int]) -> dict[Any, int]:
    return {source: at for source, at in starts.items() if source.topic != OFFSETS}


def _listed(starts: Mapping[Any, int]) -> list[tuple[str, int, int]]:
    return sorted((source.topic, source.partition, at) for source, at in starts.items())
