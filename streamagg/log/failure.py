"""Ends a group member at its first error."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamagg.log.protocol import LogError


class FirstFailure:
    """After an error, a member's positions may be past records that its caller never saw."""

    error: LogError | None = None

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Remember a `LogError` from the block, and raise it again in place of every later one."""
        if self.error:
            raise type(self.error)(str(self.error))
        try:
            yield
        except LogError as error:
            self.error = error
            raise
