"""The summary's warnings, and where they are shown."""

import pandas as pd
import pytest

import streamagg
from streamagg.cli.aggregate import aggregate
from streamagg.engine.online.registry import DEFAULT_KIND, ESTIMATORS
from tests.engine.driving import Live, answer

ANSWERS = pd.DataFrame([answer("t", "a", "x"), answer("t", "b", "y")])


@pytest.fixture
def cap(monkeypatch):
    return lambda most: monkeypatch.setattr(ESTIMATORS[DEFAULT_KIND], "highest_confidence", most)


def warnings_at(live, target):
    return live.send({"type": "configure", "target_confidence": target}).summary["warnings"]


def test_a_target_is_warned_of_only_while_it_is_out_of_reach(cap):
    cap(0.9)
    live = Live().send(answer("t", "a", "x"))
    assert live.summary["warnings"] == []
    assert [warning["code"] for warning in warnings_at(live, 0.9)] == ["target_unreachable"]
    assert warnings_at(live, 0.89) == []
    assert warnings_at(live, 1) == []


@pytest.mark.parametrize(("highest", "shown"), [(0.9399, "0.93"), (0.58, "0.57"), (0.905, "0.90")])
def test_the_message_gives_both_numbers_and_what_to_do(cap, highest, shown):
    cap(highest)
    (warning,) = warnings_at(Live(), 0.995)
    assert "is 0.995," in warning["message"]
    assert f"at most {shown}. Lower the target, or check labels with gold" in warning["message"]


def test_python_shows_them(cap):
    cap(0.8)
    with pytest.warns(UserWarning, match="0.85, .* at most 0.79") as caught:
        streamagg.aggregate(ANSWERS, method="online")
    assert caught[0].filename == __file__
    assert streamagg.Campaign().summary().warnings[0].code == "target_unreachable"


def test_the_command_prints_them_on_stderr(cap, tmp_path, capsys, monkeypatch):
    cap(0.8)
    monkeypatch.setattr("gc.freeze", lambda: None)  # the command expects a process of its own
    ANSWERS.to_csv(tmp_path / "answers.csv", index=False)
    aggregate(tmp_path / "answers.csv", method="online")
    printed = capsys.readouterr()
    assert "Warning: target_confidence is 0.85" in printed.err
    assert "Warning" not in printed.out
