"""The store on a real S3 server."""

import re
import signal
import traceback
from contextlib import closing

import pytest

from services.s3 import LocalS3
from streamagg.demo.simulate import simulate
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics
from streamagg.store import s3
from streamagg.store.folder import Folder
from streamagg.store.store import Store, StoreError
from tests.cli.commands import serving
from tests.programs import need
from tests.roles.running import Deployment, metric
from tests.store.test_store import TestAnyStore, offsets, save  # noqa: F401
from tests.waiting import eventually


@pytest.fixture(scope="module")
def server():
    with LocalS3(need("weed")) as server:
        yield server


@pytest.fixture
def url(server, prefix, monkeypatch):
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return f"{server.url}/{prefix}"


def failure(act):
    """All that a log could show of it."""
    with pytest.raises(StoreError) as caught:
        act()
    return "".join(traceback.format_exception(caught.value))


def test_a_missing_bucket_does_not_look_empty(url):
    store = Store("s3://no-such-bucket/path")
    for act in (lambda: offsets(store), lambda: save(store, 1), lambda: store.load_weights("", "")):
        assert "the bucket does not exist" in failure(act)


@pytest.mark.parametrize(
    ("variable", "ending", "complaint"),
    [
        ("AWS_ACCESS_KEY_ID", "x", "does not know the access key"),
        ("AWS_SECRET_ACCESS_KEY", "x", "the secret key is wrong"),
        ("AWS_ACCESS_KEY_ID", "\n", "cannot"),
    ],
)
def test_wrong_keys_are_named_and_not_shown(server, url, variable, ending, complaint, monkeypatch):
    monkeypatch.setenv(variable, server.environment[variable] + ending)
    store = Store(url)
    for act in (lambda: offsets(store), lambda: save(store, 1), lambda: store.load_weights("", "")):
        shown = failure(act)
        assert complaint in shown
        assert server.environment["AWS_ACCESS_KEY_ID"] not in shown
        assert server.environment["AWS_SECRET_ACCESS_KEY"] not in shown


def test_a_server_that_is_down_is_named_and_then_used_again(server, url):
    store = Store(url)
    saved = save(store, 1)
    server.kill()
    try:
        for act in (lambda: store.load_blob(saved, "c"), lambda: save(store, 2)):
            assert "does not answer" in failure(act)
    finally:
        server.start()
    assert store.load_blob(save(store, 2, saved.blobs, "other"), "c")[0] == {"at": 1}


@pytest.mark.timeout(60, func_only=True)
def test_a_server_that_hangs_is_given_up_on(server, url, monkeypatch):
    monkeypatch.setattr(s3, "SILENCE_SECONDS", 0.2)
    monkeypatch.setattr(s3, "_SLOWEST_UPLOAD", 1e9)
    folder = Folder(url)
    server.signal(signal.SIGSTOP)
    try:
        assert "does not answer" in failure(lambda: folder.names("a"))
        assert "does not answer" in failure(lambda: folder.read("a"))
        # More than the sockets' buffers take, so that it is the sending that hangs.
        assert "does not answer" in failure(lambda: folder.write("a", bytes(20 << 20)))
    finally:
        server.signal(signal.SIGCONT)


def test_serve_checkpoints_outlasts_an_outage_and_restores(server, url, tmp_path):
    answers = simulate({"expert": 2, "ordinary": 5}, 60, 5, "xyz").answers
    output = tmp_path / "serve.log"
    flags = ["--data-dir", tmp_path, "--store", url, "--partitions", 1, "--checkpoint-every", 0.2]
    with closing(EmbeddedLog(tmp_path)) as log:
        deployment = Deployment(log, Topics(), url)
        with serving("intake,aggregator", output, *flags) as process:
            deployment.send(answers[:100])
            eventually(lambda: metric(process.url, "streamagg_checkpoints_total", outcome="saved"))
            server.kill()
            try:
                deployment.send(answers[100:200])
                deployment.settled(200)
                eventually(lambda: "does not answer" in output.read_text())
            finally:
                server.start()
        assert server.environment["AWS_SECRET_ACCESS_KEY"] not in output.read_text()
        deployment.send(answers[200:])
        with serving("intake,aggregator", output, *flags):
            assert deployment.settled(300)["counts"]["answers"] == 300
            eventually(lambda: deployment.published() == deployment.replayed())
    assert re.search(r"checkpoint at [1-9]", output.read_text())
    assert not (tmp_path / "store").exists()
