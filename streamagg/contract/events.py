"""The events that a campaign takes."""

from codecs import BOM_UTF8
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, StrictBool, ValidationError, model_validator
from pydantic_core import from_json

from streamagg.contract.content import Content
from streamagg.contract.errors import InputError
from streamagg.contract.fields import optional_text, optional_time, required_text
from streamagg.contract.model import ContractModel

DEFAULT_CAMPAIGN = "default"
MAX_CLASSES = 1000
MAX_ALIASES = 10_000
MAX_EVENT_BYTES = 1 << 20
TEXT_FIELDS = ("campaign", "task", "label", "worker", "id")
RETRACT_FORMS = (("id",), ("task", "worker"), ("task", "all"))
_PROBLEMS_SHOWN = 3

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


# Unknown fields are refused: a typo in a retract or a ban must not turn it into something else.
class _Event(ContractModel, extra="forbid"):
    campaign: _CampaignName = DEFAULT_CAMPAIGN
    time: _Time = None


class Answer(_Event, extra="allow"):
    """A worker's answer. The same task and id again is an edit; a null label is a skip.

    A worker has one vote on a task: their latest answer. Ids and labels are kept as text, so
    1, 1.0 and "1" are the same. Unknown fields are ignored and counted.

    Parameters
    ----------
    task
        What was labelled.
    label
        The class that the worker chose, or None for a skip.
    worker
        Who answered. Each answer without one is a separate anonymous vote.
    id
        Names this answer, so that it can be edited, retracted or safely sent twice.
    campaign
        The campaign's name, "default" if none is given.
    time
        A datetime, ISO 8601 text or epoch seconds. Of two events that conflict, the later
        one wins. By default it is when the event arrives.

    Raises
    ------
    pydantic.ValidationError
        If a field is missing or cannot be read.

    Examples
    --------
    >>> from streamagg import Answer, Campaign
    >>> campaign = Campaign()
    >>> campaign.add(Answer(task="t1", worker="ann", label="wren", id="a1"))
    >>> campaign.add(Answer(task="t1", worker="ann", label="finch", id="a1"))
    >>> edited = campaign.label("t1")
    >>> edited.label, edited.answers
    ('finch', 1)
    """

    type: Literal["answer"] = "answer"
    task: Text
    label: OptionalText
    worker: OptionalText = None
    id: OptionalText = None


class Retract(_Event):
    """Removes one id for ever, a worker's earlier answers to a task, or all earlier answers.

    Parameters
    ----------
    id
        Given alone, the answer to remove, even if it arrives later.
    task
        The task to remove answers from. It goes with either `worker` or `all`.
    worker
        Whose answers to remove from `task`.
    all
        Whether to remove everyone's answers from `task`.
    campaign, time
        As for `Answer`.

    Raises
    ------
    pydantic.ValidationError
        If the fields are not one of those three forms.

    Examples
    --------
    >>> from streamagg import Campaign, Retract
    >>> campaign = Campaign()
    >>> campaign.answer("t1", "ann", "wren")
    >>> campaign.answer("t1", "bo", "finch")
    >>> campaign.add(Retract(task="t1", worker="bo"))
    >>> campaign.label("t1").answers
    1
    """

    type: Literal["retract"] = "retract"
    id: OptionalText = None
    task: OptionalText = None
    worker: OptionalText = None
    all: StrictBool = False

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = tuple(name for name in ("id", "task", "worker", "all") if getattr(self, name))
        if given not in RETRACT_FORMS:
            raise ValueError('a retract takes id, or task and worker, or task and "all": true')
        return self


class Gold(_Event):
    """Pins a task's true label. A null label removes the pin.

    Gold also shows which workers are right, and so moves the labels of their other tasks.

    Parameters
    ----------
    task
        The task whose truth is known.
    label
        Its true class, or None.
    audit
        Whether the task was drawn at random, and labelled without seeing the crowd's label.
        Only such labels measure the campaign's `quality`.
    campaign, time
        As for `Answer`.

    Raises
    ------
    pydantic.ValidationError
        If a field is missing, unknown or cannot be read.

    Examples
    --------
    >>> from streamagg import Campaign, Gold
    >>> campaign = Campaign()
    >>> campaign.answer("t1", "ann", "wren")
    >>> campaign.add(Gold(task="t1", label="finch"))
    >>> pinned = campaign.label("t1")
    >>> pinned.label, pinned.confidence, pinned.source
    ('finch', 1.0, 'gold')
    """

    type: Literal["gold"] = "gold"
    task: Text
    label: OptionalText
    # Left out when false, since an older intake refuses a field that it does not know.
    audit: StrictBool = Field(False, exclude_if=lambda audit: not audit)


class Task(_Event):
    """Declares a task, so that it can be offered and shown before anyone has answered it.

    Parameters
    ----------
    task
        Its id.
    content
        Any of `text`, an `image`'s address and a page's `url`. It replaces the task's earlier
        content, and null removes that. Left out, the content stays as it is.
    campaign, time
        As for `Answer`.

    Raises
    ------
    pydantic.ValidationError
        If a field is missing, unknown or too long.

    Examples
    --------
    >>> from streamagg import Campaign, Task
    >>> campaign = Campaign()
    >>> campaign.add(Task(task="t1", content={"text": "Small, brown and loud"}))
    >>> campaign.label("t1").status
    'needs_more'
    """

    type: Literal["task"] = "task"
    task: Text
    content: Content | None = None


class Ban(_Event):
    """Takes all of a worker's votes out, the later ones too.

    The answers are kept, so that an `Unban` can put them back.

    Parameters
    ----------
    worker
        Whom to ban.
    campaign, time
        As for `Answer`.

    Raises
    ------
    pydantic.ValidationError
        If a field is missing, unknown or cannot be read.

    Examples
    --------
    >>> from streamagg import Ban, Campaign
    >>> campaign = Campaign()
    >>> campaign.add(Ban(worker="bot"))
    >>> campaign.answer("t1", "bot", "finch")
    >>> campaign.answer("t1", "ann", "wren")
    >>> campaign.label("t1").answers
    1
    """

    type: Literal["ban"] = "ban"
    worker: Text


class Unban(_Event):
    """Puts a banned worker's votes back.

    Parameters
    ----------
    worker
        Whose ban to lift.
    campaign, time
        As for `Answer`.

    Raises
    ------
    pydantic.ValidationError
        If a field is missing, unknown or cannot be read.

    Examples
    --------
    >>> from streamagg import Ban, Campaign, Unban
    >>> campaign = Campaign()
    >>> campaign.add(Ban(worker="ann"))
    >>> campaign.answer("t1", "ann", "wren")
    >>> campaign.add(Unban(worker="ann"))
    >>> campaign.label("t1").label
    'wren'
    """

    type: Literal["unban"] = "unban"
    worker: Text


class Configure(_Event):
    """Changes the settings that it names, retroactively. Null resets one.

    Parameters
    ----------
    classes
        The only labels that vote. By default every new label is a class.
    aliases
        Labels that count as another, as {"old": "new"}.
    target_confidence
        The confidence at which a task is done, 0.85 by default.
    min_answers
        The votes that a task needs before it is done, 3 by default.
    max_answers
        The votes at which a task that is still unsure is escalated. By default it never is.
    target_precision
        The share of `done` labels that must be right. With it, a task is done only as far as
        the audit shows that, and `target_confidence` applies only if you set it too.
    budget
        The most answers to buy in all. Past it no task is offered.
    gold_share
        The share of offers that are gold tasks, 0 by default.
    campaign, time
        As for `Answer`.

    Raises
    ------
    pydantic.ValidationError
        If a setting is unknown or out of range, or the settings contradict each other.

    Examples
    --------
    >>> from streamagg import Campaign, Configure
    >>> campaign = Campaign()
    >>> campaign.answer("t1", "ann", "jenny wren")
    >>> campaign.add(Configure(aliases={"jenny wren": "wren"}))
    >>> campaign.label("t1").label
    'wren'
    """

    type: Literal["configure"] = "configure"
    classes: Annotated[list[Text], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    aliases: Annotated[dict[Text, Text], Field(max_length=MAX_ALIASES)] | None = None
    target_confidence: Annotated[float, Field(gt=0, le=1, strict=True)] | None = None
    min_answers: _Count | None = None
    max_answers: _Count | None = None
    target_precision: Annotated[float, Field(gt=0, lt=1, strict=True)] | None = None
    budget: _Count | None = None
    gold_share: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise ValueError("classes lists a class twice")
        if self.min_answers and self.max_answers and self.min_answers > self.max_answers:
            raise ValueError("min_answers is greater than max_answers")
        _refuse_cycles(self.aliases or {})
        return self


class Retrain(_Event):
    """Asks for a revision now.

    A deployment's trainer takes up the request. A `Campaign` trains only in `Campaign.revise`.

    Parameters
    ----------
    campaign, time
        As for `Answer`.

    Raises
    ------
    pydantic.ValidationError
        If a field is unknown or cannot be read.

    Examples
    --------
    The record to produce to the answers topic, or to post to the gateway:

    >>> from streamagg import Retrain
    >>> print(Retrain(campaign="birds").model_dump_json(exclude_none=True))
    {"campaign":"birds","type":"retrain"}
    """

    type: Literal["retrain"] = "retrain"


Event = Answer | Retract | Gold | Task | Ban | Unban | Configure | Retrain
EVENT_TYPES: dict[str, type[Event]] = {
    model.model_fields["type"].default: model for model in get_args(Event)
}
_ANSWER_FIELDS = frozenset(Answer.model_fields)


def _refuse_cycles(aliases: Mapping[str, str]) -> None:
    acyclic: set[str] = set()
    for label in aliases:
        path: set[str] = set()
        while label not in acyclic and aliases.get(label, label) != label:
            if label in path:
                raise ValueError(f"aliases lead in a circle through {label!r}")
            path.add(label)
            label = aliases[label]
        acyclic |= path


def to_event(fields: object) -> Event:
    """Validate one event's fields. Raises `InputError`, naming the field at fault."""
    if not isinstance(fields, dict):
        raise InputError("an event must be a JSON object")
    kind = fields.get("type", "answer")
    if kind is None:
        kind = "answer"
        fields = {**fields, "type": kind}
    if not isinstance(kind, str) or kind not in EVENT_TYPES:
        raise InputError(f"type: {kind!r:.60} is not one of {', '.join(EVENT_TYPES)}")
    try:
        return EVENT_TYPES[kind].model_validate(fields)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False, include_context=False)
        raise InputError("; ".join(map(_describe, problems[:_PROBLEMS_SHOWN]))) from None


def plain_answer(fields: object) -> tuple[str, datetime | None, tuple[Any, ...]] | None:
    """A valid answer's campaign, time and (task, worker, label, id, unknown fields), or None.

    It reads what `Answer` does, several times faster, and leaves refusals to `to_event`. Intake
    calls it for every record, so it returns bare tuples, which cost the least to make.
    """
    if type(fields) is not dict or fields.get("type") not in (None, "answer"):
        return None
    try:
        task = required_text(fields["task"])
        label = optional_text(fields["label"])
        worker = optional_text(fields.get("worker"))
        answer_id = optional_text(fields.get("id"))
        campaign = optional_text(fields.get("campaign")) or DEFAULT_CAMPAIGN
        time = optional_time(fields.get("time"))
    except (KeyError, ValueError):
        return None
    unknown_fields = len(fields.keys() - _ANSWER_FIELDS)
    return campaign, time, (task, worker, label, answer_id, unknown_fields)


def _describe(problem: Mapping[str, Any]) -> str:
    reworded = {"missing": "is missing", "extra_forbidden": "is not a field of this event type"}
    message = reworded.get(problem["type"], problem["msg"].removeprefix("Value error, "))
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
        return from_json(value.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"not UTF-8 JSON: {error}") from None
