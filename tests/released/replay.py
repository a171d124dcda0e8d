"""Replays the golden journal, and files its outputs under the declared output version.

After raising OUTPUT_VERSION, run:

    python -m tests.released.replay

`golden/journal.jsonl.gz` holds a journal record a line, in format 1, and never changes.
`golden/outputs-N.jsonl.xz` holds `[offset, key, value]` a line, in the order published.
Commit e873fc7 wrote the journal and the outputs of version 1.
"""

import gzip
import json
import lzma
import sys
from pathlib import Path

import orjson

from streamagg import journal
from streamagg.engine.partition import LiveCampaign, Partition
from streamagg.engine.publishing.due import Due
from streamagg.engine.version import OUTPUT_VERSION

GOLDEN = Path(__file__).parent / "golden"


def outputs_path(version):
    return GOLDEN / f"outputs-{version}.jsonl.xz"


def stored_journal():
    return gzip.decompress((GOLDEN / "journal.jsonl.gz").read_bytes()).splitlines()


def stored_outputs(version):
    return lzma.decompress(outputs_path(version).read_bytes()).splitlines()


def restored(partition):
    """A new partition that knows only what snapshots of the campaigns hold."""
    fresh = Partition()
    for name, campaign in partition.campaigns.items():
        meta, arrays = campaign.snapshot()
        copies = {key: array.copy() for key, array in arrays.items()}
        fresh.admit(name, LiveCampaign.restore(json.loads(json.dumps(meta)), copies))
    return fresh


def replay(restore_at=()):
    """Today's outputs for the golden journal, as the lines of an outputs file."""
    partition = Partition()
    lines = []
    for offset, value in enumerate(stored_journal()):
        if offset in restore_at:
            partition = restored(partition)
        due = Due()
        partition.apply(journal.decode(value), offset, due)
        lines.extend(orjson.dumps([offset, key, row]) for key, row in due)
    return lines


def write(path):
    if path.exists():
        sys.exit(f"{path} exists, and stays as it is. Raise OUTPUT_VERSION first.")
    path.write_bytes(lzma.compress(b"\n".join(replay()) + b"\n"))


if __name__ == "__main__":
    write(outputs_path(OUTPUT_VERSION))
