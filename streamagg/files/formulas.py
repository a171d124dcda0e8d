"""Keeps a spreadsheet from running users' text as a formula, reversibly."""

import re

# Apostrophes that are already there get one more, so that `restore` is an exact inverse.
_FORMULA = re.compile("'*[-+=@\t\r\uff0d\uff0b\uff1d\uff20]")
_HARMLESS = re.compile(r"[-+]+|[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def neutralise(text: str) -> str:
    return f"'{text}" if _is_risky(text) else text


def restore(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_risky(cell[1:]) else cell


def _is_risky(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)
