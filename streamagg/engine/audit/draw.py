"""The order in which tasks are audited.

A task's place follows from its id and the seed alone. So the tasks audited so far are a random
sample whatever the crowd said, and new tasks fall among the old as if they had always been there.
"""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from streamagg.engine.tables import Array


def lots(tasks: Sequence[str], seed: int = 0) -> Array:
    """A random number for each task. The lowest is audited first."""
    salt = seed.to_bytes(8, "little")
    digests = (blake2b(task.encode(), digest_size=8, salt=salt).digest() for task in tasks)
    return np.frombuffer(b"".join(digests), "<u8")
