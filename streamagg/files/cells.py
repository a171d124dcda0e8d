"""Cells as the text that was meant, after a spreadsheet or a data frame has held them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal

from streamagg.files.formulas import restore
from streamagg.files.reading import LineError, Reading
from streamagg.files.table import Table

UNCALCULATED = "#UNCALCULATED!"
NESTED = "#NESTED!"
_FAULTS = {
    **dict.fromkeys(
        ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"),
        "is the spreadsheet error {cell}; correct or clear the cell",
    ),
    UNCALCULATED: "is a formula with no saved value; open and save the file in a spreadsheet",
    NESTED: "is a list, an object or bytes; make it text or a number",
}
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits
_ROUNDED_FROM = 11  # the exponent at which a spreadsheet starts to show, and save, fewer
_EXPONENT = re.compile(r"-?[1-9](?:[.,](\d+))?[eE]\+(\d{2,3})", re.ASCII)
_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.(0|\d*[1-9])", re.ASCII)
_NEGATIVE = re.compile(r"^\(([\d.]+)\)$|^([\d.]+)-$")
_DECORATION = re.compile(r"\.0*$|(?<=\d)[, ](?=\d{3})|[\u200b\ufeff]")


def spelt(value: object) -> str:
    """A typed cell, as clean CSV would have it."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN is how a data frame leaves a gap
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and abs(value) >= _EXACT_BELOW:
        return f"{value:.14E}"
    if isinstance(value, float | Decimal) and value == int(value):
        return str(int(value))
    if isinstance(value, datetime) and not value.tzinfo and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def texts(table: Table, position: int | None, reading: Reading, field: str = "") -> list[str]:
    """A column of ids or labels. Raises `LineError` where the text is lost."""
    cells = table.column(position)
    if position is None:
        return cells
    return mended(cells, table.lines, table.names[position], reading, field)


def mended(
    cells: list[str], lines: Sequence[int], name: str, reading: Reading, field: str = ""
) -> list[str]:
    def line(cell: str) -> int:
        return lines[cells.index(cell)]

    distinct = dict.fromkeys(cells)
    distinct.pop("", None)
    floats = all(_FLOAT.fullmatch(cell) or _EXPONENT.fullmatch(cell) for cell in distinct)
    changed = {}
    for cell in distinct:
        if fault := _FAULTS.get(cell) or _rounding(cell, floats):
            raise LineError(line(cell), f"{name!r:.60} {fault.format(cell=cell)}")
        if cell[0] != "'" and (number := _whole(cell, floats)):
            changed[cell] = number
    for cell in list(changed)[:1]:
        reading.note(
            f"{name!r:.60} holds numbers, so {cell} on line {line(cell)} is {changed[cell]}"
        )
    changed |= {cell: restore(cell) for cell in distinct if "'" in cell and restore(cell) != cell}
    if field not in ("", "id"):
        note_twins((cell for cell in distinct if cell not in changed), line, field, reading)
    return [changed.get(cell, cell) for cell in cells] if changed else cells


def note_twins(
    distinct: Iterable[str], line: Callable[[str], int], field: str, reading: Reading
) -> None:
    if twins := _twins(distinct, field):
        first, second = (f"{cell!r:.60} on line {line(cell)}" for cell in twins)
        reading.note(f"{first} and {second} count as two {field}s; if they are one, spell it so")


def _rounding(cell: str, floats: bool) -> str | None:
    if "+" in cell and (match := _EXPONENT.fullmatch(cell)):
        digits, exponent = len(match[1] or ""), int(match[2])
        lost = exponent >= 15 or (exponent >= _ROUNDED_FROM and digits < exponent)
    else:
        lost = floats and abs(float(cell)) >= 2**53
    cure = "export it again with the column formatted as text"
    return f"is {{cell}}, a long number that has lost its last digits; {cure}" if lost else None


def _whole(cell: str, floats: bool) -> str | None:
    if "+" in cell and _EXPONENT.fullmatch(cell):
        number = Decimal(cell.replace(",", "."))
        return str(int(number)) if number == int(number) else None
    return cell[:-2] if floats and cell.endswith(".0") else None


def _twins(distinct: Iterable[str], field: str) -> tuple[str, str] | None:
    """Two spellings that a reader would take for one, such as 1 and 1.0."""
    seen: dict[str, str] = {}
    for cell in distinct:
        text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
        if text[-1] in ")-":
            text = _NEGATIVE.sub(r"-\1\2", text)
        first = seen.setdefault(_DECORATION.sub("", " ".join(text.split())).casefold(), cell)
        if first is not cell:
            pair = [unicodedata.normalize("NFC", text) for text in (first, cell)]
            if len({text.casefold() if field == "label" else text for text in pair}) > 1:
                return first, cell
    return None
