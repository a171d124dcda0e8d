"""Apache Kafka's console consumer and producer, from its own jars."""

import hashlib
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.programs import TOOLS, need

POM = Path(__file__).with_name("pom.xml")
CLASSES = {"consumer": "consumer.ConsoleConsumer", "producer": "ConsoleProducer"}


def write_scripts(folder):
    """Write stand-ins for the distribution's launch scripts, which the jars come without."""
    java = [need("java"), "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", f"{_jars()}/*"]
    for name, main in CLASSES.items():
        script = folder / f"kafka-console-{name}.sh"
        script.write_text(
            f'#!/bin/sh\nexec {shlex.join(java)} org.apache.kafka.tools.{main} "$@"\n'
        )
        script.chmod(0o755)


def _jars():
    folder = TOOLS.parents[1] / f"console-{hashlib.sha256(POM.read_bytes()).hexdigest()[:16]}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            shutil.copy(POM, scratch)
            goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run([need("mvn"), "-B", "-q", *goal], cwd=scratch, check=True)
            Path(scratch, "jars").rename(folder)  # so that half a fetch never passes for a whole
    return folder
