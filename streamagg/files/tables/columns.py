"""Which column holds which field."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from streamagg.contract.errors import InputError

Spellings = Mapping[str, Sequence[frozenset[str]]]
"""For each field, the groups of header names that mean it, best first."""


def _groups(*groups: str) -> list[frozenset[str]]:
    return [frozenset(group.split()) for group in groups]


_PEOPLE = ("worker", "annotator", "rater", "labeler", "labeller", "coder", "judge", "user")
_TRUTH = "gold goldlabel truth truelabel groundtruth correctlabel correctanswer"
_SHARED = {
    "task": _groups("task", "taskid", "item itemid", "questionid", "question"),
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

QUESTION_COLUMNS = ("questionid", "question")
"""Where neither is the task, they tell a task's questions apart."""

_REQUIRED = ("task", "label", "gold")
_NAMEABLE = ("task", "worker", "label", "id", "time", "campaign", "type", "gold")
_LOOKALIKES = {
    "worker": (*_PEOPLE, "contributor", "participant", "reviewer", "turker"),
    "campaign": ("campaign",),
    "time": ("timestamp",),
}
# Near to one of those, but no misspelling of it.
_WORDS = {"label", "labels", "labeled", "labelled", "code", "rate", "review", "annotation"}
_SEPARATORS = re.compile(r"[\s_.\-\u200b\ufeff]+")


def plain(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


@dataclass(frozen=True)
class Columns:
    """The fields to look for, and the columns that --columns gives them."""

    spellings: Spellings
    named: Mapping[str, Sequence[str]]
    """No names for a field that is to be left out."""

    @classmethod
    def of_answers(cls, option: str | None) -> "Columns":
        return cls(ANSWER_COLUMNS, {k: v for k, v in _parse(option).items() if k != "gold"})

    @classmethod
    def of_gold(cls, option: str | None) -> "Columns":
        named = _parse(option)
        # The gold file may name its tasks as the answers do, or in the usual way.
        tasks = [*(frozenset([plain(name)]) for name in named.get("task", ())), *_SHARED["task"]]
        label = {"label": named["gold"]} if "gold" in named else {}
        return cls({**GOLD_COLUMNS, "task": tasks}, label)

    @property
    def gold(self) -> bool:
        return "worker" not in self.spellings

    def has(self, field: str, header: Sequence[str]) -> bool:
        if field in self.named:
            return any(positions(name, header) for name in self.named[field])
        names = set(map(plain, header))
        return any(names & group for group in self.spellings[field])

    def given(self, field: str, header: Sequence[str]) -> list[int]:
        found: dict[int, None] = {}
        for name in self.named.get(field, ()):
            if not (own := positions(name, header)):
                raise InputError(f"--columns names {name!r:.60}, but there are {quoted(header)}")
            found.update(dict.fromkeys(own))
        return list(found)

    def match(self, header: Sequence[str]) -> dict[str, int]:
        """The position of each field that the header has. Raises `InputError` rather than guess."""
        found = {field: self.given(field, header) for field in self.named}
        taken = {i for own in found.values() for i in own}
        names = ["" if i in taken else plain(cell) for i, cell in enumerate(header)]
        for field, groups in self.spellings.items():
            matches = ([i for i, name in enumerate(names) if name in group] for group in groups)
            found.setdefault(field, next(filter(None, matches), []))
        for field, own in found.items():
            if len(own) > 1:
                raise InputError(
                    f"columns {quoted(header[i] for i in own)} could each be the {field}; "
                    f"rename all but one, or pick one with --columns {self.key(field)}=NAME"
                )
        columns = {field: own[0] for field, own in found.items() if own}
        others = [cell for i, cell in enumerate(header) if i not in columns.values()]
        for field in (f for f in self.spellings if f not in columns and f not in self.named):
            if name := lookalike(field, others):
                raise InputError(
                    f"there is no {field} column, but {name!r:.60} looks like one; rename it to "
                    f"{field}, or give --columns {f'{field}={name}'!r:.80} "
                    f"(or {field}= to have it ignored)"
                )
        return columns

    def outranked(self, header: Sequence[str], found: Mapping[str, int]) -> Iterator[str]:
        """A note for each field that another column could have been."""
        spare = [cell for i, cell in enumerate(header) if i not in found.values()]
        spare = [cell for cell in spare if plain(cell) not in QUESTION_COLUMNS]
        for field in (field for field in found if field not in self.named):
            if losers := [cell for cell in spare if self.has(field, [cell])]:
                pair = f"{self.key(field)}={losers[0]}"
                yield (
                    f"the {field} is read from {header[found[field]]!r:.60}, and not from "
                    f"{quoted(losers)}; if that is wrong, rename them, "
                    f"or give --columns {pair!r:.80}"
                )

    def key(self, field: str) -> str:
        return "gold" if self.gold and field == "label" else field


def _parse(option: str | None) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    for pair in re.split(r",(?=\s*\w+\s*=)", option) if option else ():
        field, equals, name = (part.strip() for part in pair.partition("="))
        if not equals or field not in _NAMEABLE or (not name and field in _REQUIRED):
            raise InputError(
                "--columns takes pairs such as task=Image,worker=Who, "
                f"for {', '.join(_NAMEABLE)}; not {pair!r:.60}"
            )
        named.setdefault(field, []).extend([name] if name else [])
    return named


def positions(name: str, header: Sequence[str]) -> list[int]:
    """Where a name that the user gave stands. One that ends in * is any that starts so."""
    if exact := [i for i, cell in enumerate(header) if cell == name]:
        return exact
    if name.endswith("*"):
        return [i for i, cell in enumerate(header) if plain(cell).startswith(plain(name[:-1]))]
    return [i for i, cell in enumerate(header) if plain(cell) == plain(name)]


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


def quoted(names: Iterable[str]) -> str:
    shown = [f"{name.strip()!r:.60}" for name in names if name]
    return ", ".join(shown[:20]) + (f" and {len(shown) - 20:,} more" if len(shown) > 20 else "")
