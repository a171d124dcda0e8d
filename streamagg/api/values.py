"""Turns the scalars of numpy and pandas into those that events take."""

import math
import sys
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np

from streamagg.contract.errors import InputError
from streamagg.contract.events import Event, to_event

_TEXT_FIELDS = ("campaign", "task", "worker", "label", "id")


def event_of(fields: Mapping[str, object]) -> Event:
    """Validate an event. Raises `InputError`, naming the field at fault."""
    return to_event({name: plain(name, value) for name, value in fields.items()})


def plain(field: str, value: object) -> object:
    """The value as JSON could hold it. Every kind of missing value is None."""
    if value is None or type(value) in (str, int):
        return value
    if _is_missing(value):
        return None
    if isinstance(value, Enum):
        return plain(field, value.value)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime | date):
        return value.isoformat()
    if isinstance(value, float | np.floating):
        return _number(field, value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Decimal):  # as databases give their numbers
        whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if whole else plain(field, float(value))
    return str(value) if isinstance(value, UUID) else value


def _is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if isinstance(value, np.datetime64):
        return bool(np.isnat(value))
    pandas = sys.modules.get("pandas")  # its values cannot occur before it is imported
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def _number(field: str, value: float | np.floating) -> float:
    exact_below = 2.0 ** (np.finfo(type(value)).nmant + 1)
    if field in _TEXT_FIELDS and exact_below <= abs(float(value)) < math.inf:
        # Neighbouring ids have become one number, and their answers would be merged.
        raise InputError(f"{field}: the float {value} may have lost digits; read it as text")
    return float(str(value))  # a float32's 0.1 stays 0.1
