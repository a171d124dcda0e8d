"""The `streamagg serve` processes of a deployment."""

import itertools
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from signal import SIGKILL, SIGSTOP, SIGTERM, SIGUSR1, Signals

import psutil

_ROOT = Path(__file__).parents[2]


class Replica:
    """One process with one role. Its log is FOLDER/NAME.log."""

    def __init__(self, role: str, name: str, folder: Path) -> None:
        self.role, self.name = role, name
        self.doomed = False  # whether the harness means it to end
        self.log = folder / f"{name}.log"
        self._trap = folder / f"{name}.trap"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]

    def start(self, mutation: str, flags: Sequence[str], variables: Mapping[str, str]) -> None:
        launcher = ["-m", "benchmarks.chaos.launch", str(self.log.parent), self.name, mutation]
        serve = ["serve", "--roles", self.role, "--port", str(self._port), *flags]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STREAMAGG_")}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, *launcher, *serve],
                cwd=_ROOT,
                env={**inherited, "OMP_NUM_THREADS": "1", **variables},
                stdin=subprocess.PIPE,  # it ends when this closes
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def ready(self) -> bool:
        return self._get("/readyz") is not None

    def metric(self, sample: str) -> float:
        """The sum of the samples that start with `streamagg_` and this. 0 if it does not answer."""
        lines = (self._get("/metrics") or "").splitlines()
        return sum(float(x.split()[-1]) for x in lines if x.startswith(f"streamagg_{sample}"))

    def ended(self) -> bool:
        return self.process.poll() is not None

    def frozen(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return bool(psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)
        return False

    def training_child(self) -> psutil.Process | None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children():
                if "--multiprocessing-fork" in child.cmdline():
                    return child
        return None

    def signal(self, number: Signals) -> None:
        self.doomed |= number in (SIGKILL, SIGTERM)
        self.process.send_signal(number)

    def set_trap(self, window: str, number: Signals) -> None:
        self.doomed |= number == SIGKILL
        self._trap.with_suffix(".sprung").unlink(missing_ok=True)
        self._trap.write_text(f"{window} {number.value}")

    def clear_trap(self) -> None:
        self._trap.unlink(missing_ok=True)

    def offsets_at_stake(self) -> dict[int, int]:
        """What it was about to commit when its trap sprang."""
        offsets = json.loads(self._trap.with_suffix(".sprung").read_text())
        return {int(partition): offset for partition, offset in offsets.items()}

    def close(self) -> None:
        self.signal(SIGKILL)
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()

    def _get(self, path: str) -> str | None:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=3)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        except (OSError, HTTPException):
            return None
        finally:
            connection.close()


class Fleet:
    """Starts replicas, and notices those that end unasked. Safe to share between threads."""

    def __init__(
        self, folder: Path, flags: Sequence[str], variables: Mapping[str, str], mutation: str
    ) -> None:
        self.folder = folder
        self.crashes: list[str] = []
        self._launch = mutation, flags, variables
        self._replicas: list[Replica] = []
        self._numbers = itertools.count()
        self._lock = threading.RLock()

    def add(self, role: str, *, held: bool = False) -> Replica:
        """A `held` one freezes just before it joins its group."""
        with self._lock:
            replica = Replica(role, f"{role}-{next(self._numbers)}", self.folder)
            if held:
                replica.set_trap("joining", SIGSTOP)
            replica.start(*self._launch)
            self._replicas.append(replica)
            return replica

    def of(self, role: str) -> list[Replica]:
        """The running ones. One that has crashed is noted and replaced, as Kubernetes would."""
        with self._lock:
            for replica in [r for r in self._replicas if r.ended()]:
                self._replicas.remove(replica)
                if not replica.doomed:
                    last = replica.log.read_text().strip().rpartition("\n")[2]
                    self.crashes.append(f"{replica.name} exited with: {last}")
                    self.add(replica.role)
                replica.close()
            return [replica for replica in self._replicas if replica.role == role]

    def dump_stacks(self) -> None:
        """Into their logs, to show where they are stuck."""
        with self._lock:
            for replica in self._replicas:
                replica.signal(SIGUSR1)

    def close(self) -> None:
        with self._lock:
            while self._replicas:
                self._replicas.pop().close()
