"""The chart on a real API server, in a namespace that enforces the restricted profile."""

import json
import subprocess

import pytest

from tests.deploy.apiserver import cluster as start_cluster
from tests.deploy.chart import CHART, NAMESPACE, RELEASE, helm, manifest, of_kind, pods, variables
from tests.programs import need

KINDS = "deploy,svc,sa,pvc,pdb,netpol,cm,secret"
OPERATORS = {
    ("monitoring.coreos.com", "v1"): ("ServiceMonitor", "PrometheusRule"),
    ("keda.sh", "v1alpha1"): ("ScaledObject", "TriggerAuthentication"),
}
PEER = {"namespaceSelector": {"matchLabels": {"team": "data"}}}
SPREAD = {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {}}
EVERYTHING_ELSE = {
    "imagePullSecrets": [{"name": "pull"}],
    "kafka": {"tls": {"cert": {"name": "client"}, "key": {"name": "client"}}},
    "store": {"volume": {"storageClass": "fast"}},
    "aggregator": {
        "priorityClassName": "high",
        "podAnnotations": {"example.com/team": "data"},
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [SPREAD]}},
    },
    "gateway": {"service": {"type": "LoadBalancer", "annotations": {"example.com/a": "b"}}},
    "env": [{"name": "TZ", "value": "UTC"}],
    "volumes": [{"name": "more", "configMap": {"name": "more"}}],
    "volumeMounts": [{"name": "more", "mountPath": "/etc/more"}],
    "podSecurityContext": {"runAsUser": None, "runAsGroup": None, "fsGroup": None},
    "serviceAccount": {"annotations": {"example.com/role": "reader"}},
    "networkPolicy": {"clients": [PEER], "egress": [{"to": [PEER], "ports": [{"port": 9092}]}]},
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as started:
        for (group, version), kinds in OPERATORS.items():
            for kind in kinds:
                started.accept_kind(group, version, kind)
        assert (
            started.kubectl("wait", "--for=condition=established", "crd", "--all").returncode == 0
        )
        yield started


@pytest.mark.parametrize(
    ("examples", "values"),
    [
        pytest.param((), {}, id="default"),
        pytest.param(["gpu"], {}, id="gpu"),
        pytest.param(["s3"], {}, id="s3"),
        pytest.param(["sasl"], {}, id="sasl"),
        pytest.param(["gpu", "s3", "sasl", "operators"], {}, id="operators"),
        pytest.param(["sasl"], EVERYTHING_ELSE, id="everything else"),
        pytest.param(["operators"], {"release": "1." + "x" * 51}, id="awkward name"),
    ],
)
def test_a_strict_dry_run_passes(cluster, examples, values):
    done = cluster.dry_run(manifest(*examples, **values))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("deployment.apps/") == 4


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("readinessProbe", "readynessProbe", "unknown field"),
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "PodSecurity"),
    ],
)
def test_the_dry_run_can_fail(cluster, right, wrong, complaint):
    done = cluster.dry_run(manifest().replace(right, wrong))
    assert done.returncode != 0
    assert complaint in done.stderr


def test_install_upgrade_and_uninstall(cluster):
    def installed():
        listing = cluster.kubectl("get", f"{KINDS},scaledobjects,servicemonitors", "--output=json")
        return json.loads(listing.stdout)["items"]

    done = helm("install", RELEASE, CHART, env=cluster.env)
    assert (done.returncode, done.stderr) == (0, "")
    assert set(pods(installed())) == {"intake", "aggregator", "trainer", "gateway"}
    assert set(of_kind(installed(), "PersistentVolumeClaim")) == {"store"}

    examples, values = ("gpu", "s3", "sasl", "operators"), {"aggregator": {"replicas": 3}}
    done = helm("upgrade", RELEASE, CHART, examples=examples, values=values, env=cluster.env)
    assert (done.returncode, done.stderr) == (0, "")
    upgraded = installed()
    assert of_kind(upgraded, "Deployment")["aggregator"]["spec"]["replicas"] == 3
    assert variables(pods(upgraded)["trainer"])["STREAMAGG_STORE"] == "s3://streamagg/production"
    assert set(of_kind(upgraded, "ScaledObject")) == {"intake", "trainer"}
    assert not of_kind(upgraded, "PersistentVolumeClaim")

    uninstall = [need("helm"), "uninstall", RELEASE, f"--namespace={NAMESPACE}"]
    subprocess.run(uninstall, env=cluster.env, check=True, capture_output=True)
    assert installed() == []
