"""Answers and names without an object for each: nothing is lost on the way."""

import json
import random

import numpy as np
import pytest

from streamagg import Retrain, journal
from streamagg.contract.errors import FormatError
from streamagg.engine.graph.names import Names
from streamagg.journal.columns import AnswerColumns, one_by_one
from streamagg.journal.entries import (
    AnswerEntry,
    to_entry,
)
from streamagg.journal.texts import Texts

ODD = ["a", "ab", "b", "a\0", "\0", "é", "\U0001f426" * 2048, '"\\', "t1", "t10"]


def answers(count, names=ODD):
    rng, optional = random.Random(count), [None, *names]
    texts = ([rng.choice(names), *rng.choices(optional, k=3)] for _ in range(count))
    return [AnswerEntry(-n, n << 47, *own) for n, own in enumerate(texts)]


@pytest.mark.parametrize("count", [1, 3, 4, 40, 1200])
def test_entries_come_back_from_packs_of_bounded_size(count):
    entries = [*answers(count), to_entry(Retrain(), 0, 0), *answers(5, ["x"])]
    packs = list(journal.encode_packs("c", entries))
    assert max(map(len, packs)) <= 256 << 10
    back = [e for pack in packs for e in one_by_one(journal.decode(pack).entries)]
    assert back == entries


@pytest.mark.parametrize("damage", [{"labels": []}, {"origin": ""}, {"task": ["x", "AQABAA=="]}])
def test_columns_that_disagree_never_reach_a_kernel(damage):
    (data,) = journal.encode_packs("c", answers(9, ["x"]))
    assert isinstance(journal.decode(data).entries[0], AnswerColumns)
    fields = json.loads(data)
    fields["entries"][0] |= damage
    with pytest.raises(FormatError, match="disagree"):
        journal.decode(json.dumps(fields).encode())


def test_names_are_numbered_as_a_dict_would():
    rng, names, expected = random.Random(0), Names(), {}
    for _ in range(60):
        some = [rng.choice(["", *ODD]) + str(rng.randrange(300))[1:] for _ in range(50)]
        assert names.find_all(some).tolist() == [expected.get(name, -1) for name in some]
        numbers = names.intern_all(Texts.of(some))
        assert numbers.tolist() == [expected.setdefault(name, len(expected)) for name in some]
        assert names.take(numbers) == [names[number] for number in numbers] == some
        names = Names.restore(names.snapshot()) if rng.random() < 0.3 else names
    assert names.all() == list(expected)
    assert names.take(np.zeros(0, np.int64)) == []
    assert names.find("\ud800") is None
