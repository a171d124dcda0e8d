"""Finds a table's header, below any title rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamagg.contract.errors import InputError
from streamagg.files.formats.table import SEARCHED_LINES, Header, count_names, plain
from streamagg.files.platforms.mturk import shortest_row
from streamagg.files.platforms.registry import table_platform
from streamagg.files.reading import LineError
from streamagg.files.tables.columns import ANSWER_COLUMNS, WIDE_LEAST_COLUMNS, Columns


@dataclass(frozen=True)
class HeaderSearch:
    """Answers the formats' questions, `HeaderRules`, from what tables and platforms know."""

    columns: Columns

    def find(self, candidates: Sequence[Header]) -> Header:
        """The first row that names a task and a label, or else a task and workers."""
        candidates = [candidate for candidate in candidates if candidate.names]
        if not candidates:
            raise InputError(f"the first {SEARCHED_LINES} lines are blank; put the header on top")
        for fits in (self._is_long_or_export, self.columns.may_be_wide):
            for header in candidates:
                if fits(header.names):
                    self._refuse_data_above(header, candidates)
                    return header
        widest = max(candidates, key=lambda candidate: count_names(candidate.names))
        raise LineError(widest.line, self.columns.why_no_header(widest.names))

    def fits(self, names: Sequence[str]) -> bool:
        # One workbook may hold both files, and the sheet with workers is then not the gold.
        if self.columns.gold and Columns(ANSWER_COLUMNS, {}).has("worker", names):
            return False
        return self._is_long_or_export(names) or self.columns.may_be_wide(names)

    def shortest_row(self, names: Sequence[str]) -> int:
        return shortest_row(names)

    def _is_long_or_export(self, names: Sequence[str]) -> bool:
        return table_platform(names) is not None or self.columns.is_long(names)

    def _refuse_data_above(self, header: Header, candidates: Sequence[Header]) -> None:
        # Sorting a sheet can move its header down among the rows.
        needed = [
            position
            for position, name in enumerate(header.names)
            if self.columns.has("task", [name]) or self.columns.has("label", [name])
        ]
        if len(needed) < 2:  # a wide table or an export, whose first columns stand in
            named = [position for position, name in enumerate(header.names) if plain(name)]
            needed = named[:WIDE_LEAST_COLUMNS]
        for above in candidates:
            if above.line >= header.line or above.delimiter != header.delimiter:
                continue
            cells = above.names
            filled = len(cells) > max(needed) and all(cells[position] for position in needed)
            if filled and not cells[0].startswith("#"):
                raise LineError(
                    above.line,
                    f"this looks like a row of data, but the header is on line {header.line}; "
                    "move the header to the top, or delete this line",
                )
