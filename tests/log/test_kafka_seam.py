"""kafka-python's private parts stay behind patches/, and its shared parts stay as they were."""

import ast
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import streamagg

SOURCE = Path(streamagg.__file__).parent
KAFKA = SOURCE / "log" / "kafka"
PUBLIC_MODULES = {"kafka", "kafka.admin", "kafka.net.sasl.oauth", "kafka.structs"}
MEANT_FOR_SUBCLASSING = {"AbstractTokenProvider", "ConsumerRebalanceListener", "Serializer"}

USE_EVERY_CLIENT = """
import gc, inspect, sys
from contextlib import closing

import kafka.coordinator.assignors.cooperative_sticky  # the one module that `kafka` leaves out

# Python and kafka-python fill these for any client.
CACHES = {"__slotnames__", "__warningregistry__", "_VERSIONS", "_response_class_registry"}


def snapshot():
    found = {}

    def note(path, owner):
        for name, value in vars(owner).items():
            if name in CACHES:
                continue
            # Defaults and registries can change without being replaced.
            content = value.copy() if type(value) in (dict, list, set) else None
            found[f"{path}.{name}"] = (id(value), value, content)
            home = inspect.isclass(value) and f"{value.__module__}.{value.__qualname__}"
            if home == f"{path}.{name}":
                note(home, value)

    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "kafka":
            note(name, module)
    return found


before = snapshot()
assert "kafka.record.default_records.DefaultRecordBatch._read_msg" in before

import streamagg
from streamagg.contract.outputs import output_key
from streamagg.log.kafka.log import KafkaLog
from streamagg.log.protocol import Message
from streamagg.log.topics import Topics
from tests.log.driving import read, write

bootstrap, prefix = sys.argv[1:]
label = streamagg.TaskLabel(
    campaign="c", task="t", label="x", confidence=0.5, majority="x", probabilities={},
    answers=1, tie=False, status="done", source="online", version=1,
).model_dump_json()
topics = Topics(prefix)
with closing(KafkaLog(bootstrap)) as log:
    topics.create_missing(log, 1)
    write(log, [Message(topics.answers, output_key("c", "t"), label.encode())])
    with closing(log.join(prefix, topics.answers)) as member:
        (record,) = read(member, 1)
        member.commit([Message(topics.labels, record.key, record.value)], {0: 1})
with streamagg.subscribe(kafka=bootstrap, prefix=prefix) as labels:
    assert [value.task for _, value in labels.catch_up()] == ["t"]

del member
gc.collect()
after = snapshot()
print(*sorted(name for name in before | after if before.get(name) != after.get(name)))
"""


def test_our_clients_leave_kafka_pythons_modules_and_classes_unchanged(kafka, prefix):
    command = [sys.executable, "-c", USE_EVERY_CLIENT, kafka, prefix]
    assert subprocess.check_output(command, cwd=SOURCE.parent, text=True).split() == []


def imports_of_kafka(tree):
    """Each as its module, and the name that it is known by."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom | ast.Import):
            for alias in node.names:
                module = getattr(node, "module", None) or alias.name
                if module.partition(".")[0] == "kafka":
                    yield module, alias.asname or alias.name


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_uses(text):
    """Clients have no types, so every private name of another object counts."""
    tree = ast.parse(text)
    imported = set()
    for module, name in imports_of_kafka(tree):
        imported.add(name)
        if module not in PUBLIC_MODULES or is_private(name):
            yield f"{module}.{name}"
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            if ast.unparse(node.value) != "self":
                yield ast.unparse(node)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr"):
            if is_private(getattr(node.args[1], "value", "")):
                yield ast.unparse(node)
        elif isinstance(node, ast.ClassDef):
            yield from {ast.unparse(base) for base in node.bases} & imported - MEANT_FOR_SUBCLASSING


@pytest.mark.parametrize(
    "text",
    [
        "self._consumer._fetcher",
        "getattr(consumer, '_fetcher')",
        "from kafka.consumer.fetcher import Fetcher",
        "import kafka.net.manager",
        "from kafka import KafkaConsumer\nclass Ours(KafkaConsumer): ...",
    ],
)
def test_each_way_to_reach_a_private_part_is_noticed(text):
    assert len(list(private_uses(text))) == 1


def test_only_the_patches_use_private_parts():
    uses = {path.name: list(private_uses(path.read_text())) for path in KAFKA.glob("*.py")}
    assert "cluster.py" in uses
    assert {name: found for name, found in uses.items() if found} == {}


def test_no_other_folder_imports_the_client():
    paths = [path for path in SOURCE.rglob("*.py") if KAFKA not in path.parents]
    assert [path for path in paths if list(imports_of_kafka(ast.parse(path.read_text())))] == []


def test_the_patches_were_written_for_the_installed_version():
    assert version("kafka-python") == "3.0.13", "See docs/developers/kafka-python.md, on upgrading."
