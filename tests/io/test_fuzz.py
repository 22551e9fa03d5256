import sys

import pytest

from benchmarks.fuzz import READERS, fuzz


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_damaged_files_give_a_result_or_one_line():
    counts, faults = fuzz(list(READERS), cases=12)
    assert not faults
    assert all(count["read"] and count["refused"] for count in counts.values())
