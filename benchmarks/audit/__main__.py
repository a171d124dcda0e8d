"""Prints the audit's tables: python -m benchmarks.audit DATA --release CHECKOUT"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.audit import certifying, learning, live, prior
from benchmarks.audit.audits import Setting, large_sets, left_out_of
from benchmarks.crowds.public import TWENTY
from benchmarks.fitting import left_out
from benchmarks.fitting.parallel import each

_PARTS = ("prior", "learning", "certifying", "live")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds NAME/answers.csv and NAME/truth.csv")
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--release", type=Path, help="a checkout of e873fc7, to compare with")
    parser.add_argument("--sets", nargs="+", default=TWENTY, help="to score; mill takes long")
    parser.add_argument("--runs", type=int, default=20, help="random audits of each dataset")
    parser.add_argument("--cache", type=Path, default=left_out.CACHE, help="of the members' fits")
    arguments = parser.parse_args()
    setting = Setting(arguments.data, arguments.cache.parent, arguments.runs)
    setting = setting._replace(constants=left_out.by_family(arguments.data, arguments.cache))

    def over(names: list[str], work: Callable[..., Any]) -> dict[str, Any]:
        results = each("audits", partial(left_out_of, setting, work), names)
        return dict(zip(names, results, strict=True))

    teachers = large_sets(arguments.data, [*TWENTY, "mill"], learning.LEAST_TRUTHS)
    setting = setting._replace(priors=prior.by_family(over(teachers, prior.losses)))
    if "prior" in arguments.only:
        prior.show(setting.priors)
    if "learning" in arguments.only:
        names = large_sets(arguments.data, arguments.sets, learning.LEAST_TRUTHS)
        learning.show(over(names, partial(learning.run, checkout=arguments.release)))
    if "certifying" in arguments.only:
        names = large_sets(arguments.data, arguments.sets, certifying.LEAST_TRUTHS)
        certifying.show(over(names, certifying.run))
    if "live" in arguments.only:
        live.show(over(live.DATASETS, live.run))


if __name__ == "__main__":
    main()
