"""What a task shows to a person."""

from typing import Annotated

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

MAX_CONTENT_TEXT = 20_000
MAX_ADDRESS = 4096


@with_config(ConfigDict(extra="forbid"))
class Content(TypedDict, total=False):
    """What a task shows: its text, the address of its image, or that of a page about it."""

    text: Annotated[str, Field(max_length=MAX_CONTENT_TEXT)] | None
    image: Annotated[str, Field(max_length=MAX_ADDRESS)] | None
    url: Annotated[str, Field(max_length=MAX_ADDRESS)] | None
