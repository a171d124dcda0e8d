"""Builds campaigns to report on, and reads a report as a person would."""

import re
from html import unescape

from streamagg import Campaign
from streamagg.demo.simulate import simulate

CROWD = simulate({"expert": 3, "ordinary": 6, "spammer": 3}, 600, 5, ["finch", "gull", "wren"])


def campaign_of(events, audits=0, truth=CROWD.truth, **settings):
    campaign = Campaign()
    campaign.add([{"type": "configure", **settings}] if settings else [])
    campaign.add(events)
    if audits:
        drawn = campaign.to_audit(audits)
        campaign.add([{"type": "gold", "task": t, "label": truth[t], "audit": True} for t in drawn])
    return campaign


def part(page, name):
    """The markup of the section or figure with this id, or None."""
    found = re.search(rf'<(section|figure) id="{name}".*?</\1>', page, re.DOTALL)
    return found and found[0]


def words(markup):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def rows(markup):
    """The cells of every table row."""
    return [
        [words(cell) for cell in re.findall(r"<t[dh]\b.*?</t[dh]>", row, re.DOTALL)]
        for row in re.findall(r"<tr>.*?</tr>", markup, re.DOTALL)
    ]


def share(text):
    return float(text.strip("<>%")) / 100
