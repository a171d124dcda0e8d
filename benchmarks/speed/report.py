"""Medians, spreads and verdicts, printed as Markdown. Needs only the standard library."""

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median


def hardware() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            name = found[1]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / (1 << 30)
    return f"{name}, {os.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Report:
    """Prints each row as it comes, so that a run that is cut short still shows something."""

    def __init__(self) -> None:
        self.missed: list[str] = []

    def section(self, title: str) -> None:
        print(f"\n## {title}\n\n| Measure | Median | Range | Aim |\n|---|---|---|---|", flush=True)

    def measure(self, name: str, samples: Sequence[float]) -> float:
        """Print the samples' median and range, and return the median."""
        spread = f"{number(min(samples))} to {number(max(samples))}" if samples[1:] else "one run"
        print(f"| {name} | {number(median(samples))} | {spread} | |", flush=True)
        return median(samples)

    def aim(
        self, name: str, value: float, least: float | None = None, most: float | None = None
    ) -> None:
        """Print a derived figure, and whether it is within its bound, if it has one."""
        verdict = ""
        if least is not None:
            verdict = f"at least {number(least)}: {self._judge(name, value >= least)}"
        elif most is not None:
            verdict = f"at most {number(most)}: {self._judge(name, value <= most)}"
        print(f"| **{name}** | **{number(value)}** | | {verdict} |", flush=True)

    def _judge(self, name: str, met: bool) -> str:
        if not met:
            self.missed.append(name)
        return "met" if met else "MISSED"
