"""Bounds the bytes that one poll of kafka-python returns.

The client's limits count compressed bytes, or records. One small fetch of well-compressed batches
can unpack to gigabytes. The client has no setting for this.
"""

from typing import Any

POLL_BYTES = 8 << 20
_STEP = 4  # records between two looks at the size


def bound_polls(consumer: Any) -> Any:
    fetcher = consumer._fetcher
    append, size = fetcher._append, 0

    def append_within_bounds(drained: Any, part: Any, wanted: int, update_offsets: bool) -> int:
        nonlocal size
        size = size if drained else 0  # empty at the start of a poll
        taken = 0
        while part and taken < wanted and size < POLL_BYTES:
            before = part.bytes_read
            try:
                taken += append(drained, part, min(_STEP, wanted - taken), update_offsets)
            except Exception as error:
                if not taken:
                    raise
                # The client keeps an error only if the position has not moved in the same call.
                part._next_inline_exception = error
                break
            size += part.bytes_read - before if drained else 0
            if part.bytes_read == before:
                break
        return wanted if size >= POLL_BYTES else taken  # all that was wanted ends the poll

    fetcher._append = append_within_bounds
    return consumer
