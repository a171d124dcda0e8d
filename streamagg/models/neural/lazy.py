"""Starting torch, which is imported only when a network is about to train."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def torch_ready(device: str | None) -> Iterator[str]:
    """Set torch up for training, and yield the device's name. Raises InputError for a bad one."""
    from streamagg.models.neural.training import choose_device, one_thread

    import_module("streamagg.models.neural.geometric")  # slow, so not within a member's time
    with one_thread():
        yield str(choose_device(device))
