"""The errors whose message is written for the user."""


class StreamaggError(Exception):
    """A failure that the message explains without a traceback.

    Catch it to handle bad input, a broker that is away and unreadable stored data alike.
    Commands print the message and exit with status 1, or 2 for an `InputError`.

    Examples
    --------
    >>> import streamagg
    >>> try:
    ...     streamagg.Campaign().ban("")
    ... except streamagg.StreamaggError as error:
    ...     print(error)
    worker: must not be null or empty
    """


class InputError(StreamaggError, ValueError):
    """Bad input or usage. Commands exit with status 2.

    It is also a `ValueError`. The message names the row, field or argument at fault.

    Examples
    --------
    >>> import streamagg
    >>> try:
    ...     streamagg.Campaign().add([{"task": "t1", "label": "wren"}, {"task": "t2"}])
    ... except streamagg.InputError as error:
    ...     print(error)
    event 1 (counted from 0): label: is missing
    """


class CorruptError(StreamaggError):
    """Stored bytes are truncated or fail their checksum."""


class FormatError(StreamaggError):
    """Stored bytes are in a format that this release does not know."""
