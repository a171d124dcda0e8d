"""A campaign's settings, as `configure` events leave them."""

from typing import NamedTuple


class Settings(NamedTuple):
    classes: list[str] | None = None
    aliases: dict[str, str] | None = None
    target_confidence: float = 0.85
    min_answers: int = 3
    max_answers: int | None = None
