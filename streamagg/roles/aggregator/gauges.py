"""What the gauges show of each campaign."""

from collections import Counter
from collections.abc import Mapping
from heapq import nlargest
from typing import NamedTuple

from streamagg.engine.footprint import footprint
from streamagg.engine.partition import LiveCampaign
from streamagg.engine.publishing import views
from streamagg.roles.runtime.metrics import Metrics

NAMED_CAMPAIGNS = 50
OTHERS = "(other)"
_NAME_LENGTH = 100
_STATUSES = ("needs_more", "done", "escalate")
_OUTCOMES = ("votes", "skips", "outside_classes", "banned_votes", "superseded")


class Figures(NamedTuple):
    """Small enough to stay in memory when the campaign does not."""

    counts: dict[str, int]
    gold_accuracy: float | None
    revised_at: float | None
    active_at: float
    size: int


def figures_of(campaign: LiveCampaign) -> Figures:
    engine, schedule = campaign.engine, campaign.schedule
    return Figures(
        views.counts(engine, campaign.publisher.tasks),
        engine.gold_accuracy.get() if engine.gold_accuracy.window else None,
        engine.revision.get("finished") if engine.revision else None,
        schedule.active_at,
        footprint(engine),
    )


def show(metrics: Metrics, campaigns: Mapping[str, Figures]) -> None:
    """The campaigns that were active last have series of their own. The rest are summed."""
    latest = nlargest(NAMED_CAMPAIGNS, campaigns, key=lambda name: campaigns[name].active_at)
    labels = {name: name[:_NAME_LENGTH] for name in latest}
    sums: dict[str, Counter[str]] = {}
    for name, figures in campaigns.items():
        sums.setdefault(labels.get(name, OTHERS), Counter()).update(figures.counts)
    metrics.tasks.values = {(c, s): counts[s] for c, counts in sums.items() for s in _STATUSES}
    metrics.answers.values = {(c, o): counts[o] for c, counts in sums.items() for o in _OUTCOMES}
    metrics.workers.values = {(c,): counts["workers"] for c, counts in sums.items()}
    metrics.after_done.values = {(c,): counts["after_done"] for c, counts in sums.items()}
    named = {(label,): campaigns[name] for name, label in labels.items()}
    metrics.gold_accuracy.values = {
        label: own.gold_accuracy for label, own in named.items() if own.gold_accuracy is not None
    }
    metrics.revised_at.values = {c: own.revised_at for c, own in named.items() if own.revised_at}
