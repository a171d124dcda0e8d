"""What real campaigns send. The cases that need only the engine are in tests/engine."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from streamagg.contract.events import Answer, Configure
from streamagg.demo.simulate import simulate
from streamagg.engine.publishing import views
from streamagg.engine.revising import votes_of
from streamagg.files.read import read_events
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics
from streamagg.models.methods import fit
from streamagg.offline.batch import run_online
from tests.cli.commands import run, serving
from tests.engine.driving import Live, answer
from tests.roles.running import Deployment, metric
from tests.waiting import eventually

EXPORTS = Path(__file__).parent / "files" / "exports"
# By export: each task's label and votes, and a change that marks one more answer as rejected.
PLATFORMS = {
    "label-studio.json": (
        {"1": ("finch", 3), "2": ("wren", 1), "3": (None, 0)},
        ('["finch"]}}], "was_cancelled": false', '["finch"]}}], "was_cancelled": true'),
    ),
    "mturk.csv": ({"3H1": ("finch", 2), "3H2": ("wren", 1)}, ("Submitted", "Rejected")),
    "toloka.tsv": (
        {"a.jpg | pond": ("finch", 2), "b.jpg | pond": ("wren", 1)},
        ("SUBMITTED", "REJECTED"),
    ),
    "zooniverse.csv": ({"5001": ("finch", 3), "5002": ("wren", 1)}, None),
    "appen.csv": ({"801": ("finch", 2), "802": ("wren", 1)}, ("602,,false", "602,,true")),
}


@pytest.fixture
def site(tmp_path):
    with closing(EmbeddedLog(tmp_path)) as log:
        Topics().create_missing(log, partitions=1)
        yield Deployment(log, Topics(), tmp_path / "store")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with (
        serving("intake,aggregator", folder / "serve.log", "--data-dir", folder),
        closing(EmbeddedLog(folder)) as log,
    ):
        yield Deployment(log, Topics(), folder / "store")


def labels_of(path, text):
    path.write_text(text)
    engine = run_online("default", read_events(path))
    rows = {row["task"]: (row["label"], row["answers"]) for row in views.all_labels(engine, 0)}
    return rows, views.summary_row(engine, len(rows), 0)["counts"]


def test_in_a_table_a_blank_is_a_counted_skip_and_na_is_a_class(tmp_path):
    rows, counts = labels_of(tmp_path / "a.csv", "task,worker,label\nt,a,\nt,b,NA\n")
    assert (rows, counts["skips"]) == ({"t": ("NA", 1)}, 1)


@pytest.mark.parametrize("pair", [(0, 1), (True, False)])
def test_numbers_booleans_and_padded_ids_come_back_as_written(tmp_path, pair):
    first, second = map(json.dumps, pair)
    lines = "\n".join(json.dumps(answer(t, "a", k)) for t, k in zip(("007", 7), pair, strict=True))
    for text in (lines, f"task,worker,label\n007,a,{first}\n7,a,{second}\n"):
        assert labels_of(tmp_path / "a", text)[0] == {"007": (first, 1), "7": (second, 1)}


def test_gold_publishes_the_fall_in_another_tasks_confidence():
    live = Live().send(answer("t1", "a", "x"), answer("t2", "a", "x")).settle()
    before = live.label("t2")
    after = live.send({"type": "gold", "task": "t1", "label": "y"}).settle().label("t2")
    assert after["version"] > before["version"]
    assert after["confidence"] < before["confidence"] - 0.02


@pytest.mark.parametrize("step", [1, -1])
def test_a_skip_that_is_undone_and_submitted_is_one_vote(step):
    events = [
        answer("t", "a", None, id=1, time=1),
        {"type": "retract", "id": 1, "time": 2},
        answer("t", "a", "x", id=2, time=3),
    ]
    live = Live()
    for event in events[::step]:
        live.send(event)
    assert (live.label("t")["label"], live.label("t")["answers"]) == ("x", 1)
    assert live.summary["counts"]["skips"] == 0


def test_an_id_counts_once_across_a_restart_and_a_backfill_still_completes_the_task(site):
    answers = [Answer(task="t", label="x", id=n, time=n) for n in range(6)]
    with site.serve("intake", "aggregator"):
        site.send(answers[2:4])
        site.settled(2)
    assert site.rows("labels")["t"]["status"] == "needs_more"
    with site.serve("intake", "aggregator"):
        site.send(answers[3:5])
        site.send(answers)
        counts = site.settled(10)["counts"]
    row = site.rows("labels")["t"]
    assert (row["answers"], row["status"], counts["superseded"]) == (6, "done", 4)


def test_an_answer_after_done_counts_and_a_metric_shows_the_waste(site):
    with site.serve("intake", "aggregator") as service:
        site.send([Answer(task="t", worker=worker, label="x") for worker in "abc"])
        site.settled(3)
        assert site.rows("labels")["t"]["status"] == "done"
        assert metric(service.url, "streamagg_answers_after_done") == 0
        site.send([Answer(task="t", worker="d", label="x")])
        site.settled(4)
        wasted = eventually(
            lambda: metric(service.url, "streamagg_answers_after_done"), lambda count: count > 0
        )
        assert wasted == 1
    assert site.rows("labels")["t"]["answers"] == 4


def test_a_warm_start_survives_a_new_class_and_a_renamed_one():
    crowd = simulate({"expert": 3, "ordinary": 5}, 200, 5, "xyz")
    early = [a for a in crowd.answers if "z" not in (a.label, crowd.truth[a.task])]
    weights = fit("laa-b", votes_of(run_online("default", early)), device="cpu").weights
    votes = votes_of(run_online("default", [*early, Configure(aliases={"x": "v"}), *crowd.answers]))
    result = fit("laa-b", votes, weights=weights, device="cpu")
    assert (result.warm, sorted(votes.classes)) == (True, ["v", "y", "z"])
    found = zip(votes.tasks, result.posterior.argmax(axis=1), strict=True)
    assert sum(votes.classes[k] == crowd.truth[t].replace("x", "v") for t, k in found) > 180


@pytest.mark.parametrize("name", PLATFORMS)
def test_an_export_sent_twice_counts_once_and_a_later_rejection_takes_its_vote(
    served, name, tmp_path
):
    labels, rejection = PLATFORMS[name]
    sent = 0

    def send(path, command=True):
        nonlocal sent
        events = read_events(path, name)
        if command:
            run("send", path, "--campaign", name, "--data-dir", served.store.parent)
        else:
            served.send(events)
        sent += len(events)
        eventually(
            lambda: served.summary(name),
            lambda summary: summary and summary["counts"]["events"] == sent,
        )
        served.settled(0, name)
        return [
            {key: {**row, "version": 0} for key, row in served.rows(topic, name).items()}
            for topic in ("labels", "workers")
        ]

    first = send(EXPORTS / name)
    assert {task: (row["label"], row["answers"]) for task, row in first[0].items()} == labels
    assert send(EXPORTS / name) == first
    if rejection:
        later = tmp_path / name
        later.write_text((EXPORTS / name).read_text().replace(*rejection))
        votes = sum(row["answers"] for row in send(later, command=False)[0].values())
        assert votes == sum(count for _, count in labels.values()) - 1
