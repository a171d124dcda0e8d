"""Where things are in the store. Journals and campaigns appear in paths only as hashes.

JOURNAL/PARTITION/manifests/OFFSET.manifest
JOURNAL/PARTITION/blobs/OFFSET-CAMPAIGN-CONTENT.blob
JOURNAL/weights/CAMPAIGN/weights.blob
"""

import hashlib
import re
from collections.abc import Iterable

WEIGHTS = "weights.blob"
_OFFSET = re.compile(r"-\d{19}|\d{20}")


def manifests_folder(journal: str, partition: int) -> str:
    return f"{_hash(journal.encode())}/{partition}/manifests"


def blobs_folder(journal: str, partition: int) -> str:
    return f"{_hash(journal.encode())}/{partition}/blobs"


def weights_folder(journal: str, campaign: str) -> str:
    return f"{_hash(journal.encode())}/weights/{_hash(campaign.encode())}"


def manifest_name(offset: int) -> str:
    return f"{offset:020d}.manifest"


def blob_name(offset: int, campaign: str, data: bytes | bytearray) -> str:
    # Named by content too, so that a second save at one offset cannot spoil the first.
    return f"{offset:020d}-{_hash(campaign.encode())}-{_hash(data)}.blob"


def is_intact(name: str, data: bytes) -> bool:
    """Whether these are the bytes that a blob was named for."""
    return name.endswith(f"-{_hash(data)}.blob")


def offsets_of(names: Iterable[str]) -> dict[str, int]:
    """Our files among these, drafts too, each with the offset that it was written for."""
    matches = map(_OFFSET.match, names)
    return {match.string: int(match[0]) for match in matches if match}


def _hash(data: bytes | bytearray) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
