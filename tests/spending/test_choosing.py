import numpy as np
import pytest

from benchmarks.crowds.crowd import Crowd
from benchmarks.crowds.simulator import assign
from benchmarks.spending.replay import Replay
from streamagg import Configure
from streamagg.engine.spending.accounts import spent
from streamagg.engine.spending.gain import even_rates, expected_gain
from tests.engine.driving import answer
from tests.spending.crowd import Leasing, configure, declared


def gold(task, label="x", **more):
    return {"type": "gold", "task": task, "label": label, **more}


def test_gain_is_the_expected_fall_of_the_brier_score():
    tasks = np.array([[0.5, 0.5], [0.9, 0.1], [1, 0]])
    assert expected_gain(tasks, even_rates(1, 2)) == pytest.approx([0.5, 0.18, 0], abs=1e-9)
    assert expected_gain(tasks, even_rates(0.5, 2)) == pytest.approx([0, 0, 0], abs=1e-9)
    assert expected_gain(tasks, even_rates(0.8, 2))[0] == pytest.approx(0.8**2 + 0.2**2 - 0.5)


def test_a_worker_gets_the_task_whose_rivals_they_tell_apart():
    live = Leasing()
    for n in range(40):
        truth = "abcd"[n % 4]
        live.send(
            gold(n, truth),
            answer(n, "knows-ab", truth.replace("d", "c")),
            answer(n, "knows-cd", truth.replace("b", "a")),
        )
    for rivals in ("ab", "cd"):
        live.send(*(answer(rivals, f"{rivals}{n}", rivals[n % 2]) for n in range(4)))
    live.settle()
    for rivals in ("ab", "cd"):
        assert live.request(f"knows-{rivals}", 1).wishes[0].task == rivals


def test_among_many_tasks_those_with_no_vote_come_first():
    live = Leasing().send(*(answer(n, f"w{n % 9}", "xy"[n % 2]) for n in range(1500)))
    assert sorted(live.send(*declared(3)).next("new", 3)) == ["t0", "t1", "t2"]


def test_gold_comes_at_its_share_and_looks_like_the_rest():
    live = Leasing().send(configure(gold_share=0.2, max_answers=3), *declared(400))
    live.send(*(gold(f"g{n}") for n in range(10)), *(answer(f"t{n}", "a", "x") for n in range(400)))
    offers = [live.offers(f"w{n}", 10) for n in range(40)]
    is_gold = np.array([[row["task"].startswith("g") for row in own] for own in offers])
    assert is_gold.mean() == pytest.approx(0.2, abs=0.05)
    assert is_gold.any(axis=0).all()  # in any place
    looks = {str(row | {"task": "", "version": 0}) for own in offers for row in own}
    assert len(looks) == 1


def test_gold_comes_to_workers_who_take_one_task_at_a_time_and_never_twice():
    live = Leasing().send(configure(gold_share=0.3), *declared(60), *map(gold, range(8)))
    given = []
    while tasks := live.next("ann", 1):
        given += tasks
        live.send(answer(tasks[0], "ann", "x"))
    assert len(given) == len(set(given)) == 68


def test_gold_is_not_offered_alone_nor_unasked():
    live = Leasing().send(gold("g"), *declared(1))
    assert live.next("ann") == ["t0"]
    assert live.send(configure(gold_share=0.9), gold("t0")).next("bo") == []


def test_an_audited_task_is_offered_as_if_it_had_no_gold():
    live = Leasing().send(configure(max_answers=2), answer("t", "a", "x"), gold("t", audit=True))
    assert live.next("ann") == []  # it stands for no other task yet
    _, offer = live.send(*declared(1)).offers("ann")
    assert (offer["task"], offer["label"], offer["source"]) == ("t", None, "online")
    assert live.send(configure(gold_share=1)).next("bo") == ["t0"]


def test_an_audited_task_with_no_vote_is_offered_too():
    live = Leasing().send(*declared(2), gold("t0", audit=True))
    assert sorted(live.next("ann")) == ["t0", "t1"]


def test_answers_outside_the_classes_use_up_a_tasks_room():
    live = Leasing().send(configure(classes=["x", "y"], max_answers=2), *declared(1))
    assert live.send(answer("t0", "a", "z")).next("ann") == ["t0"]
    assert live.next("bo") == []


def test_a_budget_keeps_each_tasks_least_answers_for_it():
    live = Leasing().send(configure(budget=5, min_answers=2), *declared(2))
    live.send(answer("t1", "a", "x"), answer("t1", "b", "y"), answer("t1", "c", "z"))
    assert live.next("ann") == ["t0"]


def test_a_budget_passes_a_weak_worker_over_while_others_are_at_work():
    live = Leasing().send(configure(budget=1000), *declared(20))
    for n in range(10):
        live.send(gold(n, "xy"[n % 2]), answer(n, "good", "xy"[n % 2]), answer(n, "weak", "x"))
    assert len(live.next("weak", 1)) == 1
    assert len(live.next("weak", 2)) == 2
    assert len(live.next("good", 1)) == len(live.next("new", 1)) == 1
    assert len(live.next("weak", 3)) == 2
    assert len(live.send(configure(budget=None)).next("weak", 3)) == 3


def test_a_replay_spends_its_budget_and_beats_as_many_answers_spread_evenly():
    rng = np.random.default_rng(0)
    task, worker = assign(200, 10, np.ones(20), rng)
    truth = rng.integers(2, size=200)
    is_right = rng.random(len(task)) < np.linspace(0.5, 0.95, 20)[worker]
    label = np.where(is_right, truth[task], 1 - truth[task])
    dataset = Crowd(task, worker, label, truth).dataset()
    replay = Replay(dataset)
    leased = replay.leased(0, Configure(budget=600, min_answers=2, target_confidence=1))
    even = replay.fixed(0, 3)
    assert spent(leased) == spent(even) == 600
    assert dataset.score_engine(leased).accuracy > dataset.score_engine(even).accuracy
