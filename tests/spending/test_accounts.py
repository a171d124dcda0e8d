from streamagg.engine.spending.accounts import accounts_of
from tests.engine.driving import Live, answer
from tests.spending.crowd import configure


def agreeing(task, count):
    return [answer(task, f"w{n}", "x") for n in range(count)]


def test_only_answers_that_stand_are_spent():
    live = Live().send(configure(classes=["x", "y"], budget=9), *agreeing("t", 2))
    live.send(answer("t", "w0", "x"), answer("t", "w1", "y"), answer("t", "shy", None))
    assert accounts_of(live.engine)[:2] == (2, 9)
    live.send(answer("t", "odd", "no class"), {"type": "ban", "worker": "w0"})
    assert accounts_of(live.engine).spent == 3
    live.send({"type": "retract", "task": "t", "worker": "w1"})
    assert accounts_of(live.engine).spent == 2


def test_savings_are_net_of_overruns():
    live = Live().send(*agreeing("quick", 4), *agreeing("late", 9), *agreeing("open", 1))
    live.send(configure(target_confidence=0.7), {"type": "gold", "task": "g", "label": "x"})
    assert accounts_of(live.engine).saved is None
    assert accounts_of(live.engine, 8)[2:5] == (8, 3, 1)
    assert accounts_of(live.send(configure(max_answers=5)).engine)[2:5] == (5, -3, 4)


def test_the_forecast_follows_the_settings():
    live = Live().send(*({"type": "task", "task": n} for n in range(100)))
    assert 300 < accounts_of(live.engine).forecast < 1000
    assert accounts_of(live.send(configure(target_confidence=1)).engine).forecast is None
    assert accounts_of(live.send(configure(max_answers=6)).engine).forecast == 600
    assert accounts_of(live.send(*agreeing(0, 6), *agreeing(1, 2)).engine).forecast in (591, 592)
