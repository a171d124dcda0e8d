import itertools

import pytest

from tests.waiting import eventually


def test_a_wait_returns_what_it_waited_for():
    assert eventually(itertools.count().__next__, lambda count: count == 1) == 1


def test_a_wait_that_times_out_says_what_it_last_saw():
    with pytest.raises(AssertionError, match=r"last saw {'answers': 3}"):
        eventually(lambda: {"answers": 3}, lambda counts: counts["answers"] == 4, seconds=0)
