"""When revisions are asked for, and what they do."""

import math

import pytest

from streamagg import journal
from streamagg.contract.errors import FormatError
from streamagg.engine.schedule import MIN_VOTES
from tests.engine.driving import Live, answer, revision

SAYS_Y = {"t": [0.1, 0.9], "u": [0.1, 0.9]}


@pytest.fixture
def live():
    votes = [answer(t, w, k, id=t + w) for t in "tu" for w, k in zip("abc", "xxy", strict=True)]
    return Live().send(*votes, answer("t", "d", "x"))


def sources(live):
    return live.label("t")["source"], live.label("u")["source"]


def test_a_revision_replaces_labels_and_rerates_workers(live):
    before = live.worker("c")["accuracy"]
    live.apply(revision(0, SAYS_Y, ["x", "y"]))
    row = live.label("t")
    assert (row["label"], row["majority"], row["source"]) == ("y", "x", "revised")
    assert row["confidence"] == pytest.approx(0.9)
    assert live.worker("c")["accuracy"] > before
    assert (live.summary["revision"]["changed"], live.summary["counts"]["revisions"]) == (2, 1)


def test_later_answers_multiply_the_revised_posterior(live):
    live.send(*(answer("t", f"late{n}", "x") for n in range(12)))
    live.apply(revision(0, SAYS_Y, ["x", "y"]))
    assert (live.label("t")["label"], live.label("u")["label"]) == ("x", "y")
    assert sources(live) == ("revised", "revised")


def test_classes_are_matched_by_name(live):
    live.send(answer("v", "a", "z")).apply(revision(0, {"t": [0.9, 0.1]}, ["y", "x"]))
    assert list(live.label("t")["probabilities"]) == ["y", "x", "z"]


@pytest.mark.parametrize("revised_first", [True, False])
@pytest.mark.parametrize(
    "event",
    [
        answer("t", "a", "y", id="ta"),
        {"type": "retract", "id": "ta"},
        {"type": "retract", "task": "t", "worker": "a"},
        {"type": "ban", "worker": "d"},
    ],
)
def test_a_revision_does_not_apply_to_a_task_changed_since_its_base(live, event, revised_first):
    if revised_first:
        live.apply(revision(0, SAYS_Y, ["x", "y"])).send(event)
    else:
        live.send(event).apply(revision(0, SAYS_Y, ["x", "y"]))
    assert sources(live) == ("online", "revised")


def test_an_alias_lifts_the_revision_only_from_tasks_that_it_touches(live):
    live.send(answer("t", "e", "z"))
    live.apply(revision(1, {"t": [0.1, 0.8, 0.1], "u": [0.1, 0.8, 0.1]}, ["x", "y", "z"]))
    live.send({"type": "configure", "aliases": {"z": "x"}})
    assert sources(live) == ("online", "revised")
    assert live.label("u")["probabilities"] == pytest.approx({"y": 0.8, "x": 0.2})


@pytest.mark.parametrize("base", [0, 1])
def test_a_revision_that_is_not_newer_is_ignored(live, base):
    live.tick().apply(revision(1, SAYS_Y, ["x", "y"])).apply(revision(base, SAYS_Y, ["y", "x"]))
    assert (live.last, live.label("t")["label"]) == ({}, "y")


def test_a_posterior_that_is_not_a_number_is_ignored(live):
    live.apply(revision(0, {"t": [math.nan, 1], "u": [0.1, 0.9]}, ["x", "y"]))
    assert sources(live) == ("online", "revised")


def test_a_large_revision_goes_out_over_several_records():
    tasks = [f"t{n}" for n in range(5000)]
    live = Live().send(*(answer(task, "a", "x") for task in tasks)).settle()
    live.apply(revision(live.offset, dict.fromkeys(tasks, (1.0,)), ["x"]))
    assert 0 < len(live.last) < len(tasks)
    assert not live.summary["settled"]
    assert {row["source"] for row in live.settle().rows("labels").values()} == {"revised"}
    assert live.summary["settled"]


def test_republishing_makes_every_key_due_again(live):
    keys = set(live.settle().table)
    assert set(live.apply(journal.Republish()).last) == keys


def grow(live, votes):
    return live.send(*(answer(f"t{live.sent + n}", "a", "x") for n in range(votes)))


def revised(live):
    return live.apply(revision(live.offset, {}, ["x"]))


def test_growth_asks_for_a_revision():
    live = grow(Live(), 2000).tick(0)
    assert live.partition.jobs == {"c": live.offset}
    assert not grow(revised(live), 999).tick(1).partition.jobs
    assert grow(live, 1).tick(2).partition.jobs


def test_time_asks_for_a_revision_while_answers_trickle():
    live = revised(grow(Live(), 2000).tick(0))
    for now in range(5, 300, 5):
        assert not grow(live, 1).tick(now).partition.jobs
    assert grow(live, 1).tick(300).partition.jobs


def test_quiet_asks_for_one_last_revision_and_then_for_no_tick():
    live = grow(Live(), MIN_VOTES).tick(100).tick(100)
    assert live.partition.wakes == {"c": 110}
    assert not live.tick(109).partition.jobs
    assert live.tick(110).partition.jobs
    assert revised(live).tick(111).partition.wakes == {}


def test_a_small_campaign_is_retrained_on_request_only():
    live = grow(Live(), MIN_VOTES - 1).tick(0).tick(10_000)
    assert not live.partition.jobs
    assert live.send({"type": "retrain"}).tick(10_001).partition.jobs


def test_a_lost_job_is_asked_for_again_ever_more_slowly():
    live = grow(Live(), 2000).tick(0)
    asked = [live.tick(now).partition.jobs["c"] == live.offset for now in (299, 300, 899, 900)]
    assert asked == [False, True, False, True]


@pytest.mark.parametrize(
    "value", [None, b"junk", b"[]", b'{"format":99,"kind":"pack"}', b'{"format":1,"kind":"new"}']
)
def test_an_unknown_journal_record_is_refused(value):
    with pytest.raises(FormatError):
        journal.decode(value)


def test_a_revision_from_the_future_is_ignored(live):
    assert live.apply(revision(1000, SAYS_Y, ["x", "y"])).last == {}


@pytest.mark.parametrize("revised_first", [True, False])
def test_a_vote_for_a_class_that_the_revision_lacks_lifts_it(live, revised_first):
    if revised_first:
        live.apply(revision(0, SAYS_Y, ["x", "y"])).send(answer("t", "e", "new"))
    else:
        live.send(answer("t", "e", "new")).apply(revision(0, SAYS_Y, ["x", "y"]))
    assert sources(live) == ("online", "revised")


def test_narrower_classes_do_not_make_a_revision_certain(live):
    live.send(answer("v", "a", "z"))
    live.apply(revision(1, {"t": [0.9, 0.05, 0.05], "u": [0.5, 0.01, 0.49]}, ["x", "y", "z"]))
    assert sources(live.send({"type": "configure", "classes": ["x", "y"]})) == ("revised", "online")


def test_a_revision_of_one_vote_fades_as_others_come():
    live = Live().send(answer("t", "a", "x"), answer("u", "a", "y"))
    live.apply(revision(0, {"t": [0.95, 0.05]}, ["x", "y"]))
    assert live.send(*(answer("t", worker, "y") for worker in "bcd")).label("t")["label"] == "y"
