"""Renders the chart."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.programs import need

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm"
RELEASE, NAMESPACE = "streamagg", "crowd"


def helm(*arguments, examples=(), values=None, env=None):
    """Run helm with minimal.yaml, then the other examples named, then `values`."""
    files = [f"--values={CHART}/examples/{name}.yaml" for name in ("minimal", *examples)]
    command = [need("helm"), *map(str, arguments), f"--namespace={NAMESPACE}", *files, "--values=-"]
    text = json.dumps(values or {})
    return subprocess.run(command, input=text, capture_output=True, text=True, env=env)


def manifest(*examples, release=RELEASE, **values):
    done = helm("template", release, CHART, examples=examples, values=values)
    assert done.returncode == 0, done.stderr
    return done.stdout


def render(*examples, **values):
    return [found for found in yaml.safe_load_all(manifest(*examples, **values)) if found]


def of_kind(objects, kind):
    """By name, without the release's part of it."""
    named = {o["metadata"]["name"]: o for o in objects if o["kind"] == kind}
    return {name.removeprefix(f"{RELEASE}-"): found for name, found in named.items()}


def pods(objects):
    return {
        role: d["spec"]["template"]["spec"] for role, d in of_kind(objects, "Deployment").items()
    }


def variables(pod):
    entries = pod["containers"][0]["env"]
    return {entry["name"]: entry.get("value") or entry["valueFrom"] for entry in entries}
