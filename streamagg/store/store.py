"""Checkpoints and weights. Journals and campaigns appear in paths only as hashes.

JOURNAL/PARTITION/manifests/OFFSET.manifest
JOURNAL/PARTITION/blobs/OFFSET-CAMPAIGN-CONTENT.blob
JOURNAL/weights/CAMPAIGN/weights.blob
"""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from streamagg.errors import CorruptError, FormatError
from streamagg.store.blob import pack, unpack
from streamagg.store.errors import MissingBlobError, StoreError
from streamagg.store.folder import Folder

__all__ = ["Manifest", "MissingBlobError", "Store", "StoreError"]

KEPT_MANIFESTS = 3
_WEIGHTS = "weights.blob"
_OFFSET = re.compile(r"-\d{19}|\d{20}")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Manifest:
    """A partition's checkpoint. `blobs` maps each campaign to the name of its blob."""

    journal: str
    partition: int
    offset: int
    meta: dict[str, Any]
    blobs: dict[str, str]


class Store:
    """A folder or an fsspec URL. Every method blocks, and raises `StoreError` if I/O fails."""

    def __init__(self, url: str) -> None:
        self._folder = Folder(url)

    def save_checkpoint(
        self,
        journal: str,
        partition: int,
        offset: int,
        meta: dict[str, Any],
        blobs: Mapping[str, bytes],
        unchanged: Mapping[str, str],
    ) -> Manifest:
        """Write the new `blobs`, then a manifest of them and the `unchanged` ones, then tidy.

        Raises `MissingBlobError`, before it writes anything, if an unchanged blob is gone.
        """
        home = _home(journal, partition)
        names = {campaign: name for campaign, name in unchanged.items() if campaign not in blobs}
        if names and (gone := set(names.values()) - set(self._folder.names(f"{home}/blobs"))):
            raise MissingBlobError(f"the blob {home}/blobs/{min(gone)} is gone from the store")
        for campaign, data in blobs.items():
            # Named by content too, so that a second save at one offset cannot spoil the first.
            names[campaign] = f"{offset:020d}-{_hash(campaign.encode())}-{_hash(data)}.blob"
            self._folder.write(f"{home}/blobs/{names[campaign]}", data)
        manifest = Manifest(journal, partition, offset, meta, names)
        self._folder.write(f"{home}/manifests/{_manifest_name(offset)}", pack(vars(manifest), {}))
        try:
            self._collect(manifest)
        except (StoreError, FormatError) as error:  # the checkpoint stands all the same
            _log.warning("old checkpoints were not deleted: %s", error)
        return manifest

    def manifests(
        self, journal: str, partition: int, at_most: int | None = None
    ) -> Iterator[Manifest]:
        """The valid manifests, newest first. Raises `FormatError` at one of an unknown format."""
        folder = f"{_home(journal, partition)}/manifests"
        offsets = [n for name, n in self._dated(folder) if name == _manifest_name(n)]
        for offset in sorted(offsets, reverse=True):
            if at_most is not None and offset > at_most:
                continue
            path = f"{folder}/{_manifest_name(offset)}"
            try:
                fields, _ = self._load(path)
                place = [fields.get(key) for key in ("journal", "partition", "offset")]
                if place != [journal, partition, offset]:
                    raise CorruptError(f"{path} in the store belongs to another checkpoint")
            except CorruptError as error:
                _log.warning("skipping a checkpoint: %s", error)
            else:
                yield Manifest(journal, partition, offset, fields["meta"], fields["blobs"])

    def load_blob(
        self, manifest: Manifest, campaign: str
    ) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Raises `CorruptError` if the blob is missing or damaged, or `FormatError`."""
        if campaign not in manifest.blobs:
            raise CorruptError(f"checkpoint {manifest.offset} has no campaign {campaign!r:.80}")
        home = _home(manifest.journal, manifest.partition)
        return self._load(f"{home}/blobs/{manifest.blobs[campaign]}")

    def save_weights(self, journal: str, campaign: str, weights: dict[str, NDArray[Any]]) -> None:
        folder = _weights_folder(journal, campaign)
        self._folder.write(f"{folder}/{_WEIGHTS}", pack({}, weights))
        for name in self._folder.names(folder):
            if name.startswith(f"{_WEIGHTS}."):  # left by a trainer that was killed
                self._folder.remove(f"{folder}/{name}")

    def load_weights(self, journal: str, campaign: str) -> dict[str, NDArray[Any]] | None:
        """None if they are absent or unreadable: a cold start costs only time."""
        path = f"{_weights_folder(journal, campaign)}/{_WEIGHTS}"
        data = self._folder.read(path)
        try:
            return None if data is None else unpack(data)[1]
        except (CorruptError, FormatError) as error:
            _log.warning("ignoring the weights in %s: %s", path, error)
            return None

    def _load(self, path: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        data = self._folder.read(path)
        if data is None:
            raise CorruptError(f"{path} is missing from the store")
        try:
            return unpack(data)
        except (CorruptError, FormatError) as error:
            raise type(error)(f"cannot use {path} in the store: {error}") from error

    def _dated(self, folder: str) -> list[tuple[str, int]]:
        """Our files in a folder, drafts too, each with the offset that it was written for."""
        names = self._folder.names(folder)
        return [(name, int(match[0])) for name in names if (match := _OFFSET.match(name))]

    def _collect(self, saved: Manifest) -> None:
        # Whatever is newer belongs to another owner. It is left alone, and does not count towards
        # the manifests kept, or it could crowd out the only ones that this owner can restore.
        keep: set[str] = set()
        ours = 0
        for manifest in self.manifests(saved.journal, saved.partition):
            keep |= {_manifest_name(manifest.offset), *manifest.blobs.values()}
            ours += manifest.offset <= saved.offset
            if ours == KEPT_MANIFESTS:
                break
        for kind in ("manifests", "blobs"):  # in this order, no manifest outlives its blobs
            folder = f"{_home(saved.journal, saved.partition)}/{kind}"
            for name, offset in self._dated(folder):
                if offset <= saved.offset and name not in keep:
                    self._folder.remove(f"{folder}/{name}")


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _home(journal: str, partition: int) -> str:
    return f"{_hash(journal.encode())}/{partition}"


def _manifest_name(offset: int) -> str:
    return f"{offset:020d}.manifest"


def _weights_folder(journal: str, campaign: str) -> str:
    return f"{_hash(journal.encode())}/weights/{_hash(campaign.encode())}"
