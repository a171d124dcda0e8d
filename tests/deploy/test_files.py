"""The alert rules, the Compose file, the images' requirements, and the manual's part in them."""

import json
import os
import re
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from services.image.requirements import requirements
from streamagg.roles.runtime.metrics import Metrics
from streamagg.roles.runtime.options import ROLES
from tests.deploy.chart import CHART, ROOT
from tests.programs import need

MANUAL = ROOT / "docs/running/monitoring.md"
RULES = CHART / "files/alerts.yml"
RULE_TESTS = Path(__file__).with_name("alerts.yml")
ALERTS = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]


def promtool(*arguments):
    done = subprocess.run([need("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_is_tested_both_quiet_and_firing():
    promtool("test", "rules", RULE_TESTS)
    tests = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    checks = {
        (c["alertname"], "exp_alerts" in c) for test in tests for c in test["alert_rule_test"]
    }
    assert checks == {(alert, firing) for alert in ALERTS for firing in (False, True)}


def test_each_alert_has_a_runbook_entry():
    assert re.findall(r"^### (Streamagg\w+)\n\n\w", MANUAL.read_text(), re.MULTILINE) == ALERTS


def test_the_manual_lists_the_catalogue():
    rows = ["| `streamagg_…` | Type | Labels | Meaning |", "|---|---|---|---|"]
    for spec in Metrics().catalogue:
        labels = ", ".join(f"`{label}`" for label in spec.labels)
        name = spec.name.removeprefix("streamagg_")
        rows.append(f"| `{name}` | {spec.kind} | {labels} | {spec.meaning} |")
    text = MANUAL.read_text()
    current = re.search(r"^\| `streamagg_…`.*?(?=\n\n)", text, re.MULTILINE | re.DOTALL)[0]
    if os.environ.get("UPDATE_SCHEMAS"):
        MANUAL.write_text(text.replace(current, "\n".join(rows)))
    else:
        assert current.splitlines() == rows, "run the tests with UPDATE_SCHEMAS=1"


def compose(**variables):
    command = [need("docker-compose"), "-f", ROOT / "deploy/compose/compose.yaml", "config"]
    env = {"PATH": os.defpath, **variables}
    return subprocess.run([*command, "--format=json"], capture_output=True, text=True, env=env)


def test_the_compose_file_is_valid_and_its_parts_agree():
    done = compose(STREAMAGG_TOKEN="secret")
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounts = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(Path(mount["source"]).is_file() for mount in mounts)
    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    for role in ROLES:
        build = services[role]["build"]
        assert Path(build["context"], build["dockerfile"]).is_file()
        assert services[role]["command"] == ["serve", "--roles", role]
        assert f"//{services[role]['environment']['STREAMAGG_KAFKA']}," in listeners
    (written,) = services["aggregator"]["volumes"]
    assert services["gateway"]["volumes"] == [written | {"read_only": True}]

    config = ROOT / "deploy/compose/prometheus.yml"
    promtool("check", "config", "--syntax-only", config)
    (job,) = yaml.safe_load(config.read_text())["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [f"{role}:8000" for role in ROLES]


def test_compose_wants_a_token():
    assert "STREAMAGG_TOKEN" in compose().stderr


@pytest.mark.parametrize(("image", "count"), [("live", 1), ("trainer", 2)])
def test_the_images_compile_by_names_that_exist(image, count):
    dockerfile = (ROOT / f"services/{image}/Dockerfile").read_text()
    steps = re.findall(r'"from (\S+) import (\w+);', dockerfile)
    assert [callable(getattr(import_module(home), name)) for home, name in steps] == [True] * count


def test_the_live_image_leaves_out_torch_and_nothing_else():
    dockerfile = (ROOT / "services/live/Dockerfile").read_text()
    without = re.search(r"requirements\.py ([\w -]+) >", dockerfile)[1].split()
    everything, live = (requirements(ROOT / "pyproject.toml", names) for names in ((), without))
    assert set(everything) - set(live) == {line for line in everything if "torch" in line}
    assert any(line.startswith("s3fs") for line in live)
    with pytest.raises(SystemExit, match="tourch"):
        requirements(ROOT / "pyproject.toml", ["tourch"])
