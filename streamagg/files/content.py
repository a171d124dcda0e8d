"""A task's content, from whatever data it has. Nothing is refused, so that no answer is lost."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from streamagg.contract.content import MAX_ADDRESS, MAX_CONTENT_TEXT, Content

CONTENT_FIELDS = ("text", "image", "url")
LONG_AGO = "1970-01-01T00:00:00Z"
"""The time of content from an export, which thus undoes no later edit or deletion."""

_ADDRESS = re.compile(r"(?:\w+://|/data/)\S+|data:\w+/[\w.+-]+[;,].*", re.DOTALL)
_IMAGE = re.compile(
    r"data:image/.*|\S+\.(?:jpe?g|png|gif|webp|avif|tiff?|bmp|svg)(?:[?#]\S*)?",
    re.IGNORECASE | re.DOTALL,
)
_IMAGE_NAME = re.compile("image|img|photo|picture", re.IGNORECASE)
_CONTENT: TypeAdapter[Content | None] = TypeAdapter(Content | None)


def is_content(value: object) -> bool:
    """Whether a task event takes it as it is."""
    try:
        _CONTENT.validate_python(value)
    except ValidationError:
        return False
    return True


def content_of(data: Mapping[str, Any]) -> dict[str, str]:
    """The first image, the first other address, and the rest as text, named if it is several."""
    parts: dict[str, str] = {}
    texts: dict[str, str] = {}
    for name, value in data.items():
        if text := _as_text(value):
            field = _field(name, text[:MAX_ADDRESS])
            if field != "text" and len(text) > MAX_ADDRESS:
                continue
            if field == "text" or field in parts:
                texts[name] = text
            else:
                parts[field] = text
    if len(texts) > 1:
        parts["text"] = "\n".join(f"{name}: {text}" for name, text in texts.items())
    elif texts:
        (parts["text"],) = texts.values()
    return fitted(parts)


def fitted(parts: Mapping[str, Any]) -> dict[str, str]:
    """Content within the limits. Text is cut short, and an address that is too long is dropped."""
    content = {}
    for field in CONTENT_FIELDS:
        text = _as_text(parts.get(field))
        if field == "text" and len(text) > MAX_CONTENT_TEXT:
            content[field] = text[: MAX_CONTENT_TEXT - 1] + "…"
        elif text and (field == "text" or len(text) <= MAX_ADDRESS):
            content[field] = text
    return content


def _field(name: str, text: str) -> str:
    if name in ("image", "url") or _ADDRESS.fullmatch(text):
        return "image" if _IMAGE_NAME.search(name) or _IMAGE.fullmatch(text) else "url"
    return "image" if _IMAGE.fullmatch(text) else "text"


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value or value in ([], {}):  # NaN is a data frame's gap
        return ""
    return json.dumps(value, ensure_ascii=False)
