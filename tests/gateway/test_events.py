"""Writing through the gateway."""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamagg.log.protocol import LogError
from streamagg.roles.gateway import outbox
from tests.gateway.serving import LIVE, Api, running
from tests.roles.running import get, metric
from tests.waiting import eventually

JSON = {"Content-Type": "application/json"}


def written(deployment, campaign):
    values = (json.loads(record.value) for record in deployment.records(deployment.topics.answers))
    return [value for value in values if value.get("campaign") == campaign]


def test_a_campaign_through_one_replica_is_shown_by_another(deployment):
    with running(deployment, *LIVE) as first, Api(first.url) as api:
        single = {"campaign": api.campaign, "task": 10**30, "worker": "a", "label": 1.0}
        assert api.http.post("/v1/events", json=single).json() == {"accepted": 1}
        assert written(deployment, api.campaign) == [single]  # durable by the time of the reply
        api.answer(("t", "a", "x"), ("t", "b", "y"), ("t", "c", "y"), ("gone", "a", "x"))
        api.post({"type": "retract", "task": "gone", "all": True})
        api.settled(deployment, 6)
        labels = api.labels()
        assert {task: row["label"] for task, row in labels.items()} == {str(10**30): "1", "t": "y"}

        with running(deployment, "gateway") as second, Api(second.url, api.campaign) as other:
            assert other.labels() == labels
            votes = other.get("votes", task="t")["votes"]
            assert {vote["worker"]: vote["label"] for vote in votes} == {
                "a": "x",
                "b": "y",
                "c": "y",
            }
            with other.stream() as events:
                assert next(events) == ("refresh", {})
                api.post({"type": "gold", "task": "t", "label": "x"})
                gold = next(row for _, row in events if row.get("source") == "gold")
                assert (gold["task"], gold["label"]) == ("t", "x")
                second.stopping.set()  # as SIGTERM does
                list(events)  # it ends, and cleanly


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"task": "t"}, "label: is missing"),
        ({"type": "ban", "wroker": "w"}, "wroker: is not a field"),
        (["nested"], "must be a JSON object"),
        ({"task": "t", "label": "x", "note": "n" * (1 << 20)}, "larger than the limit"),
    ],
    ids=["missing", "typo", "list", "large"],
)
def test_one_bad_event_refuses_its_batch(shared, api, bad, cause):
    good = {"campaign": api.campaign, "task": "t", "label": "x"}
    response = api.http.post("/v1/events", json=[good, good, bad, good])
    assert response.status_code == 422
    assert "index 2" in response.json()["error"]
    assert cause in response.json()["error"]
    api.answer(("later", "w", "x"))
    assert [event["task"] for event in written(shared, api.campaign)] == ["later"]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"\xff\xfe", b"[" * 9999, b'{"task":"\\ud800","label":1}', b'{"task":1e999}', b"7"],
    ids=range(7),
)
def test_a_body_that_is_no_event_is_refused(api, body):
    response = api.http.post("/v1/events", content=body, headers=JSON)
    assert response.status_code == 422
    assert response.json()["error"]


def test_batch_sizes(api):
    assert api.http.post("/v1/events", json=[]).json() == {"accepted": 0}
    response = api.http.post("/v1/events", json=[{}] * 10_001)
    assert (response.status_code, "10000 events" in response.text) == (413, True)


class Faulty:
    """A real log, whose writes can be held up or lost, and whose reads can fail."""

    def __init__(self, log):
        self._log = log
        self.open, self.flushing = threading.Event(), threading.Event()
        self.open.set()
        self.flushes, self.losing, self.denied, self.unreadable = [], set(), None, None

    def __getattr__(self, name):
        return getattr(self._log, name)

    def reader(self, topic, *partitions):
        if topic == self.unreadable:
            raise LogError("the broker is away")
        return self._log.reader(topic, *partitions)

    def writer(self):
        return _FaultyWriter(self, self._log.writer())


class _FaultyWriter:
    def __init__(self, log, writer):
        self._log, self._writer, self._held = log, writer, []
        self.close = writer.close

    def send(self, message):
        self._held.append(message)

    def flush(self):
        held, self._held = self._held, []
        number = len(self._log.flushes)
        self._log.flushes.append(len(held))
        self._log.flushing.set()
        assert self._log.open.wait(120)
        if number in self._log.losing or self._log.denied in {m.topic for m in held}:
            raise LogError("the broker is away")
        for message in held:
            self._writer.send(message)
        self._writer.flush()


@pytest.fixture
def faulty(embedded, monkeypatch):
    monkeypatch.setattr(outbox, "_RETRY_SECONDS", 0.01)
    embedded.log = Faulty(embedded.log)
    return embedded


def post(api, task, **more):
    return api.http.post("/v1/events", json={"campaign": "c", "task": task, "label": "x", **more})


@pytest.mark.parametrize("lost", [0, 1])
def test_requests_share_a_flush_and_each_learns_its_own_fate(faulty, lost):
    log = faulty.log
    log.losing.add(lost)
    log.open.clear()
    with running(faulty, "gateway") as service, Api(service.url) as api:
        with ThreadPoolExecutor(9) as pool:
            calls = [pool.submit(post, api, 0)]
            assert log.flushing.wait(120)
            calls += [pool.submit(post, api, task) for task in range(1, 9)]
            eventually(lambda: len(service.gateway._outbox._waiting) == 8)
            assert not any(call.done() for call in calls)
            log.open.set()
        statuses = [call.result().status_code for call in calls]
        assert statuses == ([200] + [503] * 8 if lost else [503] + [200] * 8)
        assert "the broker is away" in calls[lost].result().json()["error"]
        assert post(api, 9).status_code == 200
        assert metric(api.url, "streamagg_gateway_requests_total", status="503") == 1 + 7 * lost
    assert log.flushes == [1, 8, 1]
    acknowledged = {task for task, status in enumerate([*statuses, 200]) if status == 200}
    assert {event["task"] for event in written(faulty, "c")} == acknowledged


def test_a_hung_log_gets_an_honest_refusal(faulty, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING_BYTES", 2000)
    with running(faulty, "gateway") as service, Api(service.url) as api:
        assert post(api, "first").status_code == 200
        monkeypatch.setattr(outbox, "WAIT_SECONDS", 0.5)
        faulty.log.open.clear()
        assert "may still have been written" in post(api, "sent").json()["error"]
        assert "nothing was written" in post(api, "queued").json()["error"]
        assert "too many writes" in post(api, "large", note="n" * 2000).json()["error"]
        faulty.log.open.set()
    assert [event["task"] for event in written(faulty, "c")] == ["first", "sent"]


def test_a_webhook_is_kept_until_the_log_is_back(faulty):
    faulty.log.losing = {0, 1, 2}
    with running(faulty, "gateway") as service, Api(service.url) as api:
        payload = {"action": "ANNOTATIONS_DELETED", "annotations": [{"id": 4}]}
        response = api.http.post("/v1/webhooks/label-studio?campaign=c", json=payload)
        assert (response.status_code, "keeps trying" in response.text) == (503, True)
        (event,) = eventually(lambda: written(faulty, "c"))
        assert event["type"] == "retract"


def test_a_webhook_that_is_never_taken_holds_up_nothing(faulty):
    faulty.log.denied = faulty.topics.dead_letters
    with running(faulty, "gateway") as service, Api(service.url) as api:
        assert api.http.post("/v1/webhooks/label-studio", json={}).status_code == 503
        assert {post(api, task).status_code for task in range(20)} == {200}


def test_sigterm_ends_a_process_with_an_open_stream(tmp_path):
    command = [sys.executable, "-m", "streamagg", "serve", "--roles", "gateway", "--port", "0"]
    with subprocess.Popen([*command, "--data-dir", tmp_path], stderr=subprocess.PIPE) as process:
        try:
            found = filter(None, (re.search(rb"http://[\d.:]+", line) for line in process.stderr))
            with Api(next(found)[0].decode()) as api:
                api.get("campaigns")
                with api.stream() as events:
                    process.terminate()
                    list(events)  # raises if the stream is cut off instead of ended
            assert process.wait(120) == 0
            assert b"Traceback" not in process.stderr.read()
        finally:
            process.kill()


def test_not_ready_until_it_has_read_the_outputs(faulty):
    faulty.log.unreadable = faulty.topics.labels
    with faulty.serve("gateway") as service, Api(service.url) as api:
        assert get(f"{api.url}/readyz") == (503, "failing: gateway\n")
        assert get(f"{api.url}/healthz") == (200, "ok\n")
        response = api.http.get("/v1/campaigns")
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        faulty.log.unreadable = None
        assert api.get("campaigns") == {"total": 0, "items": []}
        assert get(f"{api.url}/readyz") == (200, "ok\n")


def test_the_campaign_in_the_url_is_for_events_that_name_none(api):
    named = [{}, {"campaign": None}, {"campaign": " "}, {"campaign": "another"}]
    events = [{"task": n, "label": "x", **own} for n, own in enumerate(reversed(named))]
    api.http.post("/v1/events", params={"campaign": api.campaign}, json=events).raise_for_status()
    eventually(lambda: api.labels().keys() == {"1", "2", "3"})
    eventually(lambda: api.labels(campaign="another").keys() == {"0"})
