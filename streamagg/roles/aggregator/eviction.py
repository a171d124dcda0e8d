"""Chooses the campaigns that leave memory."""

import time
from collections.abc import Sequence

from streamagg.roles.aggregator.campaign_cache import CampaignCache
from streamagg.roles.aggregator.partition_owner import PartitionOwner

_SPARE = 0.1  # of the limit is freed beyond the need, so that the next record fits too


def evict_idle(cache: CampaignCache, seconds: float, but: str | None) -> None:
    """Those that no tick will change, and that no record has for so long."""
    before = time.monotonic() - seconds
    for used_at, name in cache.evictable():
        if used_at <= before and name not in cache.state.wakes and name != but:
            cache.evict(name)


def make_room(loaded: Sequence[tuple[PartitionOwner, CampaignCache]], limit: int) -> bool:
    """Evict the least recently used, idle or not. Returns whether there is enough room now.

    Waiting for campaigns to become idle would never end: their ticks queue behind a held record.
    """
    # A campaign that would not fit alone is no reason to drive out the others.
    wants = [
        owner.wanted_bytes
        for owner, cache in loaded
        if owner.held and cache.size_of(owner.held) + owner.wanted_bytes <= limit
    ]
    excess = sum(cache.size for _, cache in loaded) + max(wants, default=0) - limit
    if excess <= 0:
        return True
    candidates = [
        (used_at, name, cache)
        for owner, cache in loaded
        for used_at, name in cache.evictable()
        if name != owner.held
    ]
    for _, name, cache in sorted(candidates, key=lambda candidate: candidate[0]):
        cache.evict(name)
        excess -= cache.size_of(name)
        if excess <= -_SPARE * limit:
            break
    return excess <= 0
