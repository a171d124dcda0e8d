"""Whole files under one fsspec URL, written atomically."""

import os
import posixpath
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import fsspec
from fsspec.implementations.local import LocalFileSystem

from streamagg.store.errors import StoreError

# Their uploads appear whole or not at all; they have no folders, and a rename is a copy.
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az"}


class Folder:
    """Every method blocks, and raises `StoreError`. Paths are relative to the URL."""

    def __init__(self, url: str) -> None:
        self._shown = re.sub(r"(?<=://)[^/]*@", "", url)  # no password in a log
        if not url.strip():
            raise StoreError("the store is empty text; give a folder or a URL such as s3://bucket")
        with self._doing("open"):
            self._fs, self._root = fsspec.core.url_to_fs(url)
        self._uploads_atomically = url.partition("://")[0] in _OBJECT_STORES

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""
        with self._doing(f"read {path} in"), suppress(FileNotFoundError):
            return bytes(self._fs.cat_file(self._full(path)))
        return None

    def names(self, path: str) -> list[str]:
        with self._doing(f"list {path} in"), suppress(FileNotFoundError):
            self._fs.invalidate_cache()  # other processes write here too
            return [posixpath.basename(p) for p in self._fs.ls(self._full(path), detail=False)]
        return []

    def remove(self, path: str) -> None:
        with self._doing(f"delete {path} in"), suppress(FileNotFoundError):
            self._fs.rm_file(self._full(path))

    def write(self, path: str, data: bytes) -> None:
        """A crash may leave a file whose name extends `path`, but never a part of `path`."""
        target = self._full(path)
        with self._doing(f"write {path} in"):
            if self._uploads_atomically:
                self._fs.pipe_file(target, data)
                return
            self._fs.makedirs(posixpath.dirname(target), exist_ok=True)
            draft = f"{target}.{uuid.uuid4().hex}.tmp"
            try:
                self._write_and_rename(draft, target, data)
            except Exception:
                with suppress(Exception):  # a full disk must not fill further with each retry
                    self._fs.rm_file(draft)
                raise

    def _write_and_rename(self, draft: str, target: str, data: bytes) -> None:
        if isinstance(self._fs, LocalFileSystem):
            with open(draft, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could keep the name and lose the bytes
            os.replace(draft, target)
        else:
            self._fs.pipe_file(draft, data)
            self._fs.mv(draft, target)

    def _full(self, path: str) -> str:
        return posixpath.join(self._root, path)

    @contextmanager
    def _doing(self, action: str) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            raise StoreError(f"the store {self._shown} needs a missing driver: {error}") from error
        except Exception as error:  # drivers share no base class for their failures
            cause = f"{type(error).__name__}: {error}"
            raise StoreError(f"cannot {action} the store {self._shown}: {cause}") from error
