"""The faults. Each says whether it really hit, and returns once the deployment works again."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from random import Random
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import NamedTuple

import psutil

from benchmarks.chaos.replicas import Replica
from benchmarks.chaos.stage import Stage
from benchmarks.chaos.stream import STEADY
from benchmarks.chaos.waiting import StuckError, until, within

_AIM_SECONDS = 45
_CANCELLED = 'restores_total{outcome="cancelled"}'
_RESTORING = 'partitions{state="restoring"}'


class Fault(NamedTuple):
    lane: str  # the faults of a lane take turns, and the lanes run at once
    inject: Callable[[Stage, Random], bool]


def _strike(stage: Stage, rng: Random, victim: Replica, window: str | None, freeze: bool) -> bool:
    """Signal it now, or have it signal itself when a commit reaches the window."""
    number, struck = (SIGSTOP, victim.frozen) if freeze else (SIGKILL, victim.ended)
    if window is None:
        victim.signal(number)
        return until(f"{victim.name} to take a signal", struck)
    victim.set_trap(window, number)
    if victim.role == "trainer":
        for campaign in rng.sample(STEADY, 2):
            stage.feeder.retrain(campaign)
    within(_AIM_SECONDS * (3 if victim.role == "trainer" else 1), struck)
    victim.clear_trap()
    hit = bool(within(1, struck)) and (freeze or victim.process.returncode == -SIGKILL)
    victim.doomed = hit and not freeze
    return hit


def kill(role: str, window: str | None, stage: Stage, rng: Random) -> bool:
    victim, _ = stage.victim(role, rng)
    if not _strike(stage, rng, victim, window, freeze=False):
        return False
    stage.fleet.add(role)
    stage.await_heir(victim, victim.offsets_at_stake() if window else {})
    return True


def freeze(role: str, window: str | None, stage: Stage, rng: Random) -> bool:
    """It wakes only when others have its partitions, and have done what it was about to do."""
    victim, _ = stage.victim(role, rng)
    if not _strike(stage, rng, victim, window, freeze=True):
        return False
    stage.await_heir(victim, victim.offsets_at_stake() if window else {})
    victim.signal(SIGCONT)
    until(f"{victim.name} to return", lambda: victim.ended() or victim in stage.owners(role))
    return True


def terminate(role: str, stage: Stage, rng: Random) -> bool:
    victim, _ = stage.victim(role, rng)
    stage.fleet.add(role)
    _drain(stage, victim)
    return True


def _drain(stage: Stage, victim: Replica) -> None:
    victim.signal(SIGTERM)
    until(f"{victim.name} to exit on SIGTERM", victim.ended)
    if victim.process.returncode:
        raise StuckError(f"{victim.name} met SIGTERM with status {victim.process.returncode}")
    stage.await_heir(victim, {})


def kill_training(stage: Stage, rng: Random) -> bool:
    trainer, _ = stage.victim("trainer", rng)
    failures = trainer.metric("training_failures_total")
    for campaign in rng.sample(STEADY, 2):
        stage.feeder.retrain(campaign)

    def kill_if_busy() -> bool:
        try:
            child = trainer.training_child()
            if child is None or child.status() != psutil.STATUS_RUNNING:
                return False
            child.kill()
        except psutil.NoSuchProcess:
            return False
        return True

    # Only a child that had a job counts as a failure.
    return bool(
        within(_AIM_SECONDS, kill_if_busy)
        and within(10, lambda: trainer.metric("training_failures_total") > failures)
    )


def _restoring(stage: Stage) -> list[Replica]:
    return [r for r, count in stage.metric("aggregator", _RESTORING).items() if count]


@contextmanager
def _slow_restores(stage: Stage) -> Iterator[None]:
    """Or a restore would be over before anything could be aimed at it."""
    flag = stage.fleet.folder / "slow"
    flag.touch()
    try:
        yield
    finally:
        flag.unlink()


def _spare(stage: Stage) -> Replica:
    spare = stage.fleet.add("aggregator", held=True)
    until(f"{spare.name} to start", lambda: spare.frozen() or spare.ended())
    return spare


def scale_up(stage: Stage, rng: Random, *, wipe: bool = False) -> bool:
    """One aggregator goes, and another joins while the rest are restoring its partitions."""
    spare = _spare(stage)
    victim, _ = stage.victim("aggregator", rng)
    with _slow_restores(stage):
        if wipe:  # so that the restore is a replay of the whole journal
            victim.signal(SIGKILL)
            with stage.store_lock:
                wiped = stage.store.wipe()
        else:
            victim.signal(SIGTERM)
        heirs = within(_AIM_SECONDS, lambda: _restoring(stage), pause=0.05) or []
        cancelled = {heir: heir.metric(_CANCELLED) for heir in heirs}
        spare.signal(SIGCONT)
        until(f"{spare.name} to join", lambda: spare.ended() or spare in stage.owners("aggregator"))
        # Its restore has outlasted the rebalance, or was cut short by it.
        hit = any(h.metric(_RESTORING) or h.metric(_CANCELLED) > n for h, n in cancelled.items())
    stage.await_heir(victim, {})
    return hit and (not wipe or wiped > 0)


def scale_down(stage: Stage, rng: Random) -> bool:
    """An aggregator joins, and is told to go while it is restoring."""
    spare = _spare(stage)
    with _slow_restores(stage):
        spare.signal(SIGCONT)
        hit = within(_AIM_SECONDS, lambda: spare.metric(_RESTORING), pause=0.05)
        _drain(stage, spare)
    return bool(hit)


def lose_broker(hang: bool, stage: Stage, rng: Random) -> bool:
    """A leader of the journal goes. It returns once the roles have committed without it."""
    placements = until("the brokers' metadata", stage.brokers.placements)
    lost = rng.choice(sorted({p.leader for (t, _), p in placements.items() if t == "journal"}))
    node = stage.nodes[lost]
    node.signal(SIGSTOP) if hang else node.stop()

    def replaced() -> bool:
        leaders = {placement.leader for placement in stage.brokers.placements().values()}
        return bool(leaders) and not leaders & {lost, -1}

    def whole() -> bool:
        return {p.in_sync for p in stage.brokers.placements().values()} == {len(stage.nodes)}

    until("new leaders", replaced)
    stage.await_progress("intake")
    stage.await_progress("aggregator")
    if hang:
        node.signal(SIGCONT)
    else:
        node.start()
        node.wait_until_ready()
    until("the broker to catch up", whole)
    stage.brokers.spread_leaders()
    return True


def lose_store(stage: Stage, rng: Random) -> bool:
    """It returns once a checkpoint has failed, and labels have been committed after that."""
    sample = 'checkpoints_total{outcome="failed"}'
    with stage.store_lock, stage.store.outage():
        before = stage.metric("aggregator", sample)

        def failed() -> bool:
            return any(n > before.get(r, 0) for r, n in stage.metric("aggregator", sample).items())

        hit = within(2 * _AIM_SECONDS, failed)
        stage.await_progress("aggregator")
        time.sleep(rng.uniform(0, 3))
    return bool(hit)


def _catalogue() -> Iterator[tuple[str, Fault]]:
    for role in ("intake", "aggregator", "trainer"):
        for window in (
            (None, "before") if role == "trainer" else (None, "before", "inside", "after")
        ):
            when = f" {window} a commit" if window else ""
            yield f"kill -9 {role}{when}", Fault(role, partial(kill, role, window))
            yield f"freeze {role}{when}", Fault(role, partial(freeze, role, window))
        yield f"SIGTERM {role}", Fault(role, partial(terminate, role))
    yield "kill -9 the training child", Fault("trainer", kill_training)
    yield "scale up in mid-restore", Fault("aggregator", scale_up)
    yield "scale down in mid-restore", Fault("aggregator", scale_down)
    yield (
        "wipe the store, scale up in mid-replay",
        Fault("aggregator", partial(scale_up, wipe=True)),
    )
    yield "kill -9 a broker", Fault("services", partial(lose_broker, False))
    yield "freeze a broker", Fault("services", partial(lose_broker, True))
    yield "store outage", Fault("services", lose_store)


FAULTS = dict(_catalogue())
