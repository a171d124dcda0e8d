"""An audit from files: the draw, the sheet, and the options that go with it."""

import csv
import io
import json
from contextlib import closing

import pytest
import typer

from streamagg.cli.aggregate import aggregate
from streamagg.cli.audit import audit
from streamagg.cli.export import export
from streamagg.cli.main import app
from streamagg.cli.send import send
from streamagg.contract.errors import InputError
from streamagg.contract.events import Configure
from streamagg.demo.simulate import simulate
from streamagg.log.embedded.log import EmbeddedLog
from streamagg.log.topics import Topics
from tests.cli.commands import run, table, write_answers
from tests.roles.running import Deployment
from tests.waiting import eventually

CROWD = simulate({"expert": 3, "ordinary": 6, "spammer": 2}, 400, 5, "wxyz")


@pytest.fixture
def answers(tmp_path):
    return write_answers(tmp_path / "answers.csv", CROWD.answers)


@pytest.fixture
def call(capsys):
    """Runs a command in this process, and returns its rows and its notes."""

    def call(command, *arguments, **options):
        if command is aggregate:
            options["method"] = "online"
        command(*arguments, **options)
        out, err = capsys.readouterr()
        return list(csv.DictReader(io.StringIO(out.removeprefix("\ufeff")))), err

    return call


def fill_in(path, rows, blank=()):
    labels = ["" if n in blank else CROWD.truth[row["task"]] for n, row in enumerate(rows)]
    lines = [f"{row['task']},{label}\n" for row, label in zip(rows, labels, strict=True)]
    path.write_text("task,label\n" + "".join(lines))
    return path


def test_a_sheet_that_is_filled_in_certifies_the_labels(answers, tmp_path):
    drawn = table(run("audit", answers, "--size", 120))
    assert [list(row.items())[1:] for row in drawn] == [[("label", "")]] * 120
    sheet = fill_in(tmp_path / "audit.csv", drawn)
    options = ["--audit", sheet, "--target-precision", 0.9, "--method=online", "--probabilities"]
    done = run("aggregate", answers, *options)
    assert "Audit of 120 tasks: " in done.stderr
    assert "Certified with 90% confidence: at least 90% of the done" in done.stderr
    assert "Warning" not in done.stderr
    rows = table(done)
    certified = [row for row in rows if row["status"] == "done" and row["source"] != "gold"]
    assert len(certified) > 150
    assert sum(row["label"] == CROWD.truth[row["task"]] for row in certified) > 0.9 * len(certified)
    for row in rows:
        assert row[f"p:{row['label']}"] == row["confidence"]
        assert sum(float(row[f"p:{name}"]) for name in "wxyz") == pytest.approx(1, abs=1e-3)


def test_without_an_audit_a_target_precision_leaves_no_task_done(answers, call):
    rows, notes = call(aggregate, answers, target_precision=0.9)
    assert {row["status"] for row in rows} == {"needs_more"}
    assert "Warning: No task is done" in notes


def test_the_draw_goes_on_below_the_earlier_labels(answers, tmp_path, call):
    whole, _ = call(audit, answers, size=30, seed=3)
    sheet = fill_in(tmp_path / "audit.csv", whole[:20], blank=range(10, 20))
    rows, notes = call(audit, answers, size=20, seed=3, audit=sheet)
    assert [row["task"] for row in rows] == [row["task"] for row in whole]
    assert [row["label"] for row in rows] == [CROWD.truth[r["task"]] for r in rows[:10]] + [""] * 20
    assert "not audited: 10, from line 12\n" in notes
    assert call(audit, answers, size=30)[0] != whole


def test_a_draw_ends_with_the_tasks(answers, tmp_path, call):
    rows, notes = call(audit, answers, size=1000)
    assert (len(rows), "No other task" in notes) == (400, True)
    with pytest.raises(InputError, match="every task that has a vote is audited"):
        audit(answers, audit=fill_in(tmp_path / "audit.csv", rows))


def test_empty_rows_are_named(answers, tmp_path, call):
    drawn, _ = call(audit, answers, size=40)
    _, notes = call(aggregate, answers, audit=fill_in(tmp_path / "a.csv", drawn, blank=[4, 39]))
    assert "not audited: 2, from line 6; fill in the gaps" in notes
    assert "Audit of 38 tasks" in notes
    with pytest.raises(InputError, match=r"a\.csv: no label is filled in"):
        aggregate(answers, audit=fill_in(tmp_path / "a.csv", drawn, blank=range(40)))


def test_an_audit_of_an_older_file_is_noticed_and_caught_up(answers, tmp_path, call):
    early = [answer for answer in CROWD.answers if int(answer.task[1:]) < 200]
    drawn, _ = call(audit, write_answers(tmp_path / "early.csv", early), size=40)
    sheet = fill_in(tmp_path / "audit.csv", drawn)
    order = [row["task"] for row in call(audit, answers, size=400)[0]]
    missing = order.index(drawn[-1]["task"]) + 1 - len(drawn)
    assert f"The audit leaves out {missing} of" in call(aggregate, answers, audit=sheet)[1]
    fill_in(sheet, call(audit, answers, size=missing, audit=sheet)[0])
    assert "Warning" not in call(aggregate, answers, audit=sheet)[1]
    fill_in(sheet, call(audit, answers, size=40, seed=5)[0])
    assert "Warning" not in call(aggregate, answers, audit=sheet)[1]


def test_send_puts_the_settings_first_and_the_audit_last(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("task,worker,label,campaign\nt,a,x,birds\nu,a,x,birds\n")
    labels = tmp_path / "labels.csv"
    labels.write_text("task,label\nt,x\n")
    settings = {"classes": 'x, "y,z"', "aliases": "a=x, b = x", "budget": 9, "gold_share": 0.0}
    send(file, gold=labels, audit=labels, data_dir=tmp_path, **settings)
    with closing(EmbeddedLog(tmp_path)) as log, closing(log.reader(Topics().answers)) as reader:
        first, *rest = (json.loads(record.value) for record in reader.drain())
    parsed = {"classes": ["x", "y,z"], "aliases": {"a": "x", "b": "x"}}
    assert first == {"type": "configure", "campaign": "birds", **settings, **parsed}
    assert [(event["type"], event.get("audit"), event["campaign"]) for event in rest] == [
        ("gold", None, "birds"),
        ("answer", None, "birds"),
        ("answer", None, "birds"),
        ("gold", True, "birds"),
    ]


def test_an_audit_that_is_sent_certifies_what_is_exported(answers, tmp_path, call):
    sheet = fill_in(tmp_path / "audit.csv", call(audit, answers, size=120)[0])
    send(answers, audit=sheet, target_precision=0.9, data_dir=tmp_path)
    with closing(EmbeddedLog(tmp_path)) as log:
        site = Deployment(log, Topics(), tmp_path / "store")
        with site.serve("intake", "aggregator"):
            eventually(site.summary, lambda summary: summary and summary["counts"]["gold"] == 120)
            quality = site.settled(len(CROWD.answers))["quality"]
    assert (quality["audited"], quality["unreached"]) == (120, 0)
    rows, notes = call(export, probabilities=True, data_dir=tmp_path)
    assert "Certified with 90% confidence" in notes
    assert [row[f"p:{row['label']}"] for row in rows] == [row["confidence"] for row in rows]
    assert len(rows) == 400


def test_an_option_overrules_the_files_own_setting(tmp_path, call):
    file = tmp_path / "a.jsonl"
    file.write_text(
        '{"type":"configure","min_answers":9,"target_confidence":0.1}\n{"task":1,"label":"x"}'
    )
    assert call(aggregate, file)[0][0]["status"] == "needs_more"
    assert call(aggregate, file, min_answers=1)[0][0]["status"] == "done"


@pytest.mark.parametrize("command", ["aggregate", "send"])
def test_every_setting_is_an_option(command):
    options = {option.name for option in typer.main.get_command(app).commands[command].params}
    assert Configure.model_fields.keys() - options == {"type", "time"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target_precision": 90.0}, "--target-precision: .*less than 1"),
        ({"min_answers": 4, "max_answers": 2}, "--min-answers is greater than --max-answers"),
        ({"classes": "a,,b"}, "--classes takes a list"),
        ({"classes": ""}, "--classes takes a list"),
        ({"aliases": "a"}, "--aliases takes pairs"),
        ({"aliases": "a=b,a=c"}, "two names"),
        ({"workers": True, "probabilities": True}, "--probabilities adds columns to the labels"),
    ],
)
def test_a_bad_option_is_named_before_the_file_is_read(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        aggregate(tmp_path / "missing.csv", **options)
