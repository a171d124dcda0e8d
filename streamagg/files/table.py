"""A header and rows of text, whatever kind of file they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from streamagg.files.reading import LineError, check_size
from streamagg.files.tables.columns import plain

Record = tuple[int, list[str]]
"""A row's first line, and its cells."""


@dataclass(frozen=True)
class Table:
    line: int
    """Of the header."""
    names: list[str]
    lines: list[int]
    rows: list[list[str]]

    @classmethod
    def of(cls, line: int, names: Sequence[str], records: Iterable[Record]) -> "Table":
        """Pads short rows, and passes over blank ones and the header where files were joined."""
        check_size(0, columns=len(names))
        names = names or [""]
        table = cls(line, list(names), [], [])
        width, expected = len(names), [plain(name) for name in names]
        first = next((i for i, name in enumerate(names) if name), 0)
        starts = names[first][:1].lower() + names[first][:1].upper()
        for count, (number, cells) in enumerate(records):
            if len(cells) != width:
                check_size(0, count * width)
                if "".join(cells[width:]).strip():
                    raise LineError(
                        number,
                        f"the header has {width} columns and this row has {len(cells)}; "
                        "name every column, and in CSV quote the cells that hold the delimiter",
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            if cells[first].lstrip()[:1] in starts and (
                # A data frame numbers its rows, the blank ones too, in a column with no name.
                not "".join(cells[1:] if first and cells[0].isdigit() else cells).strip()
                or (plain(cells[first]) == expected[first] and [*map(plain, cells)] == expected)
            ):
                continue
            table.lines.append(number)
            table.rows.append(cells)
        return table

    def find(self, name: str) -> int | None:
        return next((i for i, own in enumerate(self.names) if plain(own) == plain(name)), None)

    def column(self, position: int | None) -> list[str]:
        """Trimmed cells. A column that is not there is blank."""
        if position is None:
            return [""] * len(self.rows)
        return [row[position].strip() for row in self.rows]
