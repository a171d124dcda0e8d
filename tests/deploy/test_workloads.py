"""One campaign through the rendered workloads, on a real broker, watched by a real Prometheus."""

import json
import re
import subprocess
import uuid
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest
from confluent_kafka import Consumer, TopicPartition

from streamagg.contract.events import Gold
from streamagg.demo.simulate import simulate
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.topics import Topics
from tests.deploy.chart import CHART, NAMESPACE, RELEASE, of_kind, pods, render
from tests.deploy.pod import Pod
from tests.deploy.prometheus import scraping
from tests.programs import need
from tests.roles.running import Deployment, get
from tests.waiting import eventually

TOKEN = uuid.uuid4().hex
JOB = f"{NAMESPACE}/{RELEASE}"
CROWD = simulate({"expert": 4, "ordinary": 4}, 60, 4, ["finch", "wren"], campaign="birds")
GOLD = [Gold(campaign="birds", task=t, label=CROWD.truth[t]) for t in ("t1", "t2", "t3")]


def lag_as_keda_sees_it(scaled):
    """The end offsets less the committed ones, markers and all, for a trigger from the chart."""
    trigger = scaled["spec"]["triggers"][0]["metadata"]
    assert trigger["offsetResetPolicy"] == "earliest"  # so no commit counts as offset 0
    settings = {
        "bootstrap.servers": trigger["bootstrapServers"],
        "group.id": trigger["consumerGroup"],
    }
    with closing(Consumer(settings | {"isolation.level": "read_uncommitted"})) as consumer:
        topic = trigger["topic"]
        numbers = consumer.list_topics(topic, 60).topics[topic].partitions
        committed = consumer.committed([TopicPartition(topic, n) for n in numbers], 60)
        return sum(consumer.get_watermark_offsets(c, 60)[1] - max(c.offset, 0) for c in committed)


@pytest.fixture(scope="module")
def release(kafka, tmp_path_factory):
    folder, topics = tmp_path_factory.mktemp("release"), Topics(f"test-{uuid.uuid4().hex[:12]}")
    objects = render(
        "operators", kafka={"brokers": kafka, "prefix": topics.prefix}, settings={"retrainQuiet": 3}
    )
    secrets = {"streamagg-token": {"token": TOKEN}}
    local = {role: Pod(spec, folder / role, secrets) for role, spec in pods(objects).items()}
    scaled, lags = of_kind(objects, "ScaledObject")["trainer"], {}
    with ExitStack() as stack:
        watching = (
            of_kind(objects, kind)[RELEASE] for kind in ("ServiceMonitor", "PrometheusRule")
        )
        addresses = [pod.address for pod in local.values()]
        prometheus = stack.enter_context(scraping(addresses, *watching, folder))
        first = [stack.enter_context(local[r].running()) for r in local if r != "trainer"]
        for pod in first:
            pod.wait_until_ready()
        eventually(lambda: len(prometheus.now("up == 1")) == len(first))
        lags["before"] = lag_as_keda_sees_it(scaled)

        site = Deployment(stack.enter_context(closing(KafkaLog(kafka))), topics, None)
        address, login = f"http://{local['gateway'].address}", {"Authorization": f"Bearer {TOKEN}"}
        api = stack.enter_context(
            httpx.Client(base_url=address, headers=login, trust_env=False, timeout=60)
        )
        events = [e.model_dump(mode="json", exclude_none=True) for e in [*CROWD.answers, *GOLD]]
        api.post("/v1/events", json=events).raise_for_status()

        # The test plays KEDA's part: no trainer runs until the trigger asks for one.
        eventually(lambda: lag_as_keda_sees_it(scaled))
        stack.enter_context(local["trainer"].running()).wait_until_ready()
        lags["training"] = lag_as_keda_sees_it(scaled)
        site.settled(len(CROWD.answers), "birds", revised=True)
        yield SimpleNamespace(
            pods=local, site=site, api=api, prometheus=prometheus, scaled=scaled, lags=lags
        )


def test_a_campaign_goes_through(release):
    def revised():
        page = release.api.get("/v1/labels", params={"campaign": "birds", "limit": 100}).json()
        rows = page.get("items", [])
        return {row["source"] for row in rows} == {"revised", "gold"} and rows

    labels = {row["task"]: row["label"] for row in eventually(revised)}
    assert labels.keys() == CROWD.truth.keys()
    assert len(labels.items() & CROWD.truth.items()) >= 0.85 * len(labels)
    assert get(f"{release.api.base_url}/v1/campaigns")[0] == 401


def test_trainers_would_scale_from_zero_and_back(release):
    assert release.lags["before"] == 0
    assert release.lags["training"] >= 2  # the job and its marker
    eventually(lambda: lag_as_keda_sees_it(release.scaled) == 0, seconds=60)


def test_promtool_accepts_every_roles_metrics(release):
    for pod in release.pods.values():
        text = get(f"http://{pod.address}/metrics")[1]
        assert "streamagg_" in text
        check = [need("promtool"), "check", "metrics"]
        done = subprocess.run(check, input=text, capture_output=True, text=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_every_dashboard_query_returns_data(release):
    dashboard = json.loads((CHART / "files/dashboard.json").read_text())
    chosen = {"$job": JOB, "$campaign": "birds", "$__rate_interval": "1m"}

    def filled(query):
        return re.sub(r"\$\w+", lambda found: chosen[found[0]], query)

    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered = release.prometheus.api(f"label/{label}/values", **{"match[]": filled(series)})
        assert offered == [chosen[f"${variable['name']}"]]

    queries = [t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", [])]
    assert len(queries) > 20
    for query in queries:
        print(query)  # the last one printed is the one at fault
        eventually(lambda query=query: release.prometheus.history(filled(query)), seconds=30)


def test_the_alerts_watch_series_that_exist_and_a_flood_trips_one(release):
    prometheus = release.prometheus
    (group,) = prometheus.api("rules")["groups"]
    for rule in group["rules"]:
        assert rule["health"] == "ok"
        selectors = re.findall(r"\w+\{.*?\}", rule["query"])
        assert selectors
        for selector in selectors:
            if 'status=~"5.."' not in selector:  # there is such a series only after a failure
                assert prometheus.now(selector), selector
    critical = 'ALERTS{severity="critical"}'  # a busy machine may well earn a warning
    eventually(lambda: not prometheus.now(critical), seconds=30)

    release.site.produce(release.site.topics.answers, [b"<xml/>"] * 100)
    (alert,) = eventually(lambda: prometheus.now(critical), seconds=60)
    assert alert["metric"]["alertname"] == "StreamaggDeadLetterFlood"


def test_pods_are_alive_and_end_within_their_grace_period(release):
    for pod in release.pods.values():
        assert pod.passes("liveness")
        pod.process.terminate()
    for pod in release.pods.values():
        assert pod.process.wait(pod.spec["terminationGracePeriodSeconds"]) == 0
        lines = pod.process.output.read_text().splitlines()
        assert {json.loads(line)["level"] for line in lines} >= {"info"}
