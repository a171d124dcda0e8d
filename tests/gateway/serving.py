"""Talks to a running gateway as a user would."""

import json
import ssl
import uuid
from contextlib import contextmanager

import httpx
import numpy as np

from streamagg import journal
from streamagg.contract.outputs import output_key
from streamagg.log.placement import murmur2
from tests.waiting import eventually

LIVE = ("intake", "aggregator", "gateway")
CLASSES = ["finch", "robin", "wren"]
REPORT = {
    "answers": 0,
    "method": "mv",
    "weights": {},
    "left_out": {},
    "warm": False,
    "epochs": 0,
    "device": "cpu",
    "seconds": 0,
    "finished": 0,
}
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # unused, and the default is slow to load


class Api:
    """One campaign of a gateway."""

    def __init__(self, url, campaign=None, **headers):
        self.url, self.campaign = url, campaign or f"c/{uuid.uuid4().hex[:8]} %2e<b>"
        self.http = httpx.Client(
            base_url=url, headers=headers, timeout=120, trust_env=False, verify=_TLS
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def ask(self, route, **query):
        """The first response that is not "ask again"."""

        if route != "campaigns":
            query = {"campaign": self.campaign, **query}

        def look():
            response = self.http.get(f"/v1/{route}", params=query)
            return response if response.status_code != 503 else None

        return eventually(look)

    def get(self, route, **query):
        response = self.ask(route, **query)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, *events):
        events = [{**event, "campaign": self.campaign} for event in events]
        response = self.http.post("/v1/events", json=events)
        assert response.json() == {"accepted": len(events)}

    def answer(self, *triples):
        self.post(*({"task": t, "worker": w, "label": label} for t, w, label in triples))

    def labels(self, **query):
        response = self.ask("labels", limit=1000, **query)
        return {row["task"]: row for row in response.json().get("items", [])}

    def settled(self, deployment, events):
        """Wait until so many events are in, and the gateway shows all that was published."""

        def look():
            summary = deployment.summary(self.campaign)
            if not summary or summary["counts"]["events"] < events or not summary["settled"]:
                return False
            if self.ask("overview").json().get("summary") != summary:
                return False
            workers = {row["worker"]: row for row in self.get("workers", limit=1000)["items"]}
            shown = self.labels(), workers
            return shown == tuple(deployment.rows(t, self.campaign) for t in ("labels", "workers"))

        eventually(look)

    @contextmanager
    def stream(self, **query):
        query = {"campaign": self.campaign, **query}
        with self.http.stream("GET", "/v1/stream", params=query) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield frames(response.iter_text())


def frames(chunks):
    held = ""
    for chunk in chunks:
        *whole, held = (held + chunk).split("\n\n")
        for frame in whole:
            if not frame.startswith(":"):
                event, data = frame.split("\n")
                yield event.removeprefix("event: "), json.loads(data.removeprefix("data: "))


@contextmanager
def running(deployment, *roles, **options):
    with deployment.serve(*roles, **options) as service:
        eventually(service.ready)
        yield service


def revise(deployment, api, *parts):
    """Write a revision into the journal, as a trainer would."""
    base = deployment.summary(api.campaign)["version"]
    records = [
        journal.RevisionPart(
            *(api.campaign, base, number, len(parts), REPORT, CLASSES, list(part)),
            np.array([[0.9 if c == label else 0.05 for c in CLASSES] for label in part.values()]),
        )
        for number, part in enumerate(parts)
    ]
    before = deployment.summary(api.campaign)["counts"]["revisions"]
    partition = murmur2(output_key(api.campaign)) % 2
    deployment.produce(deployment.topics.journal, map(journal.encode, records), partition)
    eventually(lambda: deployment.summary(api.campaign)["counts"]["revisions"] > before)
