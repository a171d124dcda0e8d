"""A short run, the same with a safeguard taken out, and the oracle on doctored evidence."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from benchmarks.chaos.checks import oracle
from benchmarks.chaos.checks.replay import replay, replay_matches
from benchmarks.chaos.run import Plan, run
from benchmarks.chaos.stores import FolderStore
from streamagg.engine.warmup import compile_kernels

FREEZES = ["freeze intake before a commit", "freeze aggregator before a commit"]
KILLS = ["kill -9 intake before a commit", "kill -9 aggregator before a commit"]
PLANS = {  # mutation: faults, replicas of each role
    "none": ([*FREEZES, *KILLS, "scale down in mid-restore", "store outage"], 2),
    "no-fencing": (FREEZES, 2),
    "early-offsets": (KILLS, 1),
}


@pytest.fixture(scope="module")
def runs(kafka, tmp_path_factory):
    """All at once, since they mostly wait for sessions to time out."""
    compile_kernels()  # or every aggregator would

    def play(mutation, folder):
        kinds, count = PLANS[mutation]
        replicas = {"intake": count, "aggregator": count}
        plan = Plan(kinds=kinds, rate=100, partitions=4, replicas=replicas, mutation=mutation)
        return run(plan, kafka, FolderStore(folder), folder, say=lambda _: None)

    with ThreadPoolExecutor(len(PLANS)) as pool:
        return {name: pool.submit(play, name, tmp_path_factory.mktemp(name)) for name in PLANS}


@pytest.fixture(scope="module")
def evidence(runs):
    return runs["none"].result().evidence


@pytest.fixture(scope="module")
def steps(evidence):
    return list(replay(evidence))


def kinds(problems):
    return {kind for kind, _ in problems}


def edited(record, **fields):
    return record._replace(value=json.dumps(json.loads(record.value) | fields).encode())


def last_label(outputs):
    labels = {record.key: record for topic, record in outputs if topic == "labels"}
    return next(r for r in labels.values() if r.value and json.loads(r.value)["answers"])


def test_faults_lose_and_repeat_nothing(runs):
    outcome = runs["none"].result()
    assert outcome.problems == {}
    assert set(outcome.lanes.hits) == set(PLANS["none"][0])
    assert outcome.evidence.dead_letters


def test_without_fencing_a_stale_owner_is_caught(runs):
    found = set(runs["no-fencing"].result().problems)
    assert {"input taken twice", "recount differs"} <= found  # the intake
    assert {"version went back", "output repeated"} & found  # the aggregator
    assert not {"input lost", "stuck", "crashed"} & found


def test_offsets_committed_early_are_caught(runs):
    found = set(runs["early-offsets"].result().problems)
    assert {"input lost", "recount differs"} <= found  # the intake
    assert "output lost" in found  # the aggregator; a later republish may repair the final values
    assert not {"input taken twice", "stuck", "crashed"} & found


def test_the_oracle_accounts_for_every_input(evidence):
    pack = next(record for record in evidence.journal if b'"kind":"pack"' in record.value)
    first, *letters = evidence.dead_letters
    doctored = {
        "input taken twice": {"journal": [*evidence.journal, pack]},
        "input lost": {"dead_letters": letters},
        "input invented": {"answers": evidence.answers[1:]},
        "input misjudged": {"answers": [r._replace(value=b"{") for r in evidence.answers]},
        "dead letter altered": {"dead_letters": [edited(first, value_base64="eA=="), *letters]},
    }
    for kind, change in doctored.items():
        assert kind in kinds(oracle.accounted_once(replace(evidence, **change)))


def test_the_recount_notices_one_anonymous_vote(evidence):
    campaign, task = json.loads(last_label(evidence.kept).key)
    vote = json.dumps({"campaign": campaign, "task": task, "label": "ant"}).encode()
    extra = evidence.answers[-1]._replace(offset=10**9, timestamp=10**13, value=vote)
    problems = list(oracle.votes_match(replace(evidence, answers=[*evidence.answers, extra])))
    assert len(problems) == 2  # the campaign's counts, and the task's
    assert repr(("labels", campaign, task)) in problems[1][1]


@pytest.mark.parametrize("change", [{"answers": 99}, {"majority": "eel"}, None])
def test_the_recount_and_the_replay_notice_a_wrong_label(evidence, steps, change):
    label = last_label(evidence.kept)
    wrong = edited(label, **change) if change else label._replace(key=b'["large","never sent"]')
    doctored = replace(evidence, kept=[*evidence.kept, ("labels", wrong)])
    assert kinds(oracle.votes_match(doctored)) == {"recount differs"}
    assert kinds(replay_matches(doctored, steps)) == {"final value differs from the replay"}


def test_the_watcher_notices_old_and_reused_versions(evidence):
    label = last_label(evidence.watched)
    version, tombstone = json.loads(label.value)["version"], label._replace(value=None)
    doctored = {
        "version went back": [tombstone, edited(label, version=version - 1)],
        "version reused": [edited(label, confidence=0.123)],
        "output repeated": [label],
    }
    for kind, records in doctored.items():
        watched = [*evidence.watched, *(("labels", record) for record in records)]
        assert kinds(oracle.versions_rise(replace(evidence, watched=watched))) == {kind}


def test_the_replay_notices_a_wrong_value_that_was_overwritten(evidence, steps):
    wrong = "labels", edited(last_label(evidence.watched), confidence=0.123)
    doctored = replace(evidence, watched=[wrong, *evidence.watched])
    assert kinds(replay_matches(doctored, steps)) == {"output not in the replay"}


def test_the_replay_notices_a_lost_value_that_was_overwritten(evidence, steps):
    first = next(output for output in evidence.watched if output[0] == "workers")
    doctored = replace(evidence, watched=[o for o in evidence.watched if o is not first])
    assert kinds(replay_matches(doctored, steps)) == {"output lost"}
