"""streamagg aggregate"""

from typing import Annotated, Any

from streamagg.cli import options
from streamagg.cli.common import (
    campaign_name,
    choose_campaign,
    list_counts,
    note,
    note_warnings,
    print_csv,
    read_files,
)
from streamagg.cli.options import option
from streamagg.cli.progress import Bars
from streamagg.contract.errors import InputError
from streamagg.models.registry import method_names

_AUTO, *_OTHER_METHODS, _LAST_METHOD = method_names()
_METHODS = f"{_AUTO}, online, {', '.join(_OTHER_METHODS)} or {_LAST_METHOD}"
_WITHOUT_A_VOTE = {
    "skips": "skips",
    "superseded": "replaced or retracted",
    "outside_classes": "outside the classes",
    "banned_votes": "from banned workers",
}


def aggregate(
    file: options.File,
    gold: options.GoldFile = None,
    method: Annotated[str, option("method", f"{_METHODS}.")] = "auto",
    seed: Annotated[int, option("seed", "For the methods that train.", min=0, max=2**32 - 1)] = 0,
    search: Annotated[bool, option("search", "Choose LAA's settings by validation loss.")] = False,
    workers: options.Workers = False,
    readings: options.Readings = False,
    campaign: Annotated[str | None, option("campaign", "Which, if the file has several.")] = None,
    question: options.Question = None,
    columns: options.Columns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    timezone: options.Timezone = None,
) -> None:
    """Aggregate a file with no services, and print the labels as CSV."""
    if method not in ("online", *method_names()):
        raise InputError(f"--method must be {_METHODS}, not {method!r}")
    if search and not method.startswith("laa-"):
        raise InputError("--search goes with --method laa-b, laa-o or laa-l")
    campaign = campaign_name(campaign)
    events = read_files(
        file,
        gold,
        campaign,
        live=False,
        question=question,
        columns=columns,
        sheet=sheet,
        encoding=encoding,
        timezone=timezone,
    )

    from streamagg.engine.publishing import views
    from streamagg.offline.batch import revise_once, run_online

    name = choose_campaign(campaign, {event.campaign for event in events})
    chosen = [event for event in events if event.campaign == name]
    if len(chosen) < len(events):
        note(f"Events of other campaigns, left out: {len(events) - len(chosen):,}.")
    with Bars() as bars:
        with bars.step("Estimating", len(chosen)) as advance:
            engine = run_online(name, chosen, advance)
        if method != "online":
            with bars.step(f"Fitting {method}"):
                revise_once(engine, method, seed, search)
    labels = views.all_labels(engine, version=0)
    rows = views.all_workers(engine, version=0) if workers else labels
    print_csv(rows, workers, readings)
    reading = "credibility" if workers else "ambiguity"
    if readings and all(row[reading] is None for row in rows):
        note(f"No {reading}: it takes --method auto, laa-o or laa-l, and tasks with several votes.")
    _report(views.summary_row(engine, len(labels), version=0))


def _report(summary: dict[str, Any]) -> None:
    counts = summary["counts"]
    note(
        f"{counts['votes']:,} votes on {counts['tasks']:,} tasks, "
        f"from {counts['workers']:,} workers, in {len(summary['classes']):,} classes."
    )
    if without_a_vote := list_counts(counts, _WITHOUT_A_VOTE):
        note(f"Answers without a vote: {without_a_vote}.")
    if counts["gold_outside_classes"]:
        note(f"Gold labels outside the classes, and not used: {counts['gold_outside_classes']:,}.")
    if counts["unknown_fields"]:
        note(f"Unknown fields ignored: {counts['unknown_fields']:,}.")
    for spelling, name in summary["merged"].items():
        note(f"{spelling!r} counts as {name!r}.")
    if summary["revision"]:
        for member, reason in summary["revision"]["left_out"].items():
            note(f"{member} was left out: {reason}")
    note_warnings(summary)
