"""The speed benchmark's own arithmetic: a fast system that is wrong must get no figure."""

import json

import numpy as np
import pytest

from benchmarks.processes import RunError
from benchmarks.speed.answers import Answers, as_they_come, in_rounds
from benchmarks.speed.kafka.recount import Recount
from benchmarks.speed.kafka.traffic import copied_at, labelled_at


def answers(*rows):
    return Answers("c", *np.array(rows).T)


def label(at, task, count, majority=0, campaign="c"):
    row = {"campaign": campaign, "task": str(task), "answers": count}
    return at, json.dumps(row | {"label": str(majority), "majority": str(majority)}).encode()


# Task 0 has two votes for 1, since worker 0 changed their mind. Task 1 is a tie.
VOTES = answers((0, 0, 0), (0, 1, 1), (0, 0, 1), (1, 0, 0), (1, 1, 1))


def test_a_run_ends_when_the_last_label_becomes_right_for_good():
    recount = Recount(VOTES)
    recount.add([label(1, 0, 2, 1), label(2, 1, 2, 0), label(3, 0, 2, 0), label(4, 0, 2, 1)])
    recount.add([label(5, 1, 2, 1), label(6, 0, 9, campaign="other")])
    assert recount.finished() == 4


@pytest.mark.parametrize(
    "last", [[], [label(2, 0, 1, 1)], [label(2, 0, 3, 1)], [label(2, 0, 2, 0)]]
)
def test_a_missing_or_wrong_label_fails_the_run(last):
    recount = Recount(VOTES)
    recount.add([label(1, 1, 2), *last])
    with pytest.raises(RunError, match="1 labels of c differ"):
        recount.finished()


def test_an_answer_waits_for_the_first_label_that_counts_it():
    live = answers((0, 5, 0), (1, 5, 0), (0, 6, 0), (0, 7, 0))
    labels = [label(1, 0, 3), label(2, 0, 4), label(3, 1, 4), label(4, 0, 6), label(5, 0, 6)]
    assert labelled_at(live, 3, labels).tolist() == [2, 3, 4, 4]
    with pytest.raises(RunError, match="2 live answers never came out"):
        labelled_at(live, 3, labels[:3])


def test_copies_are_matched_by_content():
    copies = [(float(at), value) for at, (_, value) in enumerate(VOTES.records())]
    assert copied_at(VOTES, reversed(copies)).tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(RunError, match="1 live answers never came out"):
        copied_at(VOTES, copies[1:])


def test_every_simulated_answer_is_a_vote_of_its_own():
    crowd = as_they_come(in_rounds("c", tasks=500, rounds=5, workers=20, classes=4))
    assert len(set(zip(crowd.task, crowd.worker, strict=True))) == len(crowd) == 2500
