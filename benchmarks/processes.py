"""Runs a program beside a benchmark, and measures it from outside. Linux only."""

import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

PATIENCE_SECONDS = 1800


class RunError(Exception):
    """The system under test ended, hung or gave a wrong output, so the run has no figure."""


class Process:
    """A context manager that kills it at the end. Without a `log`, it shares our output."""

    def __init__(self, command: Sequence[str | Path], log: Path | None = None) -> None:
        self._log = log
        # Settings in the environment could point it at another broker, or change what is measured.
        ours = ("streamagg_", "quix_")
        variables = {k: v for k, v in os.environ.items() if not k.lower().startswith(ours)}
        output = log.open("ab") if log else None
        self._process = subprocess.Popen(command, env=variables, stdout=output, stderr=output)
        self._status = psutil.Process(self._process.pid)
        if output:
            output.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            children = self._status.children(recursive=True)
            self._process.kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self._process.wait()

    def check(self) -> None:
        if (code := self._process.poll()) is not None:
            tail = self._log.read_text(errors="replace")[-2000:] if self._log else ""
            raise RunError(f"{self._process.args!r} ended with status {code}\n{tail}")

    def wait_for(self, what: str, reached: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not reached():
            self.check()
            if time.monotonic() > deadline:
                raise RunError(f"waited {PATIENCE_SECONDS} s for {what}")
            time.sleep(0.05)

    def cpu_seconds(self) -> float:
        times = self._status.cpu_times()
        return times.user + times.system

    def resident_bytes(self) -> int:
        return int(self._status.memory_info().rss)

    def stop(self) -> int:
        """End it by SIGTERM. Returns its peak resident bytes, its last work included."""
        # Not from wait4, whose peak starts at the size of the parent.
        status, peak = Path(f"/proc/{self._process.pid}/status"), 0
        self._process.terminate()
        while self._process.poll() is None:
            with suppress(OSError):
                if found := re.search(r"VmHWM:\s*(\d+) kB", status.read_text()):
                    peak = int(found[1]) << 10
            time.sleep(0.005)
        if self._process.returncode:
            self.check()
        return peak


class Server(Process):
    """`streamagg serve`, from the tree in the working directory."""

    def __init__(self, roles: str, flags: Sequence[str], log: Path | None = None) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        serve = ["serve", "--roles", roles, "--port", str(port), *flags]
        super().__init__([sys.executable, "-m", "streamagg", *serve], log)

    def wait_until_ready(self) -> None:
        self.wait_for("it to be ready", lambda: self.get("/readyz"))

    def get(self, path: str) -> str:
        """Empty if it refuses or does not answer."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), direct.open(self.url + path, timeout=30) as response:
            return str(response.read().decode())
        return ""

    def metric(self, sample: str) -> float:
        """The sum of the samples that start with `streamagg_` and this."""
        lines = self.get("/metrics").splitlines()
        return sum(float(x.split()[-1]) for x in lines if x.startswith(f"streamagg_{sample}"))
