"""The table that an auditor fills in."""

from collections.abc import Callable, Mapping

from streamagg.contract.errors import InputError
from streamagg.contract.events import Gold


def filled_in(rows: Mapping[int, Gold], note: Callable[[str], None]) -> list[Gold]:
    """The audit labels among a sheet's rows, which are by line. Raises `InputError` if none is.

    An empty label is a task still to do. As gold, it would remove a label that was sent before.
    """
    filled = [line for line, gold in rows.items() if gold.label is not None]
    if not filled:
        raise InputError("no label is filled in; write each task's true class in the label column")
    empty = [line for line, gold in rows.items() if gold.label is None]
    if empty:
        text = f"rows with no label, and so not audited: {len(empty):,}, from line {empty[0]}"
        if empty[0] < filled[-1]:
            text += "; fill in the gaps, since passing over hard tasks makes the labels look better"
        note(text)
    return [rows[line].model_copy(update={"audit": True}) for line in filled]
