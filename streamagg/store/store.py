"""Checkpoints and weights."""

import logging
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from streamagg.contract.errors import CorruptError, FormatError
from streamagg.store import layout
from streamagg.store.blob import Bytes, pack, unpack
from streamagg.store.errors import MissingBlobError, StoreError, StoreFullError
from streamagg.store.folder import Folder

__all__ = ["Manifest", "MissingBlobError", "Store", "StoreError"]

KEPT_MANIFESTS = 3
AUDIT_SECONDS = 600.0
_AUDITED_BLOBS = 16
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
    """A folder or an fsspec URL. Methods block, are thread-safe, and may raise `StoreError`."""

    def __init__(self, url: str) -> None:
        self._folder = Folder(url)
        self._audited_at: dict[tuple[str, int], float] = {}

    def save_checkpoint(
        self,
        journal: str,
        partition: int,
        offset: int,
        meta: dict[str, Any],
        blobs: Mapping[str, Bytes],
        unchanged: Mapping[str, str],
    ) -> Manifest:
        """Write the new `blobs`, then a manifest of them and the `unchanged` ones, then tidy.

        Raises `MissingBlobError`, before it writes anything, if an unchanged blob is gone.
        """
        where, folder = (journal, partition), layout.blobs_folder(journal, partition)
        reused = {campaign: name for campaign, name in unchanged.items() if campaign not in blobs}
        first = where not in self._audited_at
        present = set(self._folder.names(folder))
        present -= self._audit(where, present.intersection(reused.values()))
        if gone := [campaign for campaign, name in reused.items() if name not in present]:
            message = f"the blob {folder}/{reused[gone[0]]} is gone from the store"
            raise MissingBlobError(message, gone)
        if first:  # a process that dies in every save would never get to tidy afterwards
            self._collect(where, offset, reused.values())
        names = {name: layout.blob_name(offset, name, data) for name, data in blobs.items()}
        manifest = Manifest(journal, partition, offset, meta, reused | names)
        try:
            self._folder.write_all({f"{folder}/{names[c]}": data for c, data in blobs.items()})
            self._folder.write(_manifest_path(*where, offset), pack(vars(manifest), {}))
        except StoreError as error:
            # Take back what was written, and on a full disk give up the spare checkpoints too.
            kept = 1 if isinstance(error, StoreFullError) else KEPT_MANIFESTS
            self._collect(where, offset + 1, reused.values(), kept)
            raise
        self._collect(where, offset, manifest.blobs.values())
        return manifest

    def manifests(
        self, journal: str, partition: int, at_most: int | None = None
    ) -> Iterator[Manifest]:
        """The valid manifests, newest first. Raises `FormatError` at one of an unknown format."""
        for offset in self._offsets(journal, partition):
            if at_most is not None and offset > at_most:
                continue
            path = _manifest_path(journal, partition, offset)
            try:
                fields, _ = _unpack(path, self._folder.read(path))
                place = [fields.get(key) for key in ("journal", "partition", "offset")]
                if place != [journal, partition, offset]:
                    raise CorruptError(f"{path} in the store belongs to another checkpoint")
            except CorruptError as error:
                _log.warning("skipping a checkpoint: %s", error)
            else:
                yield Manifest(journal, partition, offset, fields["meta"], fields["blobs"])

    def discard_after(self, journal: str, partition: int, committed: int) -> None:
        """Delete the manifests beyond the committed offset. A new owner does this first.

        They are of a history that the journal has lost, say to an older backup, and would pass
        for ours once it had grown that far again. If the caller is stale, and they are a newer
        owner's, their blobs stay, and so that owner's next save replaces them.
        """
        for offset in self._offsets(journal, partition):
            if offset > committed:
                _log.warning(
                    "discarding checkpoint %d of partition %d, whose journal is committed to %d",
                    *(offset, partition, committed),
                )
                self._folder.remove(_manifest_path(journal, partition, offset))

    def load_blob(
        self, manifest: Manifest, campaign: str
    ) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Raises `CorruptError` if the blob is missing or damaged, or `FormatError`."""
        if campaign not in manifest.blobs:
            raise CorruptError(f"checkpoint {manifest.offset} has no campaign {campaign!r:.80}")
        folder = layout.blobs_folder(manifest.journal, manifest.partition)
        path = f"{folder}/{manifest.blobs[campaign]}"
        data = self._folder.read(path)
        try:
            return _unpack(path, data)
        except CorruptError:
            if data is not None:
                with suppress(StoreError):  # so that its owner, in any process, stops reusing it
                    self._folder.remove(path)
            raise

    def save_weights(self, journal: str, campaign: str, weights: dict[str, NDArray[Any]]) -> None:
        folder = layout.weights_folder(journal, campaign)
        for name in self._folder.names(folder):
            if name.startswith(f"{layout.WEIGHTS}."):  # left by a trainer that was killed
                self._folder.remove(f"{folder}/{name}")
        self._folder.write(f"{folder}/{layout.WEIGHTS}", pack({}, weights))

    def load_weights(self, journal: str, campaign: str) -> dict[str, NDArray[Any]] | None:
        """None if they are absent or unreadable: a cold start costs only time."""
        path = f"{layout.weights_folder(journal, campaign)}/{layout.WEIGHTS}"
        data = self._folder.read(path)
        try:
            return None if data is None else unpack(bytearray(data))[1]  # writable, for torch
        except (CorruptError, FormatError) as error:
            _log.warning("ignoring the weights in %s: %s", path, error)
            return None

    def _offsets(self, journal: str, partition: int) -> list[int]:
        files = layout.dated(self._folder.names(layout.manifests_folder(journal, partition)))
        return sorted((n for name, n in files.items() if name == layout.manifest_name(n)))[::-1]

    def _audit(self, where: tuple[str, int], reused: set[str]) -> set[str]:
        """Now and then read a few back, since every kept checkpoint may share one that has rotted.

        Deletes and returns the damaged ones.
        """
        now = time.monotonic()
        if now - self._audited_at.get(where, -AUDIT_SECONDS) < AUDIT_SECONDS:
            return set()
        damaged = set()
        for name in random.sample(sorted(reused), min(len(reused), _AUDITED_BLOBS)):
            path = f"{layout.blobs_folder(*where)}/{name}"
            if (data := self._folder.read(path)) is not None and not layout.is_intact(name, data):
                _log.warning("deleting %s from the store: it is damaged", path)
                self._folder.remove(path)
                damaged.add(name)
        self._audited_at[where] = now
        return damaged

    def _collect(
        self, where: tuple[str, int], below: int, used: Iterable[str], kept: int = KEPT_MANIFESTS
    ) -> None:
        """Delete the files written for offsets under `below` that nothing needs. Never raises."""
        # The rest may be another owner's, even one at our own offset that has no manifest yet.
        # Newer manifests do not count as kept, or they could crowd out all that we can restore.
        keep = set(used)
        try:
            for manifest in self.manifests(*where):
                keep |= {layout.manifest_name(manifest.offset), *manifest.blobs.values()}
                kept -= manifest.offset <= below
                if not kept:
                    break
            # In this order, no manifest outlives its blobs.
            for folder in (layout.manifests_folder(*where), layout.blobs_folder(*where)):
                files = layout.dated(self._folder.names(folder))
                old = [name for name, at in files.items() if at < below and name not in keep]
                self._folder.remove_all([f"{folder}/{name}" for name in old])
        except (StoreError, FormatError) as error:
            _log.warning("old checkpoints were not deleted: %s", error)


def _manifest_path(journal: str, partition: int, offset: int) -> str:
    return f"{layout.manifests_folder(journal, partition)}/{layout.manifest_name(offset)}"


def _unpack(path: str, data: bytes | None) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    if data is None:
        raise CorruptError(f"{path} is missing from the store")
    try:
        return unpack(data)
    except (CorruptError, FormatError) as error:
        raise type(error)(f"cannot use {path} in the store: {error}") from error
