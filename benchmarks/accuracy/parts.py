"""The parts of the benchmark. A case runs under constants fitted without its family."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.accuracy import flags, hard, headline, methods, readings, report, stopping, stream
from benchmarks.crowds import public, simulator
from benchmarks.crowds.crowd import SIMULATED
from benchmarks.crowds.public import FIRST_TEN, TWENTY
from benchmarks.fitting import left_out
from streamagg.models.fitted import Constants


class Part(NamedTuple):
    cases: Sequence[Any]  # public datasets by name, unless `simulated`
    measure: Callable[[Any], Any]
    show: Callable[[report.Results, Path], None]
    simulated: bool = False


def _broad(seed: int) -> headline.Run:
    return headline.run(simulator.simulated(seed).dataset())


PARTS = {
    "headline": Part(TWENTY, headline.run, report.headline),
    "thinned": Part(TWENTY, headline.thinned, report.means),
    "simulated": Part(range(60), _broad, report.means, simulated=True),
    "hard": Part(hard.NAMES, hard.outcomes, report.hard, simulated=True),
    "stopping": Part((*TWENTY, "flowers"), stopping.spending, report.spending),
    "flags": Part(flags.CLASSES, flags.rates, report.flags, simulated=True),
    "readings": Part(TWENTY, readings.meaning, report.figures),
    "methods": Part((*TWENTY, "flowers"), methods.without_gold, report.scores),
    "gold": Part(TWENTY, methods.with_gold, report.scores),
    "ablations": Part(FIRST_TEN, methods.ablations, report.scores),
    "orders": Part(TWENTY, methods.orders, report.scores),
    "stream": Part(TWENTY, stream.chain, report.stream),
}


def measure(part: Part, data: Path, constants: dict[str, Constants], case: Any) -> Any:
    family = SIMULATED if part.simulated else public.family_of(case)
    with left_out.in_force(constants[family]):
        return part.measure(case if part.simulated else public.load(data, case))
