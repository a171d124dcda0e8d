"""Prints the accuracy tables and draws the plots: python -m benchmarks.accuracy DATA"""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from benchmarks.accuracy import flags, methods, protocol, report, stopping, stream
from benchmarks.accuracy.protocol import TEN

_Part = tuple[Sequence[Any], Callable[[Any], Any], Callable[[report.Results, Path], None]]
_PARTS: dict[str, _Part] = {
    "methods": ((*TEN, "flowers"), methods.without_gold, report.scores),
    "gold": (TEN, methods.with_gold, report.scores),
    "ablations": (TEN, methods.ablations, report.scores),
    "orders": (TEN, methods.orders, report.scores),
    "stream": (TEN, stream.chain, report.stream),
    "stopping": (stopping.DATASETS, stopping.spending, report.spending),
    "flags": (flags.CLASSES, flags.rates, report.flags),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds NAME/answers.csv and NAME/truth.csv")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--plots", type=Path, default=Path("docs/plots"))
    arguments = parser.parse_args()
    arguments.plots.mkdir(parents=True, exist_ok=True)
    load = cache(protocol.load)
    for name in arguments.only:
        cases, measure, show = _PARTS[name]
        results = {
            case: measure(case if name == "flags" else load(arguments.data, case))
            for case in track(cases, name, console=Console(stderr=True), transient=True)
        }
        print(f"## {name}\n")
        show(results, arguments.plots)


if __name__ == "__main__":
    main()
