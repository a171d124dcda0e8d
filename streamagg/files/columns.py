"""Which column holds which field."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from streamagg.errors import InputError

Spellings = Mapping[str, Sequence[frozenset[str]]]
"""For each field, the groups of header names that mean it, best first."""


def _groups(*groups: str) -> list[frozenset[str]]:
    return [frozenset(group.split()) for group in groups]


_PEOPLE = ("worker", "annotator", "rater", "labeler", "labeller", "coder", "judge", "user")
_TRUTH = "gold goldlabel truth truelabel groundtruth correctlabel correctanswer"
_SHARED = {
    "task": _groups("task", "taskid", "item itemid questionid", "question"),
    "time": _groups("time", "timestamp datetime submittedat createdat"),
    "campaign": _groups("campaign", "campaignid campaignname"),
}
ANSWER_COLUMNS: Spellings = {
    **_SHARED,
    "label": _groups("label", "answer response annotation"),
    "worker": _groups(
        "worker",
        "workerid",
        " ".join(f"{person}id" for person in _PEOPLE),
        " ".join(f"{person} {person}name" for person in _PEOPLE),
    ),
    "id": _groups("id", "answerid annotationid"),
    "type": _groups("type"),
}
# Beside `truth`, a `label` may well be a prediction, so neither outranks the other.
GOLD_COLUMNS: Spellings = {**_SHARED, "label": _groups(f"label {_TRUTH}", "answer")}

_LOOKALIKES = {
    "worker": (*_PEOPLE, "contributor", "participant", "reviewer", "turker"),
    "campaign": ("campaign",),
    "time": ("timestamp",),
}
# Near to one of those, but no misspelling of it.
_WORDS = {"label", "labels", "labeled", "labelled", "code", "rate", "review", "annotation"}
_PLATFORMS = {
    "an MTurk": {"hitid", "assignmentid"},
    "a Toloka": {"assignment:workerid"},
    "a Zooniverse": {"classificationid", "subjectids"},
    "an Appen": {"unitid", "workerid", "tainted"},
    "a Label Studio": {"annotationid", "annotator", "leadtime"},
}
_SEPARATORS = re.compile(r"[\s_.\-\u200b\ufeff]+")


def plain(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def is_header(cells: Sequence[str], spellings: Spellings) -> bool:
    names = {plain(cell) for cell in cells}
    return all(any(names & group for group in spellings[field]) for field in ("task", "label"))


def match_columns(header: Sequence[str], spellings: Spellings) -> dict[str, int]:
    """The position of each field that the header has. Raises `InputError` rather than guess."""
    names = [plain(cell) for cell in header]
    columns = {}
    for field, groups in spellings.items():
        for group in groups:
            found = [i for i, name in enumerate(names) if name in group]
            if len(found) > 1:
                raise InputError(
                    f"columns {quoted(header[i] for i in found)} could each be the {field}; "
                    "rename or delete all but one"
                )
            if found:
                columns[field] = found[0]
                break
    others = [cell for i, cell in enumerate(header) if i not in columns.values()]
    for field in spellings:
        if field not in columns and (name := lookalike(field, others)):
            raise InputError(
                f"there is no {field} column, but {name!r:.60} looks like one; "
                f"rename it to {field}, or add an empty {field} column to have it ignored"
            )
    return columns


def lookalike(field: str, names: Iterable[str]) -> str | None:
    """The first name that is probably a misspelling of an optional field."""
    return next((name for name in names if _resembles(field, name)), None)


@lru_cache(maxsize=1024)
def _resembles(field: str, name: str) -> bool:
    words = _LOOKALIKES.get(field, ())
    name = plain(name).removesuffix("id")
    if field == "worker" and ("worker" in name or "annotator" in name):
        return True
    return name not in _WORDS and bool(get_close_matches(name, words, n=1, cutoff=0.8))


def platform(cells: Sequence[str]) -> str | None:
    """The labeling platform whose export has this header, with its article."""
    names = {plain(cell) for cell in cells}
    return next((name for name, marks in _PLATFORMS.items() if marks <= names), None)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"{name.strip()!r:.40}" for name in names)
