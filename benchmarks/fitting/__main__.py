"""Prints the constants for streamagg/models/fitted.py: python -m benchmarks.fitting DATA"""

import argparse
from pathlib import Path

from benchmarks.crowds.crowd import SIMULATED
from benchmarks.fitting import left_out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds NAME/answers.csv and NAME/truth.csv")
    parser.add_argument("--cache", type=Path, default=left_out.CACHE, help="of the members' fits")
    arguments = parser.parse_args()
    fits = left_out.by_family(arguments.data, arguments.cache)
    everything = fits.pop(SIMULATED)
    for family, constants in fits.items():
        print(f"# without {family}:", *(tuple(group) for group in constants))
    print(f"CONSTANTS = {everything}")


if __name__ == "__main__":
    main()
