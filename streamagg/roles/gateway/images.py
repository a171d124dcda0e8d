"""The origins from which the dashboard may load tasks' images."""

import re
from collections.abc import Iterable

from streamagg.contract.errors import InputError

# Only what a Content-Security-Policy reads as one origin: no space, quote, semicolon or wildcard.
_ORIGIN = re.compile(
    r"(https?)://([a-z0-9-]+(?:\.[a-z0-9-]+)*)(?::([1-9][0-9]{0,4}))?/?", re.ASCII | re.IGNORECASE
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_PORT = 65535
MAX_LENGTH = 2048  # in all. Proxies commonly refuse a response with 4 KiB of headers.


def checked_origins(given: Iterable[str]) -> list[str]:
    """Each once, as a browser spells it. Raises `InputError` for anything but plain origins."""
    origins = list(dict.fromkeys(map(_checked, given)))
    if len(" ".join(origins)) > MAX_LENGTH:
        raise InputError(f"--image-origins is longer than the limit of {MAX_LENGTH} characters")
    return origins


def _checked(text: str) -> str:
    match = _ORIGIN.fullmatch(text)
    if not match or int(match[3] or 0) > _MAX_PORT:
        raise InputError(
            "--image-origins takes origins such as https://images.example.com:8443, with commas "
            f"between them and no path or wildcard, not {text!r:.200}"
        )
    scheme = match[1].lower()
    origin = f"{scheme}://{match[2].lower()}"
    port = int(match[3] or _DEFAULT_PORTS[scheme])
    return origin if port == _DEFAULT_PORTS[scheme] else f"{origin}:{port}"
