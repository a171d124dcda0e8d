"""Waits for something that another thread or process does."""

import time


def eventually(look, until=bool, seconds=240):
    """Call `look` until what it returns satisfies `until`, and return that.

    Let `look` return the thing itself, not a verdict on it: a timeout shows what it last saw.
    """
    deadline = time.monotonic() + seconds
    while not until(seen := look()):
        if time.monotonic() >= deadline:
            raise AssertionError(f"still waiting after {seconds} s; last saw {seen!r:.2000}")
        time.sleep(0.1)
    return seen
