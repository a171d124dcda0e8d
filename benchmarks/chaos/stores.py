"""The store, with ways to take it away."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from services.s3 import LocalS3


class FaultyStore(Protocol):
    url: str
    variables: Mapping[str, str]

    def outage(self) -> AbstractContextManager[None]: ...

    def wipe(self) -> int:
        """Delete every file, and say how many there were."""


class FolderStore:
    """The URL is a link, so that one rename can swap the folder for a plain file."""

    def __init__(self, parent: Path) -> None:
        self._link, self._data = parent / "store", parent / "store-data"
        self._data.mkdir()
        self._point_at(self._data)
        self.url = str(self._link)
        self.variables: Mapping[str, str] = {}

    @contextmanager
    def outage(self) -> Iterator[None]:
        obstacle = self._link.with_name("store-obstacle")
        obstacle.touch()
        self._point_at(obstacle)
        try:
            yield
        finally:
            self._point_at(self._data)

    def wipe(self) -> int:
        count = sum(path.is_file() for path in self._data.rglob("*"))
        for folder in self._data.iterdir():
            shutil.rmtree(folder, ignore_errors=True)  # it is being written to
        return count

    def _point_at(self, target: Path) -> None:
        draft = self._link.with_name("store-link")
        draft.symlink_to(target)
        draft.replace(self._link)


class S3Store:
    def __init__(self, server: LocalS3) -> None:
        self._server = server
        self.url = server.url
        self.variables: Mapping[str, str] = server.environment

    @contextmanager
    def outage(self) -> Iterator[None]:
        self._server.kill()
        try:
            yield
        finally:
            self._server.start()

    def wipe(self) -> int:
        import fsspec

        files = fsspec.filesystem(
            "s3",
            endpoint_url=self.variables["AWS_ENDPOINT_URL"],
            key=self.variables["AWS_ACCESS_KEY_ID"],
            secret=self.variables["AWS_SECRET_ACCESS_KEY"],
            client_kwargs={"region_name": self.variables["AWS_DEFAULT_REGION"]},
            use_listings_cache=False,
        )
        paths = files.find(self.url)
        for path in paths:
            with suppress(FileNotFoundError):
                files.rm_file(path)
        return len(paths)
