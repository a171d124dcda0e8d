"""The controls of a Label Studio project, which its webhooks carry as `label_config`."""

import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

from streamagg.contract.fields import fold

_CLASS_TAGS = ("choices", "taxonomy", "rating", "number", "pairwise")
_VARIABLE = re.compile(r"\$([\w-]+)")


@dataclass(frozen=True)
class Controls:
    classes: list[str] = field(default_factory=list)
    """Those that give the whole task a class."""
    others: list[str] = field(default_factory=list)
    choices: dict[str, list[str]] = field(default_factory=dict)
    """Of the controls that have a fixed, flat list of them."""
    shown: list[str] = field(default_factory=list)
    """The fields of a task's data that the project puts before its annotators."""

    def offers(self, name: str, choice: str) -> bool:
        known = (fold(own.strip()) for own in self.choices.get(name, ()))
        return name not in self.choices or fold(choice) in known


def controls(project: object) -> Controls:
    """Empty if the project does not show them."""
    found = Controls()
    config = project.get("label_config") if isinstance(project, dict) else None
    if not isinstance(config, str) or "<!ENTITY" in config:  # entities can expand without bound
        return found
    try:
        root = ElementTree.fromstring(config)
    except (ElementTree.ParseError, ValueError):
        return found
    for element in root.iter():
        tag = element.tag.lower()
        settings = {key.lower(): value for key, value in element.attrib.items()}
        if "name" not in settings or "toname" not in settings:
            if tag != "choice":
                found.shown.extend(_VARIABLE.findall(" ".join(settings.values())))
            continue
        name = settings["name"]
        if tag in _CLASS_TAGS and settings.get("perregion", "").lower() != "true":
            found.classes.append(name)
        else:
            found.others.append(name)
        if tag == "choices" and not settings.keys() & {"value", "allownested"}:
            choices = [choice.get("alias") or choice.get("value") or "" for choice in element]
            # A choice with $ in it is filled in from each task's data.
            if choices and all(choice and "$" not in choice for choice in choices):
                found.choices[name] = choices
    return found
