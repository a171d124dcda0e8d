"""Three answers a task through `/next`, beside a fixed five: python -m benchmarks.spending DATA"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.crowds import public
from benchmarks.fitting import left_out
from benchmarks.fitting.parallel import each
from benchmarks.spending.parts import accuracy, forecast
from streamagg.models import fitted

# Those with eight or more votes a task.
DATASETS = (
    "bluebirds", "dog", "face", "flowers", "leaves", "med_cause", "mill", "temp", "trec11",
    "valence5", "wsd", "zc_all",
)  # fmt: skip
PARTS = {
    "accuracy": (accuracy, "Set | Fixed 3 | Fixed 5 | Leased | Leased less fixed 5 | Answers"),
    "forecast": (forecast, "Set | Forecast | Bought | Error"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds NAME/answers.csv and NAME/truth.csv")
    parser.add_argument("--part", choices=PARTS, default="accuracy")
    parser.add_argument("--only", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cache", type=Path, default=left_out.CACHE, help="of the members' fits")
    parser.add_argument(
        "--shipped", action="store_true", help="use the shipped constants, and leave no family out"
    )
    arguments = parser.parse_args()
    by_family = {} if arguments.shipped else left_out.by_family(arguments.data, arguments.cache)
    # A family that is in no fit is left out of the shipped constants too.
    constants = [by_family.get(public.family_of(name), fitted.CONSTANTS) for name in arguments.only]
    measure, header = PARTS[arguments.part]
    work = partial(measure, arguments.data, arguments.runs)
    rows = each(arguments.part, work, arguments.only, constants)
    print(f"| {header} |", "|---" * (header.count("|") + 1) + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
