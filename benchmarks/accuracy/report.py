"""Prints results as Markdown tables, and draws the plots."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.protocol import TEN
from benchmarks.accuracy.stream import SHARES
from streamagg.engine.settings import Settings

Results = Mapping[str, Any]  # by dataset


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in row), "|")
    print()


def scores(results: Results, _: Path) -> None:
    rows = []
    for method in results[TEN[0]]:
        ten = np.array([results[name][method] for name in TEN])
        means = f"**{ten[:, 0].mean():.4f}**", f"{ten[1:, 0].mean():.4f}", ten[:, 1].mean()
        rows.append([method, *means, *(result[method][0] for result in results.values())])
    _table(["", "ten", "nine", "ECE", *results], rows)


def stream(results: Results, folder: Path) -> None:
    def with_mean(label: str, values: list[float]) -> list[object]:
        return [label, f"**{np.mean(values):.4f}**", *values]

    runs = list(results.values())
    _table(
        ["", "ten", *results],
        [
            with_mean("end of the chain", [run["curves"]["revised"][-1] for run in runs]),
            with_mean("cold fit", [run["cold"] for run in runs]),
            ["warm starts", "", *(sum(run["warm"]) for run in runs)],
            ["epochs, cold", "", *(run["epochs"][0] for run in runs)],
            ["epochs, longest later fit", "", *(max(run["epochs"][1:]) for run in runs)],
            ["flips on unchanged data", "", *(f"{run['flipped']:.2%}" for run in runs)],
        ],
    )
    lines = {
        name: (SHARES, np.mean([run["curves"][name] for run in runs], axis=0))
        for name in runs[0]["curves"]
    }
    _plot(lines, "share of the stream", "mean accuracy on ten datasets", folder / "stream.png")


def spending(results: Results, folder: Path) -> None:
    def at(target: float) -> Any:
        return np.array([run["target"][str(target)] for run in results.values()])

    stopped = at(Settings().target_confidence)
    whole = at(1.0)
    rows = {
        "answers paid for": stopped[:, 0],
        "accuracy": stopped[:, 1],
        "accuracy with all answers": whole[:, 1],
    }
    _table(["", "mean", *results], [[k, f"**{v.mean():.4f}**", *v] for k, v in rows.items()])
    rules = {"target": "stop at a target confidence", "quota": "the same number for every task"}
    lines = {
        label: np.mean([list(run[rule].values()) for run in results.values()], axis=0).T
        for rule, label in rules.items()
    }
    _plot(lines, "share of answers paid for", "mean accuracy on five datasets", folder / "paid.png")


def flags(results: Results, _: Path) -> None:
    kinds = list(next(iter(results.values())))
    rates = {classes: np.array(list(rate.values())) for classes, rate in results.items()}
    rates["all"] = np.mean(list(rates.values()), axis=0)
    _table(
        ["classes", *kinds],
        [
            [classes, *(f"{a:.1%} ({b:.0%})" for a, b in rate[:-1]), f"{rate[-1, 0]:.1%}"]
            for classes, rate in rates.items()
        ],
    )


def _plot(lines: Mapping[str, Any], across: str, up: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for (label, (x, y)), marker in zip(lines.items(), "os^", strict=False):
        axes.plot(x, y, marker=marker, markersize=4, label=label)
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
