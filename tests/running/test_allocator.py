import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import psutil
from bipole.allocator import reusing_memory

def left_by_a_freed_block():
    bytearray(b"x") * 100_000_000
    return (psutil.Process().memory_info().rss - start) > 50_000_000

start = psutil.Process().memory_info().rss
with reusing_memory():
    with reusing_memory():
        pass
    assert left_by_a_freed_block()
assert not left_by_a_freed_block()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_freed_memory_is_kept_until_the_outermost_block_ends():
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("MALLOC_", "GLIBC_"))}
    subprocess.run([sys.executable, "-c", PROGRAM], env=plain, check=True)
