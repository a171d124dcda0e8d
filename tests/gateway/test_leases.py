"""Leases over HTTP: across gateways, restarts and kills, and where they cannot be had."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime

import httpx
import orjson
import pytest

from benchmarks.processes import Server
from streamagg import journal
from streamagg.contract.outputs import output_key
from streamagg.engine.partition import Partition
from streamagg.engine.spending.accounts import spent
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.embedded.writer import EmbeddedWriter
from streamagg.log.placement import murmur2
from streamagg.log.protocol import LogError, SetupError
from tests.gateway.serving import LIVE, Api, running
from tests.spending.crowd import configure, declared
from tests.waiting import eventually

WORKERS = 50
TASKS = 40
MAX_ANSWERS = 3


def offers(api, worker, **query):
    return api.get("next", worker=worker, **query)["items"]


def requests_in(deployment):
    records = map(journal.decode, (r.value for r in deployment.records(deployment.topics.journal)))
    return [record for record in records if isinstance(record, journal.LeaseRequest)]


def test_a_lease_has_content_and_outlasts_every_process(embedded):
    content = {"text": "<b>wren?</b>"}
    with running(embedded, *LIVE) as service, Api(service.url, "c") as api:
        api.post(configure(max_answers=1), {"type": "task", "task": "t", "content": content})
        api.settled(embedded, 2)
        (offer,) = offers(api, "ann", lease_seconds=3600)
        assert offer["content"] == content
        expires = datetime.fromisoformat(offer["expires"]).timestamp()
        assert expires == pytest.approx(time.time() + 3600, abs=600)
        api.post({"type": "unban", "worker": "nobody"})
        api.settled(embedded, 3)  # so the last checkpoint holds the lease
    with running(embedded, *LIVE) as service, Api(service.url, "c") as api:
        assert offers(api, "bo") == []
        assert [again["expires"] for again in offers(api, "ann")] == [offer["expires"]]
    assert len(requests_in(embedded)) == 1  # asking in vain writes nothing


def refuse_leases(monkeypatch, error):
    send = EmbeddedWriter.send

    def refusing(writer, message):
        if message.topic.endswith(".journal"):
            raise error
        send(writer, message)

    monkeypatch.setattr(EmbeddedWriter, "send", refusing)


def test_a_gateway_that_may_not_write_leases_advises_unless_there_is_a_budget(
    embedded, monkeypatch
):
    refuse_leases(monkeypatch, SetupError("no right to write"))
    with running(embedded, *LIVE) as service, Api(service.url, "c") as api:
        api.post(configure(min_answers=1), *declared(6))
        api.settled(embedded, 7)
        given = [offer for n in range(3) for offer in offers(api, f"w{n}", limit=2)]
        assert {offer["task"]: offer["expires"] for offer in given} == {
            f"t{n}": None for n in range(6)
        }
        api.post(configure(budget=10))
        refused = eventually(
            lambda: api.http.get("/v1/next?campaign=c&worker=ann"), lambda got: got.is_error
        )
        assert (refused.status_code, "test.journal" in refused.text) == (503, True)


def test_a_lease_that_the_log_did_not_take_is_not_given(embedded, monkeypatch):
    with running(embedded, *LIVE) as service, Api(service.url, "c") as api:
        api.post(configure(max_answers=1), *declared(1))
        api.settled(embedded, 2)
        api.get("votes", task="t0")
        with monkeypatch.context() as faulty:
            refuse_leases(faulty, LogError("the broker is away"))
            refused = api.http.get("/v1/next?campaign=c&worker=ann")
        assert (refused.status_code, "the broker is away" in refused.text) == (503, True)
        assert len(offers(api, "bo")) == 1


def test_no_lease_is_written_for_an_aggregator_that_would_halt_on_it(embedded):
    with running(embedded, *LIVE) as service, Api(service.url, "c") as api:
        api.answer(("t", "a", "x"))
        api.settled(embedded, 1)
    older = embedded.summary("c")
    del older["settings"]["budget"]
    key = output_key("c")
    embedded.produce(embedded.topics.campaigns, [orjson.dumps(older)], murmur2(key) % 2, key)
    with running(embedded, "gateway") as service, Api(service.url, "c") as api:
        assert [(row["task"], row["expires"]) for row in offers(api, "ann")] == [("t", None)]
    assert requests_in(embedded) == []


class Crowd:
    """Simulated workers, who note each lease as they saw it, and turn to any gateway that is up."""

    def __init__(self, urls):
        self.urls = urls
        self.leases = {}  # (worker, task, expiry) -> when it was first seen
        self.answered = set()
        self.failures = 0
        self.working = True
        self.http = httpx.Client(timeout=120, trust_env=False)

    def call(self, rng, method, route, **request):
        def attempt():
            try:
                response = self.http.request(
                    method, f"{rng.choice(self.urls)}/v1/{route}", **request
                )
            except httpx.TransportError:
                self.failures += 1
                return None
            assert response.status_code in (200, 404, 503), response.text
            return response.json() if response.is_success else None

        return eventually(attempt)

    def ask(self, worker, rng, seconds):
        query = {"campaign": "c", "worker": worker, "limit": 2, "lease_seconds": seconds}
        items = self.call(rng, "GET", "next", params=query)["items"]
        for item in items:
            expiry = datetime.fromisoformat(item["expires"]).timestamp()
            self.leases.setdefault((worker, item["task"], expiry), time.time())
        return [item["task"] for item in items]

    def abandon(self, worker):
        self.ask(worker, random.Random(worker), seconds=3)

    def work(self, worker):
        rng = random.Random(worker)
        while self.working:
            for task in self.ask(worker, rng, seconds=3600):
                event = {"campaign": "c", "task": task, "worker": worker, "label": rng.choice("xy")}
                self.call(rng, "POST", "events", json=event)
                self.answered.add((worker, task))
            time.sleep(rng.random())

    def most_at_once(self, task=None):
        """Of answers and leases. One that was answered stays, as its answer."""
        spans = [
            (start, float("inf") if (worker, own) in self.answered else expiry)
            for (worker, own, expiry), start in self.leases.items()
            if task in (None, own)
        ]
        return max((sum(s <= moment < e for s, e in spans) for moment, _ in spans), default=0)


def gateway_flags(deployment, request, tmp_path):
    flags = ["--prefix", deployment.topics.prefix, "--store", str(deployment.store)]
    if isinstance(deployment.log, EmbeddedLog):
        return [*flags, "--data-dir", str(tmp_path / "log")]
    return [*flags, "--kafka", request.getfixturevalue("kafka")]


def test_fifty_workers_on_two_gateways_stay_within_the_limits_though_one_is_killed(
    deployment, request, tmp_path
):
    budget = 100  # of the 120 answers that the tasks have room for
    flags = gateway_flags(deployment, request, tmp_path)
    with ExitStack() as stack:
        stack.enter_context(running(deployment, "intake", "aggregator"))
        doomed, other = (stack.enter_context(Server("gateway", flags)) for _ in range(2))
        for gateway in (doomed, other):
            gateway.wait_until_ready()
        api = stack.enter_context(Api(other.url, "c"))
        settings = configure(max_answers=MAX_ANSWERS, target_confidence=1, budget=budget)
        api.post(settings, *declared(TASKS))
        api.settled(deployment, 1 + TASKS)

        crowd = Crowd([doomed.url, other.url])
        stack.enter_context(crowd.http)
        pool = stack.enter_context(ThreadPoolExecutor(WORKERS))
        stack.callback(setattr, crowd, "working", False)
        list(pool.map(crowd.abandon, [f"gone{n}" for n in range(10)]))
        abandoned = len(crowd.leases)
        workers = [pool.submit(crowd.work, f"w{n}") for n in range(WORKERS - 10)]
        eventually(lambda: len(crowd.leases) > abandoned + 10)
        doomed.__exit__()  # SIGKILL
        # The budget can be spent only if the abandoned leases come back.
        eventually(lambda: len(crowd.answered) >= budget and crowd.failures)
        deployment.settled(budget, "c")
        crowd.working = False
        for worker in workers:
            worker.result()

    assert abandoned == 20
    assert len(crowd.answered) == crowd.most_at_once() == budget
    assert max(crowd.most_at_once(f"t{n}") for n in range(TASKS)) == MAX_ANSWERS

    partition = Partition()
    for record in deployment.records(deployment.topics.journal):
        partition.apply(journal.decode(record.value), record.offset, None)
        engine = partition.campaigns["c"].engine
        assert spent(engine) + len(engine.leases) <= budget
        leases = Counter(engine.leases.tasks(0))
        votes = engine.estimator.estimates["votes"]
        assert all(votes[task] + count <= MAX_ANSWERS for task, count in leases.items())
    assert (spent(engine), len(engine.leases)) == (budget, 0)
