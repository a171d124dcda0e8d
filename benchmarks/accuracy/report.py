"""Prints results as Markdown tables, and draws the plots."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.stopping import PLOTTED
from benchmarks.accuracy.stream import SHARES
from benchmarks.crowds.dataset import Score
from benchmarks.crowds.public import FIRST_TEN, SECOND_TEN, TWENTY
from streamagg.engine.settings import Settings

Results = Mapping[str, Any]  # by case
_STAGES = ("online", "auto")
_TARGET = Settings().target_confidence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in row), "|")
    print()


def _groups(results: Results) -> dict[str, list[Any]]:
    """Each ten that was measured, or else all cases together."""
    tens = {"first ten": FIRST_TEN, "second ten": SECOND_TEN}
    groups = {title: names for title, names in tens.items() if names[0] in results}
    if not groups:
        return {"all": list(results.values())}
    return {title: [results[name] for name in names] for title, names in groups.items()}


def _done(labels: Score) -> str:
    if not labels.done:
        return "none"
    text = f"{labels.done:.0%} at {labels.done_right:.3f}"
    return f"**{text}**" if labels.done_right < _TARGET else text


def headline(results: Results, folder: Path) -> None:
    means(results, folder)
    rows = []
    for name, (vote, online, auto) in results.items():
        both = online.labels, auto.labels
        accuracies = [labels.accuracy for labels in both]
        errors = [labels.calibration for labels in both]
        rows.append([name, vote, *accuracies, *errors, *map(_done, both)])
    pairs = [f"{what}{stage}" for what in ("", "ECE, ", "done, ") for stage in _STAGES]
    table(["", "vote", *pairs], rows)


def means(results: Results, _: Path) -> None:
    rows = []
    for title, runs in _groups(results).items():
        rows.append([title, "vote", f"{np.mean([run.vote for run in runs]):.4f}", *[""] * 5])
        for name in _STAGES:
            stages = [getattr(run, name) for run in runs]
            accuracy, error, done, _right = np.mean([stage.labels for stage in stages], axis=0)
            under = sum(stage.labels.done_right < _TARGET for stage in stages)
            covered, width = np.nanmean([(stage.covered, stage.width) for stage in stages], axis=0)
            cells = [f"{done:.0%}", f"{under} of {len(runs)}", f"{covered:.1%}", f"{width:.2f}"]
            rows.append(["", name, f"**{accuracy:.4f}**", error, *cells])
    table(["", "", "accuracy", "ECE", "done", "under target", "covered", "width"], rows)


def hard(results: Results, _: Path) -> None:
    rows = []
    for name, outcomes in results.items():
        stages = [outcomes[stage] for stage in _STAGES]
        recalls = " / ".join(f"{outcome.recall:.3f}" for outcome in outcomes.values())
        flagged = max(stage.honest_flagged for stage in stages)
        caught = min(stage.colluding for stage in stages)
        row = [name, *(outcome.accuracy for outcome in outcomes.values()), f"{flagged:.1%}"]
        row.append(f"{caught:.0%}" if name.startswith("ring") else "")
        row.append(recalls if name.startswith("rare") else "")
        rows.append(row)
    table(["", "vote", *_STAGES, "honest flagged", "ring flagged", "recall"], rows)


def figures(results: Results, _: Path) -> None:
    groups = _groups(results)
    rows = [
        [figure, *(np.nanmean([run[figure] for run in runs]) for runs in groups.values())]
        for figure in results[FIRST_TEN[0]]
    ]
    table(["", *groups], rows)


def scores(results: Results, _: Path) -> None:
    groups = _groups(results)
    shown = [name for name in ("bluebirds", "flowers", "web") if name in results]
    rows = []
    for method in results[FIRST_TEN[0]]:
        row: list[object] = [method]
        for runs in groups.values():
            accuracy, error, *_rest = np.mean([run[method] for run in runs], axis=0)
            row += [f"**{accuracy:.4f}**", error]
        row.append(np.mean([results[name][method].accuracy for name in FIRST_TEN[1:]]))
        rows.append([*row, *(results[name][method].accuracy for name in shown)])
    table(["", *(cell for title in groups for cell in (title, "ECE")), "nine", *shown], rows)


def stream(results: Results, folder: Path) -> None:
    figures: dict[str, Callable[[Any], float]] = {
        "end of the chain": lambda run: run["curves"]["revised"][-1],
        "cold fit": lambda run: run["cold"],
        "warm starts": lambda run: sum(run["warm"]),
        "epochs, cold": lambda run: run["epochs"][0],
        "epochs, longest later fit": lambda run: max(run["epochs"][1:]),
        "flips on unchanged data": lambda run: run["flipped"],
    }
    groups = _groups(results)
    rows = [
        [title, *(f"{np.mean(list(map(figure, runs))):.4g}" for runs in groups.values())]
        for title, figure in figures.items()
    ]
    table(["", *groups], rows)
    runs = list(results.values())
    lines = {
        name: (SHARES, np.mean([run["curves"][name] for run in runs], axis=0))
        for name in runs[0]["curves"]
    }
    _plot(lines, "share of the stream", "mean accuracy on twenty datasets", folder / "stream.png")


def spending(results: Results, folder: Path) -> None:
    rows = []
    for title, names in {"twenty": TWENTY, "five": PLOTTED, **{n: [n] for n in PLOTTED}}.items():
        targets = [results[name]["target"] for name in names]
        paid, accuracy = np.mean([runs[str(_TARGET)] for runs in targets], axis=0)
        whole = np.mean([runs["1.0"].accuracy for runs in targets])
        rows.append([title, f"{1 - paid:.1%}", f"{accuracy:.4f}", f"{whole:.4f}"])
    table(["", "answers saved", "accuracy", "with all answers"], rows)
    rules = {"target": "stop at a target confidence", "quota": "the same number for every task"}
    lines = {
        label: np.mean([list(results[name][rule].values()) for name in PLOTTED], axis=0).T
        for rule, label in rules.items()
    }
    _plot(lines, "share of answers paid for", "mean accuracy on five datasets", folder / "paid.png")


def flags(results: Results, _: Path) -> None:
    kinds = list(next(iter(results.values())))
    rates = {classes: np.array(list(rate.values())) for classes, rate in results.items()}
    rates["all"] = np.mean(list(rates.values()), axis=0)
    table(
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
