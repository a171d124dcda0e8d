"""What an audit teaches, and that it does not flatter its own score."""

import numpy as np
import pytest

from streamagg.engine.revising import votes_of
from streamagg.models import registry
from streamagg.models.lesson import CrowdView, Learner, corrected
from streamagg.models.methods import fit
from streamagg.roles.gateway.votes.explanations import explain
from tests.audit.crowds import Crowd
from tests.engine.driving import answer


def unsure_when_yes(tasks, crowd=None):
    """Most tasks are plain. On a third of the "yes" tasks, most workers say "no"."""
    crowd = crowd or Crowd()
    return crowd.add(2 * tasks // 3, 0.98, 0.98, votes=7).add(tasks // 3, 0.98, 0.3, votes=7)


def test_an_audit_teaches_a_bias_that_gold_does_not_and_new_tasks_gain_at_once():
    gold = unsure_when_yes(900)
    gold.label(gold.live.engine.to_audit(100))
    audited = unsure_when_yes(900).audit(100)
    assert audited.accuracy() > gold.accuracy() + 0.02
    votes = [answer("new", f"w{n}", "yes" if n < 3 else "no") for n in range(7)]
    assert gold.live.send(*votes).label("new")["label"] == "no"
    assert audited.live.send(*votes).label("new")["label"] == "yes"


def test_an_audit_takes_back_confidence_that_the_crowd_has_not_earned():
    crowd = Crowd().add(600, 0.95, 0.95)
    for task in list(crowd.truth)[::3]:
        crowd.truth[task] = "yes" if crowd.truth[task] == "no" else "no"

    def overconfidence():
        return np.mean([row["confidence"] for row in crowd.rows()]) - crowd.accuracy()

    assert overconfidence() > 0.25
    crowd.audit(150)
    assert abs(overconfidence()) < 0.08


def test_the_kernel_publishes_and_explains_what_the_lesson_says():
    engine = unsure_when_yes(300).audit(50).live.engine
    estimator = engine.estimator
    tasks = np.flatnonzero(~estimator.estimates["pinned"][:300])
    expected = corrected(estimator.crowd_view(tasks), estimator.lesson)
    assert estimator.estimates["confidence"][tasks] == pytest.approx(expected.max(axis=1), abs=1e-4)
    assert (estimator.estimates["label"][tasks] == expected.argmax(axis=1)).all()
    for name, probabilities in zip(engine.graph.tasks.take(tasks), expected, strict=True):
        assert explain(engine, name, 0)["margin"] == pytest.approx(
            np.ptp(np.log(probabilities)), abs=0.01
        )


@pytest.mark.parametrize("classes", [8, 16, 40])
def test_labels_that_are_noise_score_as_noise_however_much_they_taught(classes):
    rng = np.random.default_rng(0)
    crowd = Crowd()
    crowd.truth = {f"t{n}": f"c{rng.integers(classes)}" for n in range(600)}
    for task in crowd.truth:
        workers = rng.choice(400, 3, replace=False)
        crowd.live.send(*(answer(task, f"w{w}", f"c{rng.integers(classes)}") for w in workers))
    assert crowd.audit(200).quality["accuracy"]["estimate"] < 1 / classes + 0.05


def test_an_audit_rates_the_workers():
    crowd = Crowd().add(100, 0.99, 0.99)
    assert crowd.live.worker("w0")["accuracy"] > 0.9
    crowd.truth = {task: "no" if truth == "yes" else "yes" for task, truth in crowd.truth.items()}
    worker = crowd.audit(100).live.worker("w0")
    assert worker["gold_answers"] == worker["answers"]
    assert worker["accuracy"] < 0.2


@pytest.mark.parametrize("method", ["auto", "ds", "mv"])
def test_a_revision_gives_an_audited_task_a_label_that_has_not_seen_its_gold(method, monkeypatch):
    monkeypatch.setattr(registry, "MODELS", [m for m in registry.MODELS if not m.neural])
    votes = votes_of(Crowd().add(200, 0.7, 0.7).audit(40).live.engine)
    task = votes.audited[0]
    before = fit(method, votes).posterior[task]
    votes.gold[task] = 1 - votes.gold[task]
    after = fit(method, votes).posterior[task]
    assert before.max() < 1
    assert after == pytest.approx(before, abs=0.02)


def test_past_ten_classes_only_the_sharpness_is_learned():
    posteriors = np.full((200, 12), 0.01)
    posteriors[:, 0] = 0.89
    view = CrowdView(posteriors, posteriors)
    truth = np.where(np.arange(200) % 2, 0, np.arange(200) % 11 + 1)
    lesson = Learner(view, truth).lesson()
    assert lesson.by_vote.size == 0
    assert corrected(view, lesson)[0, 0] == pytest.approx(0.5, abs=0.02)
