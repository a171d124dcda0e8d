"""Prints the accuracy tables and draws the plots: python -m benchmarks.accuracy DATA"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.accuracy.parts import PARTS, measure
from benchmarks.fitting import left_out
from benchmarks.fitting.parallel import each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds NAME/answers.csv and NAME/truth.csv")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--plots", type=Path, default=Path("docs/plots"))
    parser.add_argument("--cache", type=Path, default=left_out.CACHE, help="of the members' fits")
    arguments = parser.parse_args()
    arguments.plots.mkdir(parents=True, exist_ok=True)
    constants = left_out.by_family(arguments.data, arguments.cache)
    for name in arguments.only:
        part = PARTS[name]
        results = each(name, partial(measure, part, arguments.data, constants), part.cases)
        print(f"## {name}\n")
        part.show(dict(zip(part.cases, results, strict=True)), arguments.plots)


if __name__ == "__main__":
    main()
