"""What the report says, against what the campaign and its known truth say."""

import re
from collections import Counter

import numpy as np
import pytest

from streamagg import Answer, Campaign, Configure
from streamagg.offline.report import curve
from streamagg.offline.report.axes import linear_axis, log_axis
from streamagg.offline.report.wording import percent, span
from tests.report.reading import CROWD, campaign_of, part, rows, share, words


def curve_of(page):
    return {name: cells for name, *cells in rows(part(page, "curve"))}


def first_answers(count):
    seen = Counter()
    for answer in CROWD.answers:
        seen[answer.task] += 1
        if seen[answer.task] <= count:
            yield answer


def test_without_an_audit_it_claims_no_accuracy():
    campaign = campaign_of(CROWD.answers)
    campaign.gold("t1", CROWD.truth["t1"])
    page = campaign.report()
    assert "there is no audit. Votes alone cannot say" in words(part(page, "quality"))
    assert "interval" not in part(page, "quality")
    assert "This is not accuracy" in words(part(page, "curve"))
    assert "Majority" not in part(page, "curve")
    assert part(page, "labels-by-audit") is None


def test_it_gives_the_summarys_quality_and_certificate():
    campaign = campaign_of(CROWD.answers, audits=200, target_precision=0.85)
    summary = campaign.summary()
    text = words(part(campaign.report(), "quality"))
    assert "Certified: at least 85% of the labels marked done are right" in text
    assert f"{summary.counts['done']} of 600 tasks are done" in text
    shown = re.findall(r"(\S+%) right, with a 90% interval of (\S+) to (\S+)", text)
    measures = summary.quality.accuracy, summary.quality.precision
    for figures, measure in zip(shown, measures, strict=True):
        expected = [measure.estimate, *measure.interval]
        assert [share(figure) for figure in figures] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(
    ("audits", "truth", "said"),
    [
        (0, CROWD.truth, "the target precision of 90% is not certified"),
        (5, CROWD.truth, "more audited tasks would be likely to show it"),
        (100, {task: "finch" if int(task[1:]) % 2 else "wren" for task in CROWD.truth}, "unlikely"),
    ],
)
def test_it_says_when_a_target_is_not_certified(audits, truth, said):
    page = campaign_of(CROWD.answers, audits, truth, target_precision=0.9).report()
    assert said in words(part(page, "quality"))
    assert "Certified:" not in page


def test_it_says_which_tasks_came_after_the_audit():
    campaign = campaign_of(CROWD.answers[:1000], audits=60)
    campaign.add(CROWD.answers[1000:])
    unreached = campaign.summary().quality.unreached
    assert f"cannot speak for {unreached} tasks" in words(campaign.report())


def test_each_point_is_a_campaign_that_was_stopped_early_and_saw_no_gold():
    campaign = campaign_of(CROWD.answers)
    audited = campaign.to_audit(200)
    shown = curve_of(campaign_of(CROWD.answers, audits=200).report())
    assert shown["Answers spent"] == ["600", "1,200", "1,800", "2,400", "3,000"]
    for limit in range(1, 6):
        labels = campaign_of(list(first_answers(limit))).labels().loc[audited]
        truth = [CROWD.truth[task] for task in audited]
        for row, column in (("Weighted vote", "label"), ("Majority vote", "majority")):
            expected = (labels[column] == truth).mean()
            assert share(shown[row][limit - 1]) == pytest.approx(expected, abs=0.011)


def test_audit_labels_do_not_flatter_a_crowd_that_knows_nothing():
    rng = np.random.default_rng(0)
    truth = {task: rng.choice(["finch", "gull", "wren"]) for task in CROWD.truth}
    page = campaign_of(CROWD.answers, 300, truth).report()
    assert max(map(share, curve_of(page)["Weighted vote"])) < 0.42
    matrix = [cells[1:-1] for cells in rows(part(page, "labels-by-audit"))[2:]]
    counts = np.array([[int(cell.replace("·", "0")) for cell in row] for row in matrix])
    assert counts.sum() == 300
    assert np.trace(counts) < 0.42 * 300


def test_a_large_campaigns_curve_is_from_a_sample_that_holds_the_audit(monkeypatch):
    campaign = campaign_of(CROWD.answers, audits=100)
    whole = curve_of(campaign.report())
    monkeypatch.setattr(curve, "_MOST_VOTES", 1500)
    page = campaign.report()
    assert "a sample of 300 tasks" in words(part(page, "curve"))
    assert "100 audited tasks" in words(part(page, "curve"))
    for row in ("Answers spent", "Majority vote"):
        assert curve_of(page)[row] == whole[row]


def test_classes_workers_and_doubts_are_the_campaigns():
    campaign = campaign_of(CROWD.answers)
    labels = campaign.labels()
    doubtful = labels.sort_values("confidence", kind="stable")
    task = doubtful.index[0]
    campaign.add({"type": "task", "task": task, "content": {"text": "Small and brown"}})
    page = campaign.report()

    shares = rows(part(page, "classes"))[1:4]
    assert {row[0]: int(row[2]) for row in shares} == labels["label"].value_counts().to_dict()
    on_wrens = Counter(a.label for a in CROWD.answers if labels["label"][a.task] == "wren")
    expected = [percent(on_wrens[name] / on_wrens.total(), 0) for name in sorted(on_wrens)]
    assert rows(part(page, "votes-by-label"))[-1][:4] == ["wren", *expected]

    listed = {row[0]: int(row[1]) for row in rows(part(page, "workers"))[1:]}
    workers = campaign.workers()
    assert listed == {f"{w.Index} {w.flags}".strip(): w.answers for w in workers.itertuples()}

    doubts = rows(part(page, "doubts"))[1:]
    assert doubts[0][0] == f"{task} Small and brown"
    assert [row[2] for row in doubts] == [percent(c, 0) for c in doubtful["confidence"][:20]]
    votes = Counter(answer.label for answer in CROWD.answers if answer.task == task)
    assert {name: int(n) for n, name in re.findall(r"(\d) for (\w+)", doubts[0][3])} == votes


def test_spending_is_against_the_budget_and_net_of_overruns():
    sizes = {"t1": 3, "t2": 3, "t3": 6}
    answers = [Answer(task=t, worker=w, label="wren") for t in sizes for w in range(sizes[t])]
    skip = Answer(task="t1", worker="shy", label=None)
    settings = {"max_answers": 5, "budget": 10, "target_confidence": 0.6}
    text = words(part(campaign_of([*answers, skip], **settings).report(), "spending"))
    assert "Answers spent 12 4.0 a task Budget 10 2 over Saved 3 against 5 answers" in text


def many_classes():
    rng = np.random.default_rng(0)
    yield Configure(classes=[f"class {number}" for number in range(1000)])
    for task in range(150):
        for worker in rng.choice(20, 2, replace=False):
            label = task if rng.random() < 0.8 else rng.integers(1000)
            yield Answer(task=task, worker=int(worker), label=f"class {label}")


ODD = {
    "empty": ([], "There are no votes"),
    "only tasks": ([{"type": "task", "task": "t"}], "There are no votes"),
    "only skips": ([Answer(task="t", worker="w", label=None)], "1 skipped"),
    "only an audit": ([{"type": "gold", "task": "t", "label": "a", "audit": True}], "no votes"),
    "one vote": ([Answer(task="t", worker="w", label="a")], "No task has two votes"),
    "one class": ([Answer(task=n % 5, worker=n, label="a") for n in range(20)], "Undefined"),
    "anonymous": ([Answer(task=n % 5, label=n % 2) for n in range(20)], "Workers 0"),
    "one busy task": ([Answer(task="t", worker=n, label=n % 3) for n in range(500)], "Tasks 1 "),
    "all banned": (
        [Answer(task="t", worker="w", label="a"), {"type": "ban", "worker": "w"}],
        "1 from banned workers",
    ),
    "withdrawn": (
        [Answer(task="t", worker="w", label="a"), {"type": "retract", "task": "t", "all": True}],
        "Tasks 0",
    ),
    "an audit outside the classes": (
        [
            {"type": "configure", "classes": ["a", "b"]},
            *(Answer(task="t", worker=worker, label="a") for worker in range(3)),
            {"type": "gold", "task": "t", "label": "c", "audit": True},
        ],
        "All labels 0.0%",
    ),
    "a thousand classes": (list(many_classes()), "commonest mix-ups"),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_campaign_gets_a_short_page_that_makes_sense(name):
    events, said = ODD[name]
    page = campaign_of(events).report()
    assert said in words(page)
    assert not re.search(r"\b(nan|inf|None)\b", page)
    assert len(page) < 150_000


def test_a_report_changes_nothing_and_comes_out_the_same():
    campaigns = [campaign_of(CROWD.answers[:2000], audits=50) for _ in range(2)]
    assert campaigns[0].report() == campaigns[0].report()
    for campaign in campaigns:
        campaign.summary()
        campaign.add(CROWD.answers[2000:])
    assert campaigns[0].labels().equals(campaigns[1].labels())


def test_rounding_claims_no_more_than_is_known():
    assert [percent(s) for s in (0, 0.0001, 0.9999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
    assert span((0.8999, 0.9501)) == "89.9% to 95.1%"
    assert span((0.29, 0.57)) == "29.0% to 57.0%"


def test_every_value_lies_within_its_plot():
    rng = np.random.default_rng(0)
    for _ in range(300):
        counts = np.rint(10 ** rng.uniform(0, rng.uniform(0, 7), rng.integers(1, 4))).tolist()
        shares = [*rng.uniform(0, 0.9, 2), 1]
        for axis, values in (
            (log_axis(counts, 0, 100), counts),
            (linear_axis([0, *counts], 1, 0, 100), counts),
            (linear_axis(shares, 0.01, 0, 100), shares),
        ):
            assert all(0 <= axis.at(value) <= 100 for value in values)
            assert 2 <= len(axis.ticks) <= 11


def test_the_page_is_titled_by_its_campaign():
    assert "<title>birds: labelling report</title>" in Campaign("birds").report()
