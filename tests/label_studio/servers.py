"""Runs Label Studio and streamagg on loopback."""

import os
import secrets
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

from tests.roles.running import get
from tests.waiting import eventually

_SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "ENABLE_LEGACY_API_TOKEN": "true",
    # By default it calls no webhook on loopback. The only URL that it gets is our gateway's.
    "SSRF_PROTECTION_ENABLED": "false",
}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _serving(command, environment, health, log):
    plain = {"PATH": os.environ["PATH"], "HOME": str(log.parent)}  # no proxy, and no settings
    with log.open("w") as out:
        process = subprocess.Popen(
            command, env=plain | environment, stdin=subprocess.DEVNULL, stdout=out, stderr=out
        )
    try:
        eventually(lambda: process.poll() is not None or get(health)[0] == 200, seconds=900)
        assert process.poll() is None, f"{command[0]} ended"
        yield
    except BaseException:
        print(f"The end of {log.name}:\n{log.read_text()[-3000:]}", file=sys.stderr)
        raise
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def streamagg(folder, token):
    port = _free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "streamagg", "serve", "--roles", "intake,aggregator,gateway"]
    command += ["--port", str(port), "--data-dir", folder / "streamagg"]
    with _serving(command, {"STREAMAGG_TOKEN": token}, f"{url}/readyz", folder / "streamagg.log"):
        yield url


@contextmanager
def label_studio(program, folder):
    """Yields a function that calls its API."""
    port, token = _free_port(), secrets.token_hex(20)
    url = f"http://127.0.0.1:{port}"
    account = {
        "USERNAME": "owner@example.com",
        "PASSWORD": secrets.token_hex(),
        "USER_TOKEN": token,
    }
    environment = {f"LABEL_STUDIO_{name}": value for name, value in (_SETTINGS | account).items()}
    environment["AWS_EC2_METADATA_DISABLED"] = "true"
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1"]
    command += ["--port", str(port), "--data-dir", folder / "label-studio"]
    command += ["--enable-legacy-api-token"]
    headers = {"Authorization": f"Token {token}"}
    with (
        _serving(command, environment, f"{url}/health", folder / "label-studio.log"),
        httpx.Client(base_url=f"{url}/api/", headers=headers, timeout=120, trust_env=False) as http,
    ):

        def call(method, path, body=None, raw=False):
            response = http.request(method, path, json=body)
            assert response.is_success, f"{method} {path}: {response.text[:500]}"
            return response.content if raw or not response.content else response.json()

        yield call
