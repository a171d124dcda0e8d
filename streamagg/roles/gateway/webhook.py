"""Turns a Label Studio webhook into events."""

from collections.abc import Callable
from typing import Any

from streamagg.contract.errors import InputError
from streamagg.contract.events import Event
from streamagg.files.platforms import label_studio
from streamagg.files.platforms.label_studio_config import controls

_SAVED = ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED")


def read(payload: object, campaign: str, question: str | None) -> tuple[list[Event], list[str]]:
    """The events of every usable item, and what is wrong with the others."""
    if not isinstance(payload, dict) or not isinstance(action := payload.get("action"), str):
        return [], ["a Label Studio webhook is a JSON object with an action"]

    project = controls(payload.get("project"))

    def saved(item: dict[str, Any]) -> list[Event]:
        return label_studio.annotation_events(item, item.get("task"), campaign, question, project)

    def declared(item: dict[str, Any]) -> list[Event]:
        return [label_studio.task_event(item, campaign, project)]

    if action in _SAVED:
        answers, problems = _each(payload, "annotation", saved)
        # These come along, and may be older than the webhook. An answer does not need them.
        tasks, _ = _each(payload, "task", declared)
        return [*answers, *tasks], problems
    if action == "TASKS_CREATED":
        return _each(payload, "tasks", declared)
    if action == "ANNOTATIONS_DELETED":
        delete = label_studio.annotation_deleted
        return _each(payload, "annotations", lambda item: [delete(item.get("id"), campaign)])
    if action == "TASKS_DELETED":
        drop = label_studio.task_deleted
        return _each(payload, "tasks", lambda item: drop(item.get("id"), campaign))
    if action.startswith("ANNOTATION"):
        return [], [f"the action {action!r:.60} is not known"]
    return [], []  # news of projects and the like holds no task or answer


def _each(
    payload: dict[str, Any], key: str, convert: Callable[[dict[str, Any]], list[Event]]
) -> tuple[list[Event], list[str]]:
    if (items := payload.get(key)) is None:
        return [], [f'{key} is missing; turn on "Send payload" for this webhook']
    events: list[Event] = []
    problems = []
    for item in items if isinstance(items, list) else [items]:
        if not isinstance(item, dict):
            problems.append(f"{key} must hold objects")
            continue
        try:
            events += convert(item)
        except InputError as error:
            cause = str(error).replace("--question", "the URL's question parameter")
            problems.append(f"{key} {item.get('id')!r:.60}: {cause}")
    return events, problems
