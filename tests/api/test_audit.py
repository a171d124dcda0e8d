"""The audit, the settings, soft labels and content, from Python."""

import inspect

import pandas as pd
import pytest

from streamagg import Campaign, Configure, InputError, aggregate
from streamagg.cli.aggregate import aggregate as command
from streamagg.demo.simulate import simulate
from tests.cli.commands import write_answers

CROWD = simulate({"expert": 3, "ordinary": 6, "spammer": 2}, 400, 5, "wxyz")
ANSWERS = pd.DataFrame(
    [(answer.task, answer.worker, answer.label) for answer in CROWD.answers],
    columns=["task", "worker", "label"],
)


def drawn(size):
    campaign = Campaign()
    campaign.add(ANSWERS)
    return pd.Series({task: CROWD.truth[task] for task in campaign.to_audit(size)}, name="label")


def test_a_frame_and_a_file_give_the_same_audit(tmp_path, capsys):
    audit = drawn(120)
    options = {"method": "online", "target_precision": 0.9, "probabilities": True}
    labels = aggregate(ANSWERS, audit=audit, **options)
    quality = labels.attrs["quality"]
    low, high = quality["accuracy"]["interval"]
    assert low < (labels["label"] == pd.Series(CROWD.truth)[labels.index]).mean() < high
    assert (quality["audited"], quality["unreached"], quality["more_audits"]) == (120, 0, 0)

    audit.to_csv(tmp_path / "audit.csv", index_label="task")
    command(
        write_answers(tmp_path / "a.csv", CROWD.answers), audit=tmp_path / "audit.csv", **options
    )
    (tmp_path / "labels.csv").write_text(capsys.readouterr().out)
    printed = pd.read_csv(tmp_path / "labels.csv", index_col="task")
    pd.testing.assert_frame_equal(labels, printed, check_dtype=False, atol=1e-5)
    labels.to_parquet(tmp_path / "labels.parquet")
    assert pd.read_parquet(tmp_path / "labels.parquet").attrs["quality"]["audited"] == 120


def test_a_missing_audit_label_warns_and_removes_no_gold():
    audit = drawn(30)
    audit.iloc[3] = None
    skipped = audit.index[3]
    with pytest.warns(UserWarning, match="not audited: 1|leaves out 1 of") as caught:
        labels = aggregate(ANSWERS, gold={skipped: "w"}, audit=audit, method="online")
    assert len(caught) == 2
    assert (labels.attrs["quality"]["audited"], labels.loc[skipped, "source"]) == (29, "gold")


def test_without_an_audit_there_is_no_quality():
    assert aggregate(ANSWERS[:5], method="online").attrs == {}


@pytest.mark.parametrize("taker", [aggregate, Campaign])
def test_every_setting_is_a_keyword(taker):
    keywords = inspect.signature(taker).parameters
    assert Configure.model_fields.keys() - keywords.keys() == {"type", "campaign", "time"}


def test_the_keywords_are_the_settings():
    settings = {"classes": ["a", "b"], "aliases": {"c": "a"}, "target_confidence": 0.7}
    settings |= {"min_answers": 2, "max_answers": 4, "target_precision": 0.8}
    settings |= {"budget": 10, "gold_share": 0.1}
    assert Campaign(**settings).summary().settings == settings
    with pytest.raises(InputError, match="target_precision"):
        Campaign(target_precision=90)


def test_soft_labels_are_missing_for_a_task_with_no_vote():
    campaign = Campaign(classes=["finch", "wren"])
    assert list(campaign.labels(probabilities=True).columns[-2:]) == ["p:finch", "p:wren"]
    campaign.task("t2", text="Loud", image=float("nan"))
    campaign.task("t2")
    campaign.gold("t1", "wren")
    soft = campaign.labels(probabilities=True)["p:wren"]
    assert soft.fillna(-1).to_dict() == {"t1": 1.0, "t2": -1}
    assert campaign.content("t2") == {"text": "Loud"}
