"""Chooses the campaigns that leave memory."""

import time
from collections.abc import Sequence

from streamagg.roles.aggregator.campaign_cache import Keeper
from streamagg.roles.aggregator.partition_owner import Shard

_SPARE = 0.1  # of the limit is freed beyond the need, so that the next record fits too


def evict_idle(keeper: Keeper, seconds: float, but: str | None) -> None:
    """Those that no tick will change, and that no record has for so long."""
    before = time.monotonic() - seconds
    for used_at, name in keeper.evictable():
        if used_at <= before and name not in keeper.state.wakes and name != but:
            keeper.evict(name)


def make_room(loaded: Sequence[tuple[Shard, Keeper]], limit: int) -> bool:
    """Evict the least recently used, idle or not. Returns whether there is enough room now.

    Waiting for campaigns to become idle would never end: their ticks queue behind a held record.
    """
    # A campaign that would not fit alone is no reason to drive out the others.
    wants = [s.wanted for s, k in loaded if s.held and k.size_of(s.held) + s.wanted <= limit]
    excess = sum(keeper.size for _, keeper in loaded) + max(wants, default=0) - limit
    if excess <= 0:
        return True
    candidates = [
        (used_at, name, keeper)
        for shard, keeper in loaded
        for used_at, name in keeper.evictable()
        if name != shard.held
    ]
    for _, name, keeper in sorted(candidates, key=lambda candidate: candidate[0]):
        keeper.evict(name)
        if (excess := excess - keeper.size_of(name)) <= -_SPARE * limit:
            break
    return excess <= 0
