"""Label Studio's annotations. Its webhook and its export give the same events."""

from collections.abc import Mapping
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.contract.events import Event, to_event
from streamagg.contract.fields import required_text
from streamagg.files.platforms.label_studio_config import Controls
from streamagg.files.platforms.questions import Question, choose
from streamagg.files.tables.columns import quoted

_CLASSES = ("choices", "taxonomy", "rating", "number", "selected")
_REGION = ("x", "start", "points", "rle", "sequence", "ranges")
_UNKNOWN = Controls()


def answer_id(annotation_id: object) -> str:
    """Prefixed, since a retracted id stays dead whichever source uses it later."""
    try:
        return f"label-studio:{required_text(annotation_id)}"
    except ValueError as error:
        raise InputError(f"an annotation's id {error}") from None


def annotation_events(
    annotation: Mapping[str, Any],
    task: object,
    campaign: str,
    question: str | None,
    project: Controls = _UNKNOWN,
) -> list[Event]:
    """An answer to the task with this id, and gold if it is ground truth. Raises `InputError`."""
    chosen = Question("")
    if not annotation.get("was_cancelled"):
        # Without the project's controls, a question left blank cannot be told from a mistyped one.
        classes, others = questions(annotation)
        classes = list(dict.fromkeys([*project.classes, *classes]))
        chosen = choose(question, classes, [*project.others, *others])
        if chosen.choice and not project.offers(chosen.name, chosen.choice):
            raise InputError(
                f"{chosen.name!r:.60} has no choice {chosen.choice!r:.60}, "
                f"only {quoted(project.choices[chosen.name])}; correct --question"
            )
    return [to_event({**f, "campaign": campaign}) for f in fields_of(annotation, task, chosen)]


def annotation_deleted(annotation_id: object, campaign: str) -> Event:
    return to_event({"type": "retract", "id": answer_id(annotation_id), "campaign": campaign})


def task_deleted(task: object, campaign: str) -> list[Event]:
    # Gold would keep the task's label published.
    return [
        to_event({"type": "gold", "task": task, "label": None, "campaign": campaign}),
        to_event({"type": "retract", "task": task, "all": True, "campaign": campaign}),
    ]


def questions(annotation: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The controls that give the whole task a class, and the rest, such as comments and boxes."""
    results = _results(annotation)
    classes = dict.fromkeys(name for name, value in results if _is_class(value))
    return list(classes), [name for name, _ in results if name not in classes]


def fields_of(
    annotation: Mapping[str, Any], task: object, question: Question
) -> list[dict[str, Any]]:
    cancelled = annotation.get("was_cancelled")
    label = None if cancelled else question.label(choices(annotation, question.name))
    worker = annotation.get("completed_by")
    if isinstance(worker, Mapping):
        worker = worker.get("email") if worker.get("id") is None else worker["id"]
    time = annotation.get("updated_at") or annotation.get("created_at")
    shared = {"task": task, "label": label, "time": time}
    answer = {**shared, "worker": worker, "id": answer_id(annotation.get("id"))}
    if annotation.get("ground_truth") and label is not None:
        return [answer, {**shared, "type": "gold"}]
    return [answer]


def _results(annotation: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any]]]:
    results = annotation.get("result") or []
    if not isinstance(results, list) or not all(isinstance(r, Mapping) for r in results):
        raise InputError("an annotation's result must be a list of objects")
    # Relations between regions have neither field.
    return [
        (str(result["from_name"]), result["value"])
        for result in results
        if "from_name" in result and isinstance(result.get("value"), Mapping)
    ]


def _is_class(value: Mapping[str, Any]) -> bool:
    return any(key in value for key in _CLASSES) and not any(key in value for key in _REGION)


def choices(annotation: Mapping[str, Any], question: str) -> list[object]:
    found: list[object] = []
    for name, value in _results(annotation):
        if name != question:
            continue
        kind = next((key for key in (*_CLASSES, "text") if key in value), None)
        if kind is None or any(key in value for key in _REGION):
            raise InputError(
                f"{name!r:.60} marks regions, and gives the task no class; "
                "pick another question with --question"
            )
        for item in value[kind] if isinstance(value[kind], list) else [value[kind]]:
            # A taxonomy's choice is its path from the root.
            found.append("/".join(map(str, item)) if isinstance(item, list) else item)
    return found
