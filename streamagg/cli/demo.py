"""streamagg demo"""

from typing import Annotated

from streamagg.cli.options import option


def demo(
    tasks: Annotated[int, option("tasks", "How many to simulate.", min=200, max=100_000)] = 1500,
    seed: Annotated[int, option("seed", "For the simulated crowd.", min=0)] = 0,
) -> None:
    """Run everything on a simulated campaign, with no broker."""
    from streamagg.demo import run

    run(tasks, seed)
