"""On a CPU and on fact: ATHENA beside stock layers, and a warm revision beside a cold one."""

from pathlib import Path

from benchmarks.speed.answers import shuffled
from benchmarks.speed.epochs import Trainee, revisions
from benchmarks.speed.report import Report
from benchmarks.speed.timing import latest, votes_of
from streamagg.models.compute.graph import Graph

_GROWTHS = (0.1, 0.5)  # the second is the default policy's


def run(report: Report, datasets: Path, repeats: int) -> None:
    answers = latest(shuffled(datasets, "fact"))
    report.section("An ATHENA epoch on fact, on one core")
    graph = Graph(votes_of(answers))
    stock = Trainee(graph, "cpu", stock=True)
    ours = Trainee(graph, "cpu")
    slow = []
    fast = []
    for _ in range(repeats):
        slow.append(stock.epoch())
        fast.append(ours.epoch())
    ratio = report.measure("stock TransformerConv, ms", slow) / report.measure("ours, ms", fast)
    report.aim("An epoch is faster than with stock layers by", ratio, least=1.5)
    report.aim("The largest difference of their outputs", ours.difference(), most=1e-3)

    report.section("A revision of fact by the whole committee")
    cold, warm = revisions(report, answers, _GROWTHS, "cpu", repeats)
    for growth, seconds in zip(_GROWTHS, warm, strict=True):
        report.aim(f"Warm over cold, after {growth:.0%} growth", seconds / cold, most=0.25)
