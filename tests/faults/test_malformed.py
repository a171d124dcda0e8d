"""A small run of benchmarks/malformed.py."""

import sys

import pytest

from benchmarks import malformed


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap needs Linux.")
def test_a_flood_is_dead_lettered_under_a_memory_cap_while_good_records_flow(kafka):
    result = malformed.run(kafka, records=1000, burst=10, cap=768 * malformed.MIB)
    assert result.letters.total() == 1010
    assert result.letters.keys() == {*malformed.KINDS, "compressed burst"}
    assert result.good_meanwhile > 0
