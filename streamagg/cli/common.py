"""Steps that several commands take."""

import gc
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamagg.cli.progress import Bars
from streamagg.contract.errors import InputError, StreamaggError
from streamagg.log.opening import open_log
from streamagg.log.protocol import Log

if TYPE_CHECKING:
    from streamagg.contract.events import Event

_CAMPAIGNS_SHOWN = 10


def note(text: str) -> None:
    print(text, file=sys.stderr)


def note_warnings(summary: Mapping[str, Any]) -> None:
    for warning in summary.get("warnings", ()):  # a summary from an older release has none
        note(f"Warning: {warning['message']}")


def list_counts(counts: Mapping[str, int], wording: Mapping[str, str]) -> str:
    """The counts that are not 0, such as "3 skips, 1 from banned workers"."""
    return ", ".join(f"{counts[name]:,} {words}" for name, words in wording.items() if counts[name])


def open_existing_log(kafka: str | None, data_dir: Path) -> Log:
    if not kafka and not data_dir.is_dir():
        raise InputError(f"there is no embedded log in {data_dir}; give --data-dir or --kafka")
    return open_log(kafka, data_dir)


def read_files(
    file: Path, gold: Path | None, campaign: str | None, live: bool, **file_options: str | None
) -> "list[Event]":
    """The gold events, then the file's. `file_options` are `Reading`'s. Raises `InputError`."""
    from streamagg.files.bulk import collector_paused
    from streamagg.files.formats.source import STANDARD_INPUT
    from streamagg.files.read import read_events, read_gold
    from streamagg.files.reading import Reading
    from streamagg.files.whole import stray_gold

    if file == gold == STANDARD_INPUT:
        raise InputError("standard input can hold the answers or the gold; name a file for one")
    with Bars() as bars:
        reading = Reading(**file_options, live=live, note=note, track=bars.track)
        try:
            with collector_paused():
                events = read_events(file, campaign, reading)
                gc.freeze()  # the events stay until the end, so the collector need not scan them
        except MemoryError:
            raise StreamaggError(f"{file}: too large for this memory; send it in parts") from None
        if gold is None:
            return events
        names = {event.campaign for event in events}
        # Gold that names no campaign belongs with the answers that it came with.
        if not campaign and len(names) == 1:
            campaign = names.pop()
        gold_events = read_gold(gold, campaign, reading)
    for stray in stray_gold(gold_events, events):
        note(f"{gold}: {stray}")
    return [*gold_events, *events]


def choose_campaign(wanted: str | None, known: Collection[str]) -> str:
    """The campaign asked for, or the only one. Raises `InputError` if there is no safe guess."""
    from streamagg.contract.events import DEFAULT_CAMPAIGN

    if wanted in known:
        return str(wanted)
    if wanted is None and len(known) <= 1:
        return next(iter(known), DEFAULT_CAMPAIGN)
    if wanted is None and DEFAULT_CAMPAIGN in known:
        note(f"There are {len(known)} campaigns. This is {DEFAULT_CAMPAIGN!r}; see --campaign.")
        return DEFAULT_CAMPAIGN
    names = ", ".join(repr(name) for name in sorted(known)[:_CAMPAIGNS_SHOWN]) or "none yet"
    if wanted is None:
        raise InputError(f"there are several campaigns; choose one with --campaign: {names}")
    raise InputError(f"no campaign is called {wanted!r}; choose one with --campaign: {names}")


def campaign_name(text: str | None) -> str | None:
    """Normalise --campaign as an event's campaign is, so that the two match."""
    from streamagg.contract.fields import optional_text

    try:
        return optional_text(text)
    except ValueError as error:
        raise InputError(f"--campaign: {error}") from None


def print_csv(rows: Iterable[Mapping[str, Any]], workers: bool, readings: bool) -> None:
    from streamagg.files.write import write_labels, write_workers

    write = write_workers if workers else write_labels
    write(rows, sys.stdout, readings)
    sys.stdout.flush()  # a closed pipe or a full disk shows here, and not as the program exits
