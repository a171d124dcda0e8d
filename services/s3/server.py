"""SeaweedFS with one bucket, as a context manager."""

import http.client
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self

from services.kafka.node import LEASH

HOST = "127.0.0.1"
BUCKET = "streamagg"
START_SECONDS = 120
_PARTS = ("master", "volume", "filer", "s3")
_LISTENERS = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
_STORAGE = {
    "ip": HOST,
    "ip.bind": HOST,
    "dir": ".",
    "master.telemetry": "false",
    "master.peers": "none",  # no election to wait for
    "master.volumeSizeLimitMB": 1024,
    "volume.max": 64,
    "volume.minFreeSpace": "100MiB",
    "filer": "true",
    "filer.localSocket": "filer.sock",
}
_GATEWAY = {
    "ip.bind": HOST,
    "config": "keys.json",
    "iam": "false",
    "port.iceberg": 0,
    "localSocket": "s3.sock",
}


class S3Error(Exception):
    """The server could not be started, or ended by itself."""


class LocalS3:
    """Runs from `__enter__`, which raises `S3Error`, to `__exit__`, which discards the data.

    A client needs `url` and the variables in `environment`. Outages hit only the process that
    speaks S3: the storage behind it takes no writes for 15 seconds after each start.
    """

    url = f"s3://{BUCKET}"

    def __init__(self, weed: str | None = None) -> None:
        self.environment: dict[str, str] = {}
        self._weed = weed
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            temporary = tempfile.TemporaryDirectory(prefix="streamagg-s3-")
            self._folder = Path(cleanup.enter_context(temporary))
            with ExitStack() as held:
                sockets = [held.enter_context(socket.create_server((HOST, 0))) for _ in _LISTENERS]
                ports = [listener.getsockname()[1] for listener in sockets]
            self._ports = dict(zip(_LISTENERS, ports, strict=True))
            self._make_keys()
            for part in _PARTS:  # no flag moves these, and a killed process leaves them
                left = Path(f"/tmp/seaweedfs-{part}-grpc-{self._ports[f'{part}.port.grpc']}.sock")
                cleanup.callback(left.unlink, missing_ok=True)
            cleanup.callback(self._end, "server")
            cleanup.callback(self.kill)
            own = {name: port for name, port in self._ports.items() if not name.startswith("s3")}
            self._run("server", _STORAGE | own)
            # The first file creates the bucket, and the second waits until writes are taken.
            for _ in range(2):
                self._until(lambda: self._status("filer", "PUT", f"/buckets/{BUCKET}/up") == 201)
            self._status("filer", "DELETE", f"/buckets/{BUCKET}/up")
            self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        """End an outage, and block until requests are answered."""
        self.kill()
        ports = self._ports
        filer = f"{HOST}:{ports['filer.port']}.{ports['filer.port.grpc']}"
        own = {"filer": filer, "port": ports["s3.port"], "port.grpc": ports["s3.port.grpc"]}
        self._run("s3", _GATEWAY | own)
        self._until(lambda: self._status("s3", "GET", f"/{BUCKET}") == 403)

    def stop(self) -> None:
        if process := self._running.get("s3"):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
        self.kill()

    def kill(self) -> None:
        self._end("s3")

    def signal(self, number: signal.Signals) -> None:
        """SIGSTOP makes requests hang, until SIGCONT."""
        self._running["s3"].send_signal(number)

    def check(self) -> None:
        """Raise if a process has ended without being told to."""
        for command, process in self._running.items():
            if process.poll() is not None:
                raise self._failure(command, f"exited with status {process.returncode}")

    def _make_keys(self) -> None:
        key, secret = secrets.token_hex(10), secrets.token_hex(20)
        identity = {
            "name": "streamagg",
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Read", "Write", "List"],  # an Admin's write would create any bucket
        }
        (self._folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self._ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def _run(self, command: str, flags: Mapping[str, object]) -> None:
        arguments = [f"-{name}={value}" for name, value in flags.items()]
        with (self._folder / f"{command}.log").open("wb") as log:
            self._running[command] = subprocess.Popen(
                ["/bin/sh", "-c", LEASH, "sh", self._weed or _find_weed(), command, *arguments],
                cwd=self._folder,
                env={"HOME": str(self._folder)},  # it would take keys and settings from ours
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _end(self, command: str) -> None:
        if process := self._running.pop(command, None):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def _until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise self._failure([*self._running][-1], f"was not ready in {START_SECONDS} s")
            time.sleep(0.1)

    def _status(self, part: str, method: str, path: str) -> int | None:
        connection = http.client.HTTPConnection(HOST, self._ports[f"{part}.port"], timeout=30)
        with closing(connection), suppress(OSError, http.client.HTTPException):
            connection.request(method, path, b"up" if method == "PUT" else None)
            return connection.getresponse().status
        return None

    def _failure(self, command: str, what: str) -> S3Error:
        lines = (self._folder / f"{command}.log").read_text(errors="replace").splitlines()
        return S3Error("\n".join([f"`weed {command}` {what}. The end of its log:", *lines[-30:]]))


def _find_weed() -> str:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = os.pathsep.join([str(cache / "streamagg/tools/bin"), *os.get_exec_path()])
    if found := shutil.which("weed", path=path):
        return found
    raise S3Error("A local S3 needs SeaweedFS's `weed` program, which .ci/run installs.")
