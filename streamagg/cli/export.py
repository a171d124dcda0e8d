"""streamagg export"""

from contextlib import closing
from typing import Annotated

from streamagg.cli import options
from streamagg.cli.common import (
    campaign_name,
    check_columns,
    choose_campaign,
    note,
    note_quality,
    open_existing_log,
    print_csv,
)
from streamagg.cli.options import option
from streamagg.cli.progress import Bars
from streamagg.contract.topics import DEFAULT_PREFIX
from streamagg.log.topics import Topics


def export(
    campaign: Annotated[str | None, option("campaign", "Which, if there are several.")] = None,
    workers: options.Workers = False,
    readings: options.Readings = False,
    probabilities: options.Probabilities = False,
    kafka: options.Kafka = None,
    prefix: options.Prefix = DEFAULT_PREFIX,
    data_dir: options.DataDir = options.DEFAULT_DATA_DIR,
) -> None:
    """Print the current labels, or workers, as CSV."""
    from streamagg.client.outputs import current

    check_columns(workers, probabilities)
    topics = Topics(prefix)
    with closing(open_existing_log(kafka, data_dir)) as log, Bars() as bars:
        summaries = {row["campaign"]: row for row in current(log, topics.campaigns).values()}
        name = choose_campaign(campaign_name(campaign), summaries)
        topic = topics.workers if workers else topics.labels
        rows = current(log, topic, bars.track).values()
    classes = summaries[name]["classes"] if name in summaries else []
    own_rows = (row for row in rows if row["campaign"] == name)
    print_csv(own_rows, workers, readings, classes if probabilities else None)
    if name not in summaries:
        note("Nothing is published yet. Is `streamagg serve` running?")
        return
    answers = summaries[name]["counts"]["answers"]
    revision = summaries[name]["revision"]
    revised = f"the last revision saw {revision['answers']:,}" if revision else "no revision yet"
    note(f"{name!r}: {answers:,} answers so far; {revised}.")
    note_quality(summaries[name])
