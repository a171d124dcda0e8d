"""The errors whose message is written for the user."""


class StreamaggError(Exception):
    """A failure that the message explains without a traceback."""


class InputError(StreamaggError, ValueError):
    """Bad input or usage. Commands exit with status 2."""


class CorruptError(StreamaggError):
    """Stored bytes are truncated or fail their checksum."""


class FormatError(StreamaggError):
    """Stored bytes are in a format that this release does not know."""
