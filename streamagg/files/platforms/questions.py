"""Picks one question, and one label from its answer, without guessing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.contract.fields import fold, optional_text
from streamagg.files.reading import quoted


@dataclass(frozen=True)
class Question:
    name: str
    choice: str | None = None
    """Turns a question with several choices into: was this one ticked?"""

    @classmethod
    def parse(cls, text: str) -> "Question":
        name, _, choice = text.partition("=")
        return cls(name.strip(), optional_text(choice))

    def label(self, answer: Sequence[object] | None) -> str | None:
        """The label of an answer's choices. None stands for a question that was not put.

        Raises `InputError` if they are several, or are no classes.
        """
        if answer is None:
            return None
        try:
            choices = list(dict.fromkeys(filter(None, map(optional_text, answer))))
        except ValueError as error:
            raise InputError(
                f"the answer to {self.name!r:.60} is not a class: it {error}; "
                "pick another question with --question"
            ) from None
        if self.choice:
            return "true" if fold(self.choice) in map(fold, choices) else "false"
        if len(choices) > 1:
            example = f"{self.name}={choices[0]}"
            raise InputError(
                f"one answer has several choices, {quoted(choices)}; "
                f"ask whether one was ticked, as in --question {example!r:.120}"
            )
        return choices[0] if choices else None


def choose(wanted: str | None, names: Collection[str], others: Collection[str] = ()) -> Question:
    """The question asked for, or the only one. Raises `InputError` rather than guess.

    `others` are only ever taken by name.
    """
    known = list(dict.fromkeys([*names, *others]))
    if wanted is not None:
        question = Question(wanted) if wanted in known else Question.parse(wanted)
        if known and question.name not in known:
            raise InputError(
                f"no question is called {question.name!r:.60}; --question takes {quoted(known)}"
            )
        return question
    if len(names) == 1 or not known:
        return Question(next(iter(names), ""))
    problem = "there are several questions" if names else "no question is a plain choice"
    raise InputError(f"{problem}; pick one with --question: {quoted(names or known)}")


def as_list(value: Any) -> list[Any]:
    """The choices of an answer, which may be written as one alone."""
    return value if isinstance(value, list) else [value]
