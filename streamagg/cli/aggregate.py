"""streamagg aggregate"""

from typing import Any

from streamagg.cli import options
from streamagg.cli.common import check_columns, list_counts, note, note_quality, print_csv
from streamagg.cli.inputs import Fitting, Inputs, estimate, read_campaign
from streamagg.cli.settings import Settings

_WITHOUT_A_VOTE = {
    "skips": "skips",
    "superseded": "replaced or retracted",
    "outside_classes": "outside the classes",
    "banned_votes": "from banned workers",
}


@options.grouped
def aggregate(
    file: options.File,
    *,
    campaign: options.FileCampaign = None,
    inputs: Inputs,
    fitting: Fitting,
    workers: options.Workers = False,
    readings: options.Readings = False,
    probabilities: options.Probabilities = False,
    settings: Settings,
) -> None:
    """Aggregate a file with no services, and print the labels as CSV."""
    check_columns(workers, probabilities)
    name, events = read_campaign(file, campaign, inputs, settings)

    from streamagg.engine.publishing import views

    engine = estimate(name, events, fitting)
    labels = views.all_labels(engine, version=0)
    rows = views.all_workers(engine, version=0) if workers else labels
    print_csv(rows, workers, readings, engine.classes.names if probabilities else None)
    reading = "credibility" if workers else "ambiguity"
    if readings and all(row[reading] is None for row in rows):
        note(f"No {reading}: it takes --method auto, laa-o or laa-l, and tasks with several votes.")
    if unanswered := sum(1 for row in labels if row["label"] is None):
        note(f"Tasks with no vote, and so with no label: {unanswered:,}.")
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
    note_quality(summary)
