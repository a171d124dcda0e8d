"""Keeps passwords and tokens out of kafka-python's DEBUG log."""

import logging

_TRAFFIC_LOGGERS = ("kafka.net.connection", "kafka.protocol.parser")
_LOGIN_MESSAGES = ("SaslAuthenticate", "SaslBytes")


class Masked(str):
    """A secret among a client's settings, whose repr the client logs."""

    def __repr__(self) -> str:
        return "'**********'"


def hide_logins() -> None:
    """Drop the lines that show raw traffic, or a parsed login. A repeat does nothing."""
    for name in _TRAFFIC_LOGGERS:
        logging.getLogger(name).addFilter(_shows_no_login)


def _shows_no_login(record: logging.LogRecord) -> bool:
    for argument in record.args or ():
        if isinstance(argument, bytes | bytearray | memoryview):
            return False
        if type(argument).__name__.startswith(_LOGIN_MESSAGES):
            return False
    return True
