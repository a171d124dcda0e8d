"""Small oddities that must not disturb the rest of a campaign."""

from streamagg import Answer, Gold
from streamagg.demo.simulate import simulate
from streamagg.engine.publishing import views
from streamagg.engine.revising import votes_of
from streamagg.models.methods import fit
from streamagg.offline.batch import revise_once, run_online

CROWD = simulate({"expert": 3, "ordinary": 9}, 600, 5, "xyz")


def labels(events, method):
    engine = run_online("c", events)
    if method != "online":
        revise_once(engine, method, seed=0)
    return {row["task"]: row for row in views.all_labels(engine, 0)}


def test_gold_without_votes_does_not_mislead_the_papers_athena():
    rows = labels([*CROWD.answers, *(Gold(task=k, label=k) for k in "xyz")], "athena-paper")
    assert sum(rows[task]["label"] == truth for task, truth in CROWD.truth.items()) > 500


def test_a_new_class_gets_a_full_warm_start_however_few_its_votes():
    before = fit("athena", votes_of(run_online("c", CROWD.answers)))
    grown = [*CROWD.answers, Answer(task="late", worker="expert-1", label="new")]
    after = fit("athena", votes_of(run_online("c", grown)), weights=before.weights)
    assert (after.warm, after.epochs) == (True, before.epochs // 4)


def test_a_minority_of_anonymous_votes_does_not_become_a_class():
    patterns = ["xxxxx"] * 6 + ["xxxxy", "xxxyy", "xxxyy", "xxyyy"]
    events = [Answer(task=n, label=k) for n in range(500) for k in patterns[n % 10]]
    rows = labels(events, "online").values()
    assert {row["label"] for row in rows if row["majority"] == "x"} == {"x"}
