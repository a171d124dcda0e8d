"""Frames as people have them."""

from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from streamagg import Campaign, InputError, aggregate
from streamagg.demo.simulate import simulate

CLEAN = pd.DataFrame({"task": [*"1122"], "worker": [*"abab"], "label": ["1", "1", "0", None]})


def labels(frame, **options):
    return aggregate(frame, method="online", **options)


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN.assign(label=[1, 1, 0, np.nan]),
        CLEAN.assign(label=pd.array([1, 1, 0, pd.NA], "Int64"), task=[1.0, 1.0, 2.0, 2.0]),
        CLEAN.assign(label=pd.Series([np.int8(1), np.float32(1), Decimal("0.0"), pd.NaT])),
        CLEAN.assign(label=pd.Categorical([1.0, 1.0, 0.0, None])),
        CLEAN.assign(label=[" 1", "1 ", "0", ""], note="ignored"),
        CLEAN.astype("category"),
        CLEAN.convert_dtypes(dtype_backend="pyarrow"),
        CLEAN.set_axis([0, 0, 0, 0]),
        CLEAN.set_index(["task", "worker"]),
        CLEAN[["label", "worker", "task"]],
        pa.Table.from_pandas(CLEAN),
    ],
    ids=lambda frame: "",
)
def test_any_form_gives_the_same_labels(frame):
    pd.testing.assert_frame_equal(labels(frame), labels(CLEAN))
    campaign = Campaign()
    campaign.add(frame)
    counts = campaign.summary().counts
    assert (counts["votes"], counts["skips"]) == (3, 1)
    assert campaign.labels().label.to_dict() == {"1": "1", "2": "0"}


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (np.array([True]), "true"),
        (np.array([0.1], np.float32), "0.1"),
        (pd.array([0.1], "Float32"), "0.1"),
        (np.array([2**63 + 1], np.uint64), "9223372036854775809"),
        ([UUID(int=1)], "00000000-0000-0000-0000-000000000001"),
        (pd.to_datetime(["2026-03-01 09:30"]), "2026-03-01T09:30:00"),
        (["007"], "007"),
        (["NA"], "NA"),
    ],
)
def test_scalars_become_text(column, text):
    frame = pd.DataFrame({"task": column, "worker": column, "label": column})
    assert labels(frame).label.to_dict() == {text: text}
    campaign = Campaign()
    campaign.answer(column[0], column[0], column[0])
    assert campaign.label(column[0]).label == campaign.worker(text).worker == text


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2026-03-02 00:00:00.000000001", "2026-03-01 00:00:00.0"]),
        [pd.Timestamp("2026-03-01 09:00Z"), pd.Timestamp("2026-03-01 10:00+02:00")],
        pd.to_datetime([None, "2026-03-01"]),
        pd.Series([np.datetime64("2026-03-02"), np.datetime64("2026-03-01")], dtype=object),
        [1_800_000_001.0, 1_800_000_000.0],
    ],
)
def test_the_later_answer_wins_whatever_its_row(times):
    frame = pd.DataFrame({"task": "t", "worker": "a", "label": ["later", "earlier"], "time": times})
    assert labels(frame).label["t"] == "later"


def test_missing_workers_are_separate_anonymous_votes():
    frame = pd.DataFrame({"task": "t", "worker": [np.nan] * 5, "label": "x"})
    assert labels(frame).answers["t"] == 5
    assert labels(frame, workers=True).empty


@pytest.mark.parametrize(
    "gold",
    [
        {2: 1},
        pd.Series([1.0], index=[2]),
        pd.DataFrame({"task": [2, 2], "label": [1, 1]}),
        pd.DataFrame({"true_label": [1]}, index=pd.Index([2], name="task")),
    ],
)
def test_gold_comes_in_any_form(gold):
    assert labels(CLEAN, gold=gold).loc["2", ["label", "source"]].tolist() == ["1", "gold"]


def test_gold_that_meets_no_answer_is_pointed_out():
    with pytest.warns(UserWarning, match="gold: tasks that no answer has: '7'"):
        labels(CLEAN.assign(task="007"), gold={7: 1})


def test_frames_whose_rows_are_numbered_alike_keep_their_votes():
    campaign = Campaign()
    for _, rows in CLEAN.groupby("worker"):
        with pytest.warns(UserWarning, match="id only numbers the rows"):
            campaign.add(rows.assign(id=[1, 2]))
    assert campaign.label(1).answers == 2


def test_an_empty_frame_gives_an_empty_one():
    pd.testing.assert_frame_equal(aggregate(CLEAN.head(0)), labels(CLEAN).head(0))


@pytest.mark.parametrize(
    ("frame", "gold", "message"),
    [
        (CLEAN.rename(columns={"task": "item"}), None, "no task column .*'item', 'worker'.*rename"),
        (CLEAN.drop(columns="worker"), None, "no worker column .*anonymous"),
        (pd.concat([CLEAN, CLEAN.label], axis=1), None, "several label columns"),
        (CLEAN.assign(label=[["a", "b"]] * 4), None, "row 0 .*label: must be text.*not list"),
        (CLEAN.assign(worker=2.0**60), None, "worker: .* may have lost digits"),
        (CLEAN.assign(time="yesterday"), None, "time: must be ISO 8601"),
        (CLEAN.assign(campaign=[*"xxxy"]), None, "several campaigns"),
        (CLEAN.assign(id=CLEAN.task), None, "row 1 .*replace another worker's answer"),
        ("answers.csv", None, "must be a pandas DataFrame, not str"),
        (CLEAN, CLEAN, "gold: task '2' has both"),
        (CLEAN, CLEAN[["task"]], "gold: there is no label column"),
    ],
)
def test_faults_are_named(frame, gold, message):
    with pytest.raises(InputError, match=message):
        labels(frame, gold=gold)


@pytest.mark.parametrize(("workers", "column"), [(False, "ambiguity"), (True, "credibility")])
def test_readings_are_a_last_column_for_those_who_ask(workers, column):
    crowd = simulate({"expert": 3, "spammer": 1}, 40, 3, "xy")
    frame = pd.DataFrame([answer.model_dump(include={*CLEAN}) for answer in crowd.answers])
    plain = labels(frame, workers=workers)
    unread = labels(frame, workers=workers, readings=True)
    pd.testing.assert_frame_equal(unread, plain.assign(**{column: np.nan}))
    read = aggregate(frame, method="laa-o", workers=workers, readings=True)
    assert read[column].between(-1, 1).all()
