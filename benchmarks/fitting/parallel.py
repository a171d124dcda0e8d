"""Runs independent pieces of work on all cores, with a progress bar."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track

_Result = TypeVar("_Result")


def each(title: str, work: Callable[..., _Result], *columns: Sequence[Any]) -> list[_Result]:
    """Like `map`."""
    os.environ["OMP_NUM_THREADS"] = "1"  # for the children, which have a core each
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        results = pool.map(work, *columns)
        console = Console(stderr=True)
        return list(track(results, title, len(columns[0]), console=console, transient=True))
