"""The order in which tasks and workers are listed, in files, frames and pages alike."""

import re

_NUMBER = re.compile(r"0*([0-9]+)")


def natural_order(name: str) -> str:
    """A key that sorts t2 before t10. The name itself settles the order of 7 and 007."""
    return f"{_NUMBER.sub(_by_length, name)}\0{name}"


class SortKeys(dict[str, str]):
    """Makes each name's key once, for a caller that sorts the same names again and again."""

    def __missing__(self, name: str) -> str:
        self[name] = natural_order(name)
        return self[name]


def _by_length(number: re.Match[str]) -> str:
    digits = number[1]
    return f"\1{chr(len(digits))}{digits}"  # \1 puts a number before any other character
