"""Finds a table's header, below any title rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamagg.contract.errors import InputError
from streamagg.files.platforms.recognise import platform
from streamagg.files.reading import MAX_COLUMNS, LineError
from streamagg.files.tables.columns import Columns, plain, quoted

SEARCHED_LINES = 50


@dataclass(frozen=True)
class Candidate:
    line: int
    names: list[str]
    delimiter: str = ""

    @classmethod
    def of(cls, line: int, cells: Sequence[str], delimiter: str = "") -> "Candidate":
        names = [cell.strip() for cell in cells[: MAX_COLUMNS + 1]]
        while names and not names[-1]:
            names.pop()
        return cls(line, names, delimiter)


def is_header(names: Sequence[str], columns: Columns) -> bool:
    return bool(platform(names)) or (columns.has("task", names) and columns.has("label", names))


def may_be_wide(names: Sequence[str], columns: Columns) -> bool:
    """Whether the header could have one column for each worker."""
    return not columns.gold and columns.has("task", names) and sum(map(bool, names)) > 2


def find_header(candidates: Sequence[Candidate], columns: Columns) -> Candidate:
    """The first row that names a task and a label, or else a task and workers."""
    candidates = [candidate for candidate in candidates if candidate.names]
    if not candidates:
        raise InputError(f"the first {SEARCHED_LINES} lines are blank; put the header on top")
    for fits in (is_header, may_be_wide):
        for header in candidates:
            if fits(header.names, columns):
                _check_titles(candidates, header, columns)
                return header
    widest = max(candidates, key=lambda candidate: sum(map(bool, candidate.names)))
    raise LineError(widest.line, why_no_header(widest.names, columns))


def why_no_header(names: Sequence[str], columns: Columns) -> str:
    missing = [field for field in ("task", "label") if not columns.has(field, names)]
    pairs = ",".join(f"{columns.key(field)}=NAME" for field in missing)
    return (
        f"no header with a task and a label column was found, only {quoted(names)}; "
        f"name the columns task and label, or give --columns {pairs}"
    )


def _check_titles(candidates: Sequence[Candidate], header: Candidate, columns: Columns) -> None:
    # Sorting a sheet can move its header down among the rows.
    needed = [
        i
        for i, name in enumerate(header.names)
        if columns.has("task", [name]) or columns.has("label", [name])
    ]
    if len(needed) < 2:
        needed = [i for i, name in enumerate(header.names) if plain(name)][:3]
    for above in candidates:
        cells = above.names
        if above.line >= header.line or above.delimiter != header.delimiter:
            continue
        if len(cells) > max(needed) and all(cells[i] for i in needed) and cells[0][:1] != "#":
            raise LineError(
                above.line,
                f"this looks like a row of data, but the header is on line {header.line}; "
                "move the header to the top, or delete this line",
            )
