from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bipole.errors import UserError
from bipole.io.order import in_order_of_time


def ordered(stems):
    return [path.stem for path in in_order_of_time([Path(f"{s}.png") for s in stems[::-1]])]


@given(
    st.sampled_from([5e-5, 0.001, 0.04, 0.05, 1 / 30, 0.125, 0.25, 0.5, 2.5]),
    st.integers(-20, 200),
    st.integers(2, 40),
    st.sampled_from(["{}", "{:.10g}", "{:.6f}", "cam2_t={}s"]),
)
def test_decimal_times_are_in_order_of_time(step, start, count, form):
    stems = [form.format(round(n * step, 6)) for n in range(start, start + count)]
    assert ordered(stems) == stems


@pytest.mark.parametrize(
    "stems",
    [
        [f"v{a}.{b}" for a in (1, 2) for b in range(12)],
        ["frame_1.2", "frame_1.9", "frame_1.10"],
        ["frame-1", "frame-2", "frame-10"],
        ["take-1e-2", "take-1e-10"],
        ["2024-01-09", "2024-01-10", "2024-02-01"],
    ],
)
def test_counters_are_in_natural_order(stems):
    assert ordered(stems) == stems


@pytest.mark.parametrize("stems", [["1.05", "1.2", "1.10"], ["v1.2", "v1.3", "v1.11", "v1.95"]])
def test_names_that_could_be_either_are_refused(stems):
    with pytest.raises(UserError, match=r"order.*ambiguous.*pad"):
        ordered(stems)
