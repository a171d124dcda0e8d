import csv
import io
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamagg.contract.fields import optional_text
from streamagg.files.read import read_gold
from streamagg.files.write import write_labels, write_workers


def label(task, label="x", **changes):
    row = {"confidence": 0.75, "answers": 3, "status": "done", "source": "online", "tie": False}
    return {"task": task, "label": label, "majority": label, **row, **changes}


def written(rows, write=write_labels):
    out = io.StringIO(newline="")
    write(iter(rows), out)
    return out.getvalue()


def table(rows):
    return list(csv.DictReader(io.StringIO(written(rows), newline="")))


def test_label_csv():
    rows = [label("t10", "tit, blue", tie=True), label("t2", None, confidence=0.0, answers=0)]
    assert written(rows) == (
        "task,label,confidence,answers,status,source,majority,tie\n"
        "t2,,0.000000,0,done,online,,false\n"
        't10,"tit, blue",0.750000,3,done,online,"tit, blue",true\n'
    )


def test_worker_csv():
    row = {"worker": "@w", "accuracy": 0.5, "interval": [0.25, 0.75], "answers": 9}
    row |= {"gold_answers": 0, "gold_accuracy": None, "flags": ["spammer", "banned"]}
    assert written([row], write_workers) == (
        "worker,accuracy,answers,low,high,gold_answers,gold_accuracy,flags\n"
        "'@w,0.500000,9,0.250000,0.750000,0,,spammer banned\n"
    )


def test_readings_are_a_last_column_for_those_who_ask():
    rows = [label("t1", ambiguity=0.25), label("t2", ambiguity=None), label("t3")]
    assert "ambiguity" not in written(rows)
    lines = written(rows, partial(write_labels, readings=True)).splitlines()
    cells = [line.rpartition(",") for line in lines]
    assert [before for before, _, _ in cells] == written(rows).splitlines()
    assert [last for _, _, last in cells] == ["ambiguity", "0.250000", "", ""]


def test_the_order_is_natural_and_total():
    tasks = ["007", "7", "10", "t", "t2", "t2a", "t10", "t-1", "²"]
    assert [row["task"] for row in table(map(label, reversed(tasks)))] == tasks


def test_only_certainty_is_printed_as_one():
    rows = table([label("a", confidence=1 - 1e-9), label("b", confidence=1.0)])
    assert [row["confidence"] for row in rows] == ["0.999999", "1.000000"]


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "-1+A1", "+A1", "'=1"])
def test_formulas_are_neutralised(text):
    (row,) = table([label(text, text)])
    assert row["task"] == row["label"] == row["majority"] == "'" + text


@pytest.mark.parametrize("text", ["-1", "+1", "-0.5", "-1e-3", "-", "+", "'tis", "007", "a\rb"])
def test_other_text_is_unchanged(text):
    (row,) = table([label(text, text)])
    assert row["task"] == row["label"] == text


@pytest.mark.parametrize("text", ["a;=1+1;", "a\t@b\t", 'a;"=1";', "a\n=1;", "=1;+A1;"])
@pytest.mark.parametrize("delimiter", ";\t")
def test_no_formula_appears_where_a_spreadsheet_splits_at_another_delimiter(text, delimiter):
    out = io.StringIO(written([label(text, text)]), newline="")
    rows = list(csv.reader(out, delimiter=delimiter))
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+@"))]


def test_a_cell_with_a_semicolon_is_quoted():
    assert '\n"a;b",x,' in written([label("a;b")])


texts = st.text("'\"=+-@1.a,;# \t\r\né", max_size=6).map(optional_text).filter(bool)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(labels=st.dictionaries(texts, texts, max_size=5))
def test_a_label_csv_reads_back_as_gold(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(written(label(*pair) for pair in labels.items()).encode())
    assert {gold.task: gold.label for gold in read_gold(path)} == labels


def test_soft_labels_have_a_column_for_every_class():
    rows = [
        {"task": "t1", "probabilities": {"=a,b": 0.5, "c10": 0.3}},
        {"task": "t2", "probabilities": {"c2": 1.0}},
        {"task": "t3", "probabilities": {}},
    ]
    out = io.StringIO()
    write_labels(rows, out, probabilities=["c10", "c2", "c3"])
    assert [row[8:] for row in csv.reader(io.StringIO(out.getvalue()))] == [
        ["p:=a,b", "p:c2", "p:c3", "p:c10"],
        ["0.500000", "0.100000", "0.100000", "0.300000"],
        ["0.000000", "1.000000", "0.000000", "0.000000"],
        ["", "", "", ""],
    ]
