"""Constants for each family of datasets, from a fit that never saw the family."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.crowds.crowd import SIMULATED
from benchmarks.fitting.evidence import gather
from benchmarks.fitting.fit import fit
from benchmarks.fitting.parallel import each
from streamagg.models import fitted
from streamagg.models.fitted import Constants

CACHE = Path("build/evidence")


def by_family(data: Path, cache: Path) -> dict[str, Constants]:
    """Simulations get the fit to all crowds, since they are scored on other seeds."""
    crowds = gather(data, cache)
    families = sorted({crowd.family for crowd in crowds} - {SIMULATED})
    kept = [[crowd for crowd in crowds if crowd.family != family] for family in families]
    return dict(zip([*families, SIMULATED], each("fits", fit, [*kept, crowds]), strict=True))


@contextmanager
def in_force(constants: Constants) -> Iterator[None]:
    """Engines and committees that are made within this use these constants."""
    with patch.object(fitted, "CONSTANTS", constants):
        yield
