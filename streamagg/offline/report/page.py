"""Gathers the sections, and fills the template."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from streamagg.engine.campaign import Engine
from streamagg.engine.publishing import views
from streamagg.engine.spending.accounts import accounts_of
from streamagg.offline.report import axes, classes, wording
from streamagg.offline.report.agreement import agreement
from streamagg.offline.report.audited import audited_tasks
from streamagg.offline.report.curve import curve
from streamagg.offline.report.doubts import doubts
from streamagg.offline.report.votes import counted_votes, tally
from streamagg.offline.report.workers import crowd


def render(engine: Engine, caveat: str | None = None) -> str:
    """The report on a settled campaign. It changes nothing, and reads no clock.

    `caveat` is a doubt about the audit that the engine cannot know of.
    """
    votes = counted_votes(engine)
    tallies = tally(engine, votes)
    audited = audited_tasks(engine)
    return _template().render(
        summary=views.summary_row(engine, len(views.listed_tasks(engine)), version=0),
        caveat=caveat,
        agreement=agreement(tallies),
        shares=classes.shares(engine, votes),
        votes_by_label=classes.votes_by_label(engine, votes),
        labels_by_audit=audited and classes.labels_by_audit(engine, audited),
        curve=curve(engine, votes, audited),
        accounts=accounts_of(engine),
        crowd=crowd(engine),
        doubts=doubts(engine, tallies),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("streamagg.offline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(wording.FILTERS)
    environment.globals.update(linear_axis=axes.linear_axis, log_axis=axes.log_axis)
    return environment.get_template("report.html")
