"""Keeps a spreadsheet from running users' text as a formula, reversibly."""

import re

_SIGN = "[-+=@\t\r\uff0d\uff0b\uff1d\uff20]"
_HARMLESS = r"(?:[-+]+|[-+](?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\Z"
# Apostrophes that are already there get one more, so that `restore` is an exact inverse.
_FIRST = f"(?='*{_SIGN})(?!{_HARMLESS})"
# A spreadsheet that splits at semicolons or tabs heeds no quote that follows a comma.
_INNER = f"(?=['\"]*{_SIGN})(?!{_HARMLESS})"
_BARE = re.compile(f"^{_FIRST}|(?<=[;\t\r\n]){_INNER}", re.ASCII)
_MARKED = re.compile(f"^'{_FIRST}|(?<=[;\t\r\n])'{_INNER}", re.ASCII)


def neutralise(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would run."""
    return _BARE.sub("'", text)


def restore(cell: str) -> str:
    """Take off the apostrophes that `neutralise` added."""
    return _MARKED.sub("", cell)
