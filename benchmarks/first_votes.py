"""Times a new gateway's first /v1/votes in this checkout and in another, and compares the replies.

python -m benchmarks.first_votes OTHER_CHECKOUT [--tasks N] [--rounds N]

The aggregator keeps its default settings, and is killed so that it writes no parting checkpoint.
Its store is taken twice: as soon as the last answer is in, and after its next checkpoint.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from benchmarks.processes import RunError, Server
from streamagg.demo.simulate import simulate
from streamagg.store.layout import offsets_of

THIS_CHECKOUT = Path(__file__).parents[1]
_CROWD = {"expert": 40, "ordinary": 130, "spammer": 25, "bot": 5}
_ANSWERS_PER_TASK = 5
_BATCH = 5000
_COMPARED = 200  # tasks, and as many workers


class Case(NamedTuple):
    name: str
    checkout: Path
    store: Path


def newest_checkpoint(store: Path) -> int:
    """Its offset in the journal, or 0 if there is none."""
    names = [path.name for path in store.rglob("*.manifest")]
    return max(offsets_of(names).values(), default=0)


def aggregate(events: list[dict[str, Any]], data: Path, early_store: Path) -> None:
    """Fill a data folder, and copy its store at the moment that the campaign has settled."""
    store = data / "store"
    store.mkdir(parents=True)
    with chdir(THIS_CHECKOUT):
        server = Server("intake,aggregator,gateway", ["--data-dir", str(data)], data / "serve.txt")

    def summary() -> Any:
        return json.loads(server.get("/v1/overview") or "{}").get("summary")

    def is_settled() -> bool:
        now = summary()
        return bool(now and now["settled"] and now["counts"]["answers"] == len(events))

    with server, httpx.Client(base_url=server.url, timeout=300, trust_env=False) as http:
        server.wait_until_ready()
        for start in range(0, len(events), _BATCH):
            http.post("/v1/events", json=events[start : start + _BATCH]).raise_for_status()
        server.wait_for("the campaign to settle", is_settled)
        shutil.copytree(store, early_store)
        version = summary()["version"]
        server.wait_for("a checkpoint", lambda: newest_checkpoint(store) > version)
    print(f"{len(events):,} answers settled at journal offset {version}", flush=True)


def ask(case: Case, data: Path, paths: list[str]) -> tuple[float, list[Any]]:
    """Start a gateway. Returns the seconds until its first reply, and its reply to each path."""
    flags = ["--data-dir", str(data), "--store", str(case.store)]
    with chdir(case.checkout):
        server = Server("gateway", flags, data / "serve.txt")
    with server:
        server.wait_until_ready()
        started = time.monotonic()
        server.wait_for("the first reply", lambda: server.get(paths[0]))
        seconds = time.monotonic() - started
        return seconds, [json.loads(server.get(path)) for path in paths]


def compare(cases: list[Case], data: Path, paths: list[str], rounds: int) -> None:
    """The first case is the baseline. Raises `RunError` if a reply differs from its reply."""
    # Untimed, so that neither checkout is charged for compiling its kernels.
    _, expected = ask(cases[0], data, paths)
    ask(cases[1], data, paths)
    times: dict[Case, list[float]] = {case: [] for case in cases}
    for _ in range(rounds):
        for case in cases:
            seconds, replies = ask(case, data, paths)
            for path, reply, wanted in zip(paths, replies, expected, strict=True):
                if reply != wanted:
                    raise RunError(f"{case.name}: {path} gives {reply}, and not {wanted}")
            times[case].append(seconds)
    print(f"The replies to {len(paths)} requests for votes and confusions are equal.")
    baseline = statistics.median(times[cases[0]])
    for case, measured in times.items():
        median = statistics.median(measured)
        spread = f"{min(measured):.2f} to {max(measured):.2f}"
        print(
            f"{case.name}: median {median:.2f} s ({spread}), {median / baseline:.3f} of the first"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the root of another checkout")
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (options.other / "streamagg").is_dir():  # or Python would run the installed one
        parser.error(f"{options.other} is not a checkout of streamagg")

    answers = simulate(_CROWD, options.tasks, _ANSWERS_PER_TASK, "abcd").answers
    events = [answer.model_dump(include={"task", "worker", "label"}) for answer in answers]
    sample = answers[:: max(len(answers) // _COMPARED, 1)]
    paths = [f"/v1/votes?task={answer.task}" for answer in sample]
    paths += [f"/v1/confusion?worker={answer.worker}" for answer in sample]

    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        early_store = Path(folder, "early-store")
        aggregate(events, data, early_store)
        cases = [Case("The other checkout", options.other, data / "store")]
        for store in (data / "store", early_store):
            name = f"This one, with a checkpoint at offset {newest_checkpoint(store)}"
            cases.append(Case(name, THIS_CHECKOUT, store))
        compare(cases, data, paths, options.rounds)


if __name__ == "__main__":
    main()
