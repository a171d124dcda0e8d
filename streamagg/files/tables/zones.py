"""Times that name no zone, and times that are still to come."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from streamagg.contract.errors import InputError

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", re.ASCII | re.IGNORECASE)
_CLOCK_SKEW = timedelta(minutes=5)


def zone_of(option: str | None) -> tzinfo:
    """The zone that --timezone names. Raises `InputError` if it names none."""
    name = (option or "UTC").strip()
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if match := _OFFSET.fullmatch(name):
        sign, hours, minutes = match.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if sign == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            "--timezone takes a name such as Asia/Tokyo, or an offset such as +09:00; "
            f"not {name!r:.60}"
        ) from None


def horizon() -> datetime:
    """A later time is in the future, and not just from a clock that is a little fast."""
    return datetime.now(UTC) + _CLOCK_SKEW
