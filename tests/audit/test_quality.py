"""What the summary says of an audited campaign, and which labels it lets be done."""

import pytest

from streamagg.engine.spending.accounts import accounts_of
from tests.audit.crowds import Crowd
from tests.engine.driving import answer


def holds(measure, truth):
    low, high = measure["interval"]
    return low <= truth <= high


def test_an_audit_measures_accuracy_and_precision_ever_more_narrowly():
    crowd = Crowd().add(1000, 0.7, 0.7)
    assert crowd.quality is None
    widths = []
    for size in (20, 60, 200):
        quality = crowd.audit(size).quality
        assert holds(quality["accuracy"], crowd.accuracy())
        widths.append(quality["accuracy"]["interval"][1] - quality["accuracy"]["interval"][0])
    assert quality["audited"] == 280
    assert holds(quality["precision"], crowd.accuracy("done"))
    assert widths[0] > widths[1] > widths[2]
    assert widths[2] < 0.2


def test_gold_from_reviewing_mistakes_is_no_part_of_the_sample():
    crowd = Crowd().add(1000, 0.7, 0.7).audit(100)
    before = crowd.live.summary
    wrong = [row["task"] for row in crowd.rows() if row["label"] != crowd.truth[row["task"]]]
    after = crowd.label(wrong[:50]).live.summary
    assert after["quality"]["audited"] == 100
    assert after["gold_accuracy"] == before["gold_accuracy"]
    assert after["quality"]["accuracy"]["estimate"] > before["quality"]["accuracy"]["estimate"]


@pytest.mark.parametrize("end", [slice(60), slice(-60, None)])
def test_an_audit_of_the_most_or_least_doubtful_tasks_is_warned_of(end):
    crowd = Crowd().add(600, 0.7, 0.7)
    rows = sorted(crowd.rows(), key=lambda row: row["confidence"])
    assert "audit_atypical" in crowd.label([row["task"] for row in rows[end]], audit=True).warnings


def test_a_campaign_that_is_audited_whole_asks_for_nothing_more():
    crowd = Crowd().configure(target_precision=0.99).add(60, 0.7, 0.7).audit(60)
    assert crowd.warnings == []
    assert accounts_of(crowd.live.engine).forecast == 0


def test_the_draw_ignores_the_labels_and_goes_on_where_it_stopped():
    good = Crowd(1).add(200)
    poor = Crowd(2).add(200, 0.5, 0.5)
    draw = good.live.engine.to_audit(30)
    assert draw == poor.live.engine.to_audit(30) != poor.live.engine.to_audit(30, seed=1)
    assert good.audit(10).live.engine.to_audit(20) == draw[10:]


def test_removing_the_last_audit_label_removes_the_quality_and_the_lesson():
    crowd = Crowd().add(100)
    (task,) = crowd.live.engine.to_audit(1)
    assert crowd.audit(1).quality["audited"] == 1
    crowd.live.send({"type": "gold", "task": task, "label": None}).settle()
    assert crowd.quality is None
    assert crowd.live.engine.estimator.lesson is None


def test_nothing_is_done_until_the_audit_certifies_it():
    crowd = Crowd().configure(target_precision=0.9).add(600)
    assert (crowd.rows("done"), crowd.warnings) == ([], ["audit_needed"])
    assert crowd.audit(10).rows("done") == []
    assert crowd.quality["more_audits"] >= 12
    crowd.audit(140)
    assert (crowd.quality["more_audits"], crowd.warnings) == (0, [])
    assert len(crowd.rows("done")) > 0.7 * len(crowd.rows())
    assert crowd.accuracy("done") >= 0.9
    assert min(row["confidence"] for row in crowd.rows("done")) >= crowd.quality["threshold"] - 0.02


def test_a_crowd_that_agrees_on_the_wrong_label_is_never_certified():
    crowd = Crowd().add(600, 0.95, 0.95)
    for task in list(crowd.truth)[::3]:
        crowd.truth[task] = "yes" if crowd.truth[task] == "no" else "no"
    assert len(crowd.rows("done")) > 500
    crowd.configure(target_precision=0.9).audit(200)
    assert (crowd.rows("done"), crowd.warnings) == ([], ["target_unreachable"])


def test_tasks_that_came_after_the_audit_are_not_done_until_it_reaches_them():
    crowd = Crowd().configure(target_precision=0.9).add(400).audit(100)
    old = set(crowd.truth)
    crowd.add(400)
    assert (crowd.quality["unreached"], crowd.warnings) == (400, ["audit_behind"])
    assert {row["task"] for row in crowd.rows("done")} <= old
    assert crowd.quality["accuracy"]["interval"][0] < 0.5
    crowd.audit(crowd.quality["more_audits"] + 20)
    assert crowd.quality["unreached"] == 0
    assert len({row["task"] for row in crowd.rows("done")} - old) > 200


def test_tasks_that_came_between_the_draw_and_its_labels_are_not_reached():
    crowd = Crowd().configure(target_precision=0.9).add(400)
    drawn = crowd.live.engine.to_audit(100)
    crowd.add(800, 0.9, 0.2).label(drawn, audit=True)
    assert crowd.quality["unreached"] >= 800
    assert crowd.audit(3).quality["unreached"] > 700
    assert crowd.accuracy("done") >= 0.9


def test_a_banned_vote_does_not_make_a_task_older():
    crowd = Crowd().configure(target_precision=0.9).add(400)
    spam = [answer(f"t{n}", "spammer", "no") for n in range(400, 1200)]
    crowd.live.send(*spam, {"type": "ban", "worker": "spammer"})
    assert crowd.audit(100).add(800, 0.9, 0.2).quality["unreached"] == 800


@pytest.mark.parametrize("settings", [{"classes": ["yes", "no", "maybe"]}, {"min_answers": 2}])
def test_a_certificate_is_given_again_after_new_settings(settings):
    crowd = Crowd().configure(target_precision=0.9).add(400).audit(100).configure(**settings)
    assert len(crowd.rows("done")) > 200
    assert crowd.accuracy("done") >= 0.9


def test_dropping_the_target_brings_back_the_usual_status():
    crowd = Crowd().configure(target_precision=0.99).add(200).audit(10).add(200)
    assert crowd.rows("done") == []
    assert len(crowd.configure(target_precision=None).rows("done")) > 150
