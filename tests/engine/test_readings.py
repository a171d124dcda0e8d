"""LAA's readings, from a fit through the journal to the outputs."""

import numpy as np
import pytest

from streamagg import journal
from streamagg.engine import revising
from streamagg.engine.publishing import views
from streamagg.engine.readings import TOLERANCE
from streamagg.engine.revising import revision_parts, votes_of
from streamagg.models.votes import Fit
from tests.engine.driving import Live, answer
from tests.released.replay import restored


@pytest.fixture
def live():
    votes = [answer(t, w, k) for t in "tu" for w, k in zip("abc", "xxy", strict=True)]
    return Live().send(*votes, answer("t", None, "x")).settle()


def records(live, ambiguity=None, credibility=None):
    """A revision with these readings, each one number for all or a list, and fixed posteriors."""
    votes = votes_of(live.engine)
    fit = Fit(
        posterior=np.tile(np.float32([0.8, 0.2]), (len(votes.tasks), 1)),
        ambiguity=None if ambiguity is None else np.full(len(votes.tasks), ambiguity),
        credibility=None if credibility is None else np.full(len(votes.workers), credibility),
    )
    return [journal.encode(part) for part in revision_parts(live.engine, "m", fit, live.offset, 0)]


def revise(live, *readings):
    for record in records(live, *readings):
        live.apply(journal.decode(record))
    return live.settle()


def shown(live):
    tasks = {name: row["ambiguity"] for name, row in live.rows("labels").items()}
    return tasks | {name: row["credibility"] for name, row in live.rows("workers").items()}


def versions(live):
    return {key[2]: row["version"] for key, row in live.table.items() if len(key) == 3}


def test_readings_are_null_until_a_revision_has_them_and_after_one_that_has_none(live):
    nothing = dict.fromkeys("tuabc")
    assert shown(live) == nothing
    revise(live, [0.25, 0.5], [0.9, 0, -0.5, 0.1])  # the last worker is the anonymous one
    assert shown(live) == {"t": 0.25, "u": 0.5, "a": 0.9, "b": 0, "c": -0.5}
    assert shown(revise(live, None, 0.3)) == nothing | dict.fromkeys("abc", 0.3)
    assert shown(revise(live)) == nothing


def test_later_answers_leave_the_readings_as_of_the_revision(live):
    revise(live, 0.4, 0.6).send(answer("t", "new", "y"), answer("v", "a", "y"))
    assert [shown(live)[name] for name in ("t", "a", "v", "new")] == [0.4, 0.6, None, None]


def test_what_a_revision_does_not_read_loses_its_reading(live):
    revise(live, 0.4, 0.6).send({"type": "ban", "worker": "c"})
    revise(live, [0.4, np.nan], 0.6)
    assert shown(live) == {"t": 0.4, "u": None, "a": 0.6, "b": 0.6, "c": None}


def test_tied_and_gold_tasks_have_an_ambiguity_and_keep_their_source(live):
    gold = {"type": "gold", "task": "u", "label": "x"}
    revise(live.send(gold), 0.7)
    assert (live.label("u")["source"], live.label("u")["ambiguity"]) == ("gold", 0.7)
    tied = revise(Live().send(answer("t", "a", "x"), answer("t", "b", "y")).settle(), 1)
    assert (tied.label("t")["source"], tied.label("t")["ambiguity"]) == ("online", 1)


def test_only_a_reading_that_moves_past_the_tolerance_is_published(live):
    before = versions(revise(revise(live, 0.5, 0.5), 0.5, 0.5))
    near = 0.5 + 0.75 * TOLERANCE
    far = 0.5 + 1.5 * TOLERANCE
    assert versions(revise(live, near, near)) == before
    after = versions(revise(live, [near, far], [near, far, near, near]))
    assert {name for name in after if after[name] > before[name]} == {"u", "b"}
    assert shown(live)["u"] == shown(live)["b"] == pytest.approx(far)


def test_a_drifted_worker_has_the_credibility_of_their_latest_period():
    names = ["0:", "0:ann", "0:1:bo", "1:ann"]
    assert revising._latest_periods(names) == {3: "ann", 2: "1:bo"}

    live = Live()
    for n in range(400):
        truth = "xy"[n % 2]
        said = truth if n < 200 else "yx"[n % 2]
        live.send(*(answer(n, worker, truth) for worker in "abc"), answer(n, "drifter", said))
    workers = votes_of(live.settle().engine).workers
    assert "1:drifter" in workers
    revise(live, None, [0.9 if name.startswith("0:") else -0.8 for name in workers])
    assert (live.worker("a")["credibility"], live.worker("drifter")["credibility"]) == (0.9, -0.8)


@pytest.mark.parametrize(
    ("count", "prefix"), [(5000, "w"), (400, "\N{BIRD}" * 500)], ids=["many", "long"]
)
def test_a_record_stays_small_however_many_workers_there_are(count, prefix):
    live = Live()
    for start in range(0, count, 100):
        live.send(*(answer(n % 50, f"{prefix}{n}", "xy"[n % 2]) for n in range(start, start + 100)))
    stored = records(live.settle(), 0.5, 0.25)
    assert len(stored) > 2
    assert max(map(len, stored)) < 270_000
    for record in stored:
        live.apply(journal.decode(record))
    assert {row["credibility"] for row in live.rows("workers").values()} == {0.25}


def test_a_restore_between_parts_changes_nothing_and_no_reading_lapses(live, monkeypatch):
    monkeypatch.setattr(revising, "_PART_NAMES", 1)
    revise(live, 0.4, 0.6).send({"type": "ban", "worker": "a"})
    *earlier, last = records(live, 0.1, 0.2)
    for record in earlier:
        live.apply(journal.decode(record))
        assert None not in shown(live).values()
        live.partition = restored(live.partition)
    live.apply(journal.decode(last)).settle()
    assert shown(live) == {"t": 0.1, "u": 0.1, "a": None, "b": 0.2, "c": 0.2}


def test_new_classes_keep_the_readings(live):
    revise(live, 0.4, 0.6).send({"type": "configure", "aliases": {"y": "z"}})
    assert [row["ambiguity"] for row in views.all_labels(live.engine, 0)] == [0.4, 0.4]
