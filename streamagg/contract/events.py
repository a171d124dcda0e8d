"""The events that a campaign takes."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)
from pydantic_core import from_json

from streamagg.contract.errors import InputError
from streamagg.contract.fields import optional_text, optional_time, required_text

DEFAULT_CAMPAIGN = "default"
MAX_CLASSES = 1000
MAX_ALIASES = 10_000
MAX_EVENT_BYTES = 1 << 20

_Scalar = str | float | bool
Text = Annotated[str, BeforeValidator(required_text, json_schema_input_type=_Scalar)]
OptionalText = Annotated[
    str | None, BeforeValidator(optional_text, json_schema_input_type=_Scalar | None)
]
_CampaignName = Annotated[
    str,
    BeforeValidator(
        lambda value: optional_text(value) or DEFAULT_CAMPAIGN,
        json_schema_input_type=_Scalar | None,
    ),
]
_Time = Annotated[
    datetime | None, BeforeValidator(optional_time, json_schema_input_type=str | float | None)
]


def _number_only(value: object) -> object:
    # Strict mode would also refuse 3.0, which is how some producers write every number.
    if isinstance(value, bool | str):
        raise ValueError("must be a whole number")
    return value


_Count = Annotated[int, Field(ge=1, le=1_000_000_000), BeforeValidator(_number_only)]


class _Event(BaseModel):
    # A typo in a retract or a ban must not turn it into something else.
    model_config = ConfigDict(extra="forbid", frozen=True)

    campaign: _CampaignName = DEFAULT_CAMPAIGN
    time: _Time = None


class Answer(_Event):
    """A worker's answer. The same task and id again is an edit; a null label is a skip."""

    model_config = ConfigDict(extra="allow")

    type: Literal["answer"] = "answer"
    task: Text
    label: OptionalText
    worker: OptionalText = None
    id: OptionalText = None


class Retract(_Event):
    """Removes one id for ever, a worker's earlier answers to a task, or all earlier answers."""

    type: Literal["retract"] = "retract"
    id: OptionalText = None
    task: OptionalText = None
    worker: OptionalText = None
    all: StrictBool = False

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = {name for name in ("id", "task", "worker", "all") if getattr(self, name)}
        if given not in ({"id"}, {"task", "worker"}, {"task", "all"}):
            raise ValueError('a retract takes id, or task and worker, or task and "all": true')
        return self


class Gold(_Event):
    """Pins a task's true label. A null label removes the pin."""

    type: Literal["gold"] = "gold"
    task: Text
    label: OptionalText


class Ban(_Event):
    """Takes all of a worker's votes out, the later ones too."""

    type: Literal["ban"] = "ban"
    worker: Text


class Unban(_Event):
    """Puts a banned worker's votes back."""

    type: Literal["unban"] = "unban"
    worker: Text


class Configure(_Event):
    """Changes the settings that it names, retroactively. Null resets one."""

    type: Literal["configure"] = "configure"
    classes: Annotated[list[Text], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    aliases: Annotated[dict[Text, Text], Field(max_length=MAX_ALIASES)] | None = None
    target_confidence: Annotated[float, Field(gt=0, le=1, strict=True)] | None = None
    min_answers: _Count | None = None
    max_answers: _Count | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise ValueError("classes lists a class twice")
        if self.min_answers and self.max_answers and self.min_answers > self.max_answers:
            raise ValueError("min_answers is greater than max_answers")
        _refuse_cycles(self.aliases or {})
        return self


class Retrain(_Event):
    """Asks for a revision now."""

    type: Literal["retrain"] = "retrain"


Event = Answer | Retract | Gold | Ban | Unban | Configure | Retrain
EVENT_TYPES: dict[str, type[Event]] = {
    model.model_fields["type"].default: model
    for model in (Answer, Retract, Gold, Ban, Unban, Configure, Retrain)
}
_ANSWER_FIELDS = frozenset(Answer.model_fields)


def _refuse_cycles(aliases: Mapping[str, str]) -> None:
    ending: set[str] = set()
    for label in aliases:
        path: set[str] = set()
        while label not in ending and aliases.get(label, label) != label:
            if label in path:
                raise ValueError(f"aliases lead in a circle through {label!r}")
            path.add(label)
            label = aliases[label]
        ending |= path


def to_event(fields: object) -> Event:
    """Validate one event's fields. Raises `InputError`, naming the field at fault."""
    if not isinstance(fields, dict):
        raise InputError("an event must be a JSON object")
    kind = fields.get("type", "answer")
    if kind is None:
        kind, fields = "answer", {**fields, "type": "answer"}
    if not isinstance(kind, str) or kind not in EVENT_TYPES:
        raise InputError(f"type: {kind!r:.60} is not one of {', '.join(EVENT_TYPES)}")
    try:
        return EVENT_TYPES[kind].model_validate(fields)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False, include_context=False)
        raise InputError("; ".join(_describe(problem) for problem in problems[:3])) from None


def plain_answer(fields: object) -> tuple[str, datetime | None, tuple[Any, ...]] | None:
    """A valid answer's campaign, time and (task, worker, label, id, unknown fields), or None.

    It reads what `Answer` does, several times faster, and leaves refusals to `to_event`.
    """
    if type(fields) is not dict or fields.get("type") not in (None, "answer"):
        return None
    get, unknown = fields.get, len(fields.keys() - _ANSWER_FIELDS)
    try:
        task, label = required_text(fields["task"]), optional_text(fields["label"])
        rest = task, optional_text(get("worker")), label, optional_text(get("id")), unknown
        return optional_text(get("campaign")) or DEFAULT_CAMPAIGN, optional_time(get("time")), rest
    except (KeyError, ValueError):
        return None


def _describe(problem: Mapping[str, Any]) -> str:
    plain = {"missing": "is missing", "extra_forbidden": "is not a field of this event type"}
    message = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    where = ".".join(f"{part!s:.60}" for part in problem["loc"])
    return f"{where}: {message}" if where else message


def parse_event(value: bytes | None) -> Event:
    """Read one event from UTF-8 JSON. Raises `InputError` with the reason."""
    return to_event(parse_json(value))


def parse_json(value: bytes | None) -> object:
    """Read one event's JSON without validating its fields. Raises `InputError`."""
    if not value:
        raise InputError("the value is null or empty")
    if len(value) > MAX_EVENT_BYTES:
        raise InputError(f"the event is larger than the limit of {MAX_EVENT_BYTES} bytes")
    try:
        # This parser keeps integer ids of any size exact, and bounds nesting.
        return from_json(value.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"not UTF-8 JSON: {error}") from None
