"""The campaign object and `aggregate`, as a user calls them."""

import gc
import io
import subprocess
import sys

import pandas as pd
import pytest

import streamagg
from streamagg import Campaign, Configure, InputError, Retract, aggregate
from streamagg.demo.simulate import simulate
from tests.cli.commands import run

CROWD = simulate({"expert": 2, "ordinary": 4, "spammer": 2}, 200, 4, "abc", seed=3)
FRAME = pd.DataFrame(
    [(a.task, a.worker, a.label) for a in CROWD.answers], columns=["task", "worker", "label"]
)


def test_names_are_imported_only_when_used():
    script = """
import sys, streamagg
assert not {"numpy", "pydantic"} & set(sys.modules)
streamagg.Answer, streamagg.subscribe
assert not {"numba", "pandas", "kafka"} & set(sys.modules)
for name in streamagg.__all__:
    getattr(streamagg, name)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not hasattr(streamagg, "Campain")


@pytest.mark.parametrize(("method", "workers"), [("ebcc", False), ("online", True)])
def test_aggregate_gives_what_the_command_prints(tmp_path, method, workers):
    frame = FRAME.copy()
    frame.loc[0, "label"] = frame.loc[0, "label"].upper()
    frame.loc[5, "label"] = None
    frame.loc[::7, "time"] = "2026-03-01T09:30:00Z"
    frame = pd.concat([frame, frame.tail(20).assign(label="a", time=None)])
    gold = pd.Series(CROWD.truth, name="label").rename_axis("task").tail(10)
    frame.to_csv(tmp_path / "answers.csv", index=False)
    gold.to_csv(tmp_path / "gold.csv")

    flags = ["--gold=gold.csv", f"--method={method}", *["--workers"] * workers]
    printed = run("aggregate", "answers.csv", *flags, cwd=tmp_path).stdout
    ours = aggregate(frame, gold=gold, method=method, workers=workers)
    expected, got = (pd.read_csv(io.StringIO(text)) for text in (printed, ours.to_csv()))
    pd.testing.assert_frame_equal(got, expected, atol=1e-9, rtol=0)


def test_answers_one_at_a_time_end_where_a_frame_does():
    campaign = Campaign()
    for answer in CROWD.answers:
        campaign.answer(answer.task, answer.worker, answer.label)
    pd.testing.assert_frame_equal(campaign.labels(), aggregate(FRAME, method="online"))


@pytest.mark.parametrize("enabled", [False, True])
def test_the_garbage_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(InputError):
            Campaign().add(FRAME.assign(task=None))
        aggregate(FRAME, method="online")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_each_answer_moves_its_task_at_once():
    campaign, seen = Campaign("birds"), []
    for worker in ("ann", "bo", "cy", "di"):
        campaign.answer("t1", worker, "wren")
        seen.append(campaign.label("t1"))
    assert [label.answers for label in seen] == [1, 2, 3, 4]
    assert [seen[0].status, seen[-1].status] == ["needs_more", "done"]
    assert seen[0].version < seen[1].version
    assert (seen[0].campaign, campaign.worker("ann").answers) == ("birds", 1)


def test_gold_reaches_the_other_tasks_of_its_workers():
    campaign = Campaign()
    campaign.add(Configure(classes=["x", "y"]))
    campaign.add([{"task": task, "worker": "a", "label": "x"} for task in ("t1", "t2")])
    before = campaign.label("t2").confidence
    campaign.gold("t1", "y")
    assert (campaign.label("t1").label, campaign.label("t1").source) == ("y", "gold")
    assert campaign.label("t2").confidence < before
    campaign.gold("t1", None)
    assert campaign.label("t1").label == "x"


def test_bans_and_retractions_take_votes_out():
    campaign = Campaign()
    campaign.answer(1, "a", "x", id=7)
    campaign.answer(1, "b", "y")
    campaign.ban("a")
    assert (campaign.label(1).label, campaign.worker("a").flags) == ("y", ["banned"])
    campaign.unban("a")
    assert campaign.label("1").answers == 2
    campaign.add(Retract(id=7))
    assert campaign.label(1.0).answers == 1
    campaign.add({"type": "retract", "task": 1, "all": True})
    for look in (lambda: campaign.label(1), lambda: campaign.label(2), lambda: campaign.worker(3)):
        with pytest.raises(KeyError):
            look()
    assert campaign.labels().empty


def test_an_untimed_answer_follows_all_before_it():
    campaign = Campaign()
    campaign.answer("t", "a", "x", time="2099-01-01")
    campaign.answer("t", "a", "y", time="2020-01-01")
    assert campaign.label("t").label == "x"
    for label in "yx":
        campaign.answer("t", "a", label)
        assert campaign.label("t").label == label


def test_a_campaign_can_be_revised_again_and_again():
    campaign = Campaign()
    campaign.add(FRAME)
    campaign.revise("ds")
    first = campaign.labels()
    assert set(first.source) == {"revised"}
    campaign.revise("mv")
    assert not campaign.labels().confidence.equals(first.confidence)
    campaign.ban("spammer-1")
    assert set(campaign.labels().source) == {"revised", "online"}
    campaign.revise("bwa")
    summary = campaign.summary()
    assert set(campaign.labels().source) == {"revised"}
    assert (summary.counts["revisions"], summary.revision.method) == (3, "bwa")
    assert summary.counts["tasks"] == 200


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([{"task": "t", "label": "x"}, {"task": "u"}], "event 1 .*label: is missing"),
        ([("t", "w", "x")], "expected an event or a dict, not tuple"),
        ("answers.csv", "expected a frame or events, not str"),
        ({"campaign": "fish", "task": "t", "label": "x"}, "is for 'fish'"),
        (FRAME.assign(task=[*FRAME.task[:-1], None]), "row 799 .*task: must not be null"),
    ],
)
def test_bad_events_are_named_and_change_nothing(events, message):
    campaign = Campaign()
    with pytest.raises(InputError, match=message):
        campaign.add(events)
    assert campaign.summary().counts["events"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "best"}, "one of online, auto, mv"), ({"seed": -1}, "seed must be")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        aggregate(FRAME, **options)
