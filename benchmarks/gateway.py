"""Times a gateway process on a large simulated campaign, over the embedded log.

python -m benchmarks.gateway [--tasks N]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import Server
from streamagg.demo.simulate import simulate

_CROWD = {"expert": 40, "ordinary": 130, "spammer": 25, "bot": 5}
_PER_TASK = 5
_BATCH = 5000
_REPEATS = 30
_ROUTES = (
    "overview",
    "labels",
    "labels?sort=confidence&status=needs_more",
    "labels?sort=-confidence&offset=50000",
    "labels?search=t77",
    "workers?sort=accuracy",
    "votes?task=t77",
    "confusion?worker=expert-1",
    "next?worker=expert-1",
)


def _seconds_until(reached: Callable[[], bool]) -> float:
    started = time.monotonic()
    while time.monotonic() - started < 1800:
        with suppress(httpx.TransportError):
            if reached():
                return time.monotonic() - started
        time.sleep(0.1)
    raise TimeoutError


@contextmanager
def _serve(roles: str, folder: str) -> Iterator[httpx.Client]:
    with (
        Server(roles, ["--data-dir", folder]) as server,
        httpx.Client(base_url=server.url, timeout=300, trust_env=False) as http,
    ):
        seconds = _seconds_until(lambda: http.get("/readyz").is_success)
        print(f"{roles}: ready after {seconds:.1f} s, {_cost(http)}", flush=True)
        yield http
        server.stop()


def _cost(http: httpx.Client) -> str:
    families = text_string_to_metric_families(http.get("/metrics").text)
    values = {sample.name: sample.value for family in families for sample in family.samples}
    memory = values["process_resident_memory_bytes"]
    cpu = values["process_cpu_seconds_total"]
    return f"{memory / 2**20:.0f} MiB resident, {cpu:.1f} s of CPU so far"


def _time(name: str, call: Callable[[], httpx.Response], repeats: int = _REPEATS) -> None:
    times = [call().raise_for_status().elapsed.total_seconds() * 1000 for _ in range(repeats)]
    print(f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    answers = simulate(_CROWD, parser.parse_args().tasks, _PER_TASK, "abcd").answers
    events = [{"task": a.task, "worker": a.worker, "label": a.label} for a in answers]

    def settled() -> bool:
        summary = http.get("/v1/overview").json().get("summary")
        return bool(summary and summary["settled"] and summary["counts"]["answers"] == len(events))

    with tempfile.TemporaryDirectory() as folder:
        with _serve("gateway", folder) as http:
            started = time.monotonic()
            for at in range(0, len(events), _BATCH):
                http.post("/v1/events", json=events[at : at + _BATCH]).raise_for_status()
            rate = len(events) / (time.monotonic() - started)
            print(f"POST in batches of {_BATCH}: {rate:,.0f} events/s", flush=True)
        with _serve("intake,aggregator,gateway", folder) as http:
            _seconds_until(settled)
        with _serve("gateway", folder) as http:
            seconds = _seconds_until(lambda: http.get("/v1/votes?task=t77").is_success)
            print(f"first votes of {len(events):,}: {seconds:.1f} s, {_cost(http)}", flush=True)
            for route in _ROUTES:
                _time(route, partial(http.get, f"/v1/{route}"))
            _time("labels.csv", partial(http.get, "/v1/labels.csv"), 3)
            _time("POST one event", partial(http.post, "/v1/events", json=events[0]))


if __name__ == "__main__":
    main()
