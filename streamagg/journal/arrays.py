"""The type of the arrays that records carry."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
