"""Runs the real command in other processes."""

import csv
import io
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from tests.roles.running import get
from tests.waiting import eventually

COMMAND = [sys.executable, "-m", "streamagg"]


def environment(**more):
    return {k: v for k, v in os.environ.items() if not k.startswith("STREAMAGG_")} | more


def run(*arguments, status=0, cwd=None, **variables):
    command = [*COMMAND, *map(str, arguments)]
    env = environment(**variables)
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, cwd=cwd)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def table(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def write_answers(path, answers):
    rows = "".join(f"{a.task},{a.worker},{a.label}\n" for a in answers)
    path.write_text(f"task,worker,label\n{rows}")
    return path


@contextmanager
def serving(roles, output, *arguments):
    """Yield a ready `serve` process, which has its address in `url`."""
    command = [*COMMAND, "serve", "--roles", roles, "--port", "0", *map(str, arguments)]
    with output.open("w") as stream:
        process = subprocess.Popen(command, stderr=stream, env=environment())

    def address():
        assert process.poll() is None, output.read_text()
        return re.search(r"metrics at (\S+)/metrics", output.read_text())

    try:
        process.url = eventually(address)[1]
        eventually(lambda: address() and get(f"{process.url}/readyz")[0] == 200)
        yield process
    finally:
        process.terminate()
        process.wait(60)
