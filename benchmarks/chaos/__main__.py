"""Inject faults into streamagg on three brokers and S3, then check every answer and output.

Exits with 1 if anything is wrong, and then keeps the processes' logs.
"""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.launch import MUTATIONS
from benchmarks.chaos.run import Outcome, Plan, revisions, run
from benchmarks.chaos.stores import FaultyStore, FolderStore, S3Store
from benchmarks.chaos.waiting import StuckError
from services.kafka import BrokerError, LocalKafka
from services.s3 import LocalS3, S3Error


def _say(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def _report(outcome: Outcome, seconds: float) -> None:
    lanes, evidence = outcome.lanes, outcome.evidence
    print(f"{'fault':42} hit  missed  longest, s")
    for name in FAULTS:
        if (took := lanes.hits.get(name, [])) or lanes.misses[name]:
            print(f"{name:42}{len(took):4}{lanes.misses[name]:8}{max(took, default=0):12.0f}")
    hits = sum(map(len, lanes.hits.values()))
    print(f"\n{hits} faults in {len(evidence.answers):,} events and {seconds / 60:.1f} minutes")
    print(f"{lanes.with_evicted} of them began while a campaign was evicted")
    print(f"replicas and minimum in sync: {sorted(outcome.replication)}")
    print(
        f"journal: {len(evidence.journal):,} records, {revisions(evidence)} revisions; "
        f"dead letters: {len(evidence.dead_letters):,}"
    )
    keys = len({(topic, record.key) for topic, record in evidence.kept})
    print(
        f"outputs: {len(evidence.watched):,} watched, {len(evidence.kept):,} left by compaction, "
        f"{keys:,} keys"
    )
    for kind, examples in outcome.problems.items():
        print(f"{kind}: {len(examples):,}", *(f"{x:.600}" for x in examples[:3]), sep="\n    ")
    print("RED" if outcome.problems else "GREEN")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=100, help="at least this many")
    parser.add_argument("--events", type=int, default=200_000, help="at least this many")
    parser.add_argument("--rate", type=float, default=Plan.rate, help="events per second")
    parser.add_argument("--only", default="", metavar="TEXT", help="faults with this in their name")
    parser.add_argument("--store", choices=("s3", "folder"), default="s3")
    parser.add_argument("--mutation", choices=MUTATIONS, default="none", help="to see it fail")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="a new one, kept in any case")
    options = parser.parse_args()
    if not (kinds := [name for name in FAULTS if options.only in name]):
        parser.error(f"--only matches none of: {', '.join(FAULTS)}")
    plan = Plan(
        options.seed, kinds, options.faults, options.events, options.rate, mutation=options.mutation
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = (options.logs or Path(tempfile.mkdtemp(prefix="streamagg-chaos-"))).resolve()
    folder.mkdir(exist_ok=not options.logs, parents=True)
    _say(f"logs are in {folder}")
    began = time.monotonic()
    with ExitStack() as services:
        store: FaultyStore = (
            S3Store(services.enter_context(LocalS3()))
            if options.store == "s3"
            else FolderStore(folder)
        )
        kafka = services.enter_context(LocalKafka(nodes=3))
        outcome = run(plan, kafka.bootstrap, store, folder, kafka.nodes, _say)
    _report(outcome, time.monotonic() - began)
    if not outcome.problems and not options.logs:
        shutil.rmtree(folder)
    return bool(outcome.problems)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BrokerError, S3Error, StuckError, OSError) as error:
        sys.exit(str(error))
