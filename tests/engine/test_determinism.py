"""One journal gives one set of outputs, wherever a checkpoint interrupts it."""

import random

import orjson
import pytest

from streamagg.contract.errors import FormatError
from streamagg.contract.outputs import CampaignSummary, TaskLabel, WorkerReliability
from streamagg.demo.simulate import simulate
from streamagg.engine.partition import LiveCampaign, Partition
from streamagg.engine.publishing.due import Due
from streamagg.store import blob
from tests.engine.driving import Live, answer, fields_of, pack, random_journal

MODELS = {"labels": TaskLabel, "workers": WorkerReliability, "campaigns": CampaignSummary}


def through_a_checkpoint(partition):
    restored = Partition()
    for name, campaign in reversed(partition.campaigns.items()):
        restored.admit(name, LiveCampaign.restore(*blob.unpack(blob.pack(*campaign.snapshot()))))
    return restored


def outputs(records, restore_at=()):
    """What each record makes due, as bytes, with the jobs and the wake-up time that it leaves."""
    partition, results = Partition(), []
    for offset, record in enumerate(records):
        if offset in restore_at:
            partition = through_a_checkpoint(partition)
        due = Due()
        partition.apply(record, offset, due)
        written = {key: orjson.dumps(row) for key, row in due}
        results.append((written, dict(partition.jobs), dict(partition.wakes)))
    return results


@pytest.mark.parametrize("seed", range(25))
def test_a_checkpoint_and_restore_at_any_point_changes_nothing(seed):
    records = random_journal(seed)
    some = random.Random(seed).sample(range(len(records)), 3)
    assert outputs(records, range(len(records))) == outputs(records, some) == outputs(records)


def test_drift_detection_survives_a_checkpoint():
    crowd = simulate({"expert": 5, "drifter": 2}, 500, 5, "xyz")
    events = fields_of(crowd.answers)
    records = [pack(events[n : n + 25], n) for n in range(0, len(events), 25)]
    plain = outputs(records)
    assert any(b"drifting" in value for written, *_ in plain for value in written.values())
    assert outputs(records, range(len(records))) == plain


@pytest.mark.parametrize("seed", range(5))
def test_outputs_are_exactly_what_the_output_models_describe(seed):
    for offset, (written, *_) in enumerate(outputs(random_journal(seed))):
        for (topic, *_), value in written.items():
            if value != b"null":
                row = MODELS[topic].model_validate_json(value)
                assert (row.version, row.model_extra) == (offset, {})


@pytest.mark.parametrize(
    "extend",
    [
        lambda meta, arrays: arrays.update({"online/tasks.unheard": arrays["online/tasks.tie"]}),
        lambda meta, arrays: meta.update(unheard=[]),
        lambda meta, arrays: meta["schedule"].update(unheard=0),
        lambda meta, arrays: meta["configured"].update(unheard=[0, 0, True]),
    ],
)
def test_a_checkpoint_that_holds_something_unknown_is_refused(extend):
    campaign = Live().send(answer("t", "w", "x")).partition.campaigns["c"]
    meta, arrays = blob.unpack(blob.pack(*campaign.snapshot()))
    extend(meta, arrays)
    with pytest.raises(FormatError, match="unheard"):
        LiveCampaign.restore(meta, arrays)
