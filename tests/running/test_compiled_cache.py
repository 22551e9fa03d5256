import runpy
from pathlib import Path

import numba
import pytest

import bipole

KERNEL = """
from bipole.compiling import cached_jit

@cached_jit()
def triple(x):
    return 3 * x
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Load the kernel anew, as another process would, and give its result and its cache hits."""
    (tmp_path / "kernel.py").write_text(KERNEL)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run():
        triple = runpy.run_path(str(tmp_path / "kernel.py"), run_name="__main__")["triple"]
        return triple(14), sum(triple.stats.cache_hits.values())

    return run


def test_a_kernel_runs_where_no_folder_can_be_written(fresh, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # A file in a folder's place stops root too.
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert [fresh(), fresh()] == [(42, 0), (42, 0)]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["empty", "cut", "zeroed"])
def test_a_damaged_file_is_replaced(fresh, tmp_path, ending, damage):
    assert fresh() == (42, 0)
    (path,) = tmp_path.glob(f"__pycache__/*.{ending}")
    content = path.read_bytes()
    third = len(content) // 3
    zeroed = content[: third // 8] + bytes(third) + content[third // 8 + third :]
    path.write_bytes({"empty": b"", "cut": content[:third], "zeroed": zeroed}[damage])
    assert [fresh(), fresh()] == [(42, 0), (42, 1)]


def test_a_file_that_cannot_be_read_or_replaced_is_passed_over(fresh, tmp_path):
    fresh()
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    index.unlink()
    index.mkdir()
    assert fresh() == (42, 0)


def test_no_kernel_uses_numbas_own_cache():
    sources = Path(bipole.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "cache=True" in path.read_text()] == []
