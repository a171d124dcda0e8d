"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile a function that allocates nothing, so that arrays need no reference counts.

    numba's cache notices changes to the function's own file only. A kernel therefore takes no
    function or tuning constant from another file.
    """
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(_Function, njit(**options)(function))
