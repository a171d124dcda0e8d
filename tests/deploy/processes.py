"""Runs servers for the length of a `with` block."""

import socket
import subprocess
from contextlib import contextmanager

from tests.waiting import eventually


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Process(subprocess.Popen):
    def __init__(self, command, output, **options):
        self.output = output
        with output.open("wb") as stream:
            options = {"stdout": stream, "stderr": stream} | options
            super().__init__(list(map(str, command)), **options)

    def until(self, look, seconds=240):
        """Wait for `look` to find something, unless the process ends first."""

        def alive_and_found():
            assert self.poll() is None, self.output.read_text()[-3000:]
            return look()

        return eventually(alive_and_found, seconds=seconds)


@contextmanager
def running(command, output, **options):
    process = Process(command, output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
