"""streamagg send"""

from contextlib import closing
from typing import Annotated

from streamagg.cli import options
from streamagg.cli.common import campaign_name, note, read_files
from streamagg.cli.options import option, positive
from streamagg.topics import DEFAULT_PREFIX, Topics


def send(
    file: options.File,
    campaign: Annotated[str | None, option("campaign", "For events that name none.")] = None,
    gold: options.GoldFile = None,
    rate: Annotated[float | None, option("rate", "Events a second.", callback=positive)] = None,
    kafka: options.Kafka = None,
    prefix: options.Prefix = DEFAULT_PREFIX,
    data_dir: options.DataDir = options.DEFAULT_DATA_DIR,
) -> None:
    """Produce a file's events. Nothing is sent unless the whole file is valid."""
    from rich.console import Console
    from rich.progress import Progress

    from streamagg import client

    topics = Topics(prefix)
    events = read_files(file, gold, campaign_name(campaign))
    console = Console(stderr=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    with closing(options.open_log(kafka, data_dir)) as log, progress:
        topics.create_missing(log)
        bar = progress.add_task("Sending", total=len(events))
        client.send(log, topics, events, rate, lambda: progress.advance(bar))
    note(f"Sent {len(events):,} events to {topics.answers}.")
