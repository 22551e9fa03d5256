import faery
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bipole.errors import UserError
from bipole.io.events import Recording, binary

EVT21 = "% evt 2.1\n% format EVT21;height=320;width=320"


@pytest.fixture(params=[2, 1000], ids=["small chunks", "one chunk"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(binary, "CHUNK", request.param)

    def events(header, words, kind):
        content = f"{header}\n% end\n".encode() + np.array(words, kind).tobytes()
        (tmp_path / "a.raw").write_bytes(content)
        return Recording(tmp_path / "a.raw").read().tolist()

    return events


def evt2(t, x, y, on):
    return on << 28 | (t & 63) << 22 | x << 11 | y


def test_evt3_drops_what_has_no_time_or_row_and_expands_vectors(read):
    untimed = [0x6005, 0x0003, 0x2001]
    rowless = [0x8010, 0x6007, 0x2002]
    vectors = [0x0004, 0x3820, 0x4801, 0x4001, 0x5F80]
    trigger_and_stray_row = [0xA001, 0x0030, 0x2003]
    later = [0x8010, 0x0005, 0x2006, 0x8011, 0x2807]
    words = untimed + rowless + vectors + trigger_and_stray_row + later
    t = 0x10007
    assert read("% format EVT3;height=48;width=64", words, "<u2") == [
        *((t, x, 4, 1) for x in (32, 43, 44, 63)),
        (t, 6, 5, -1),
        (0x11000, 7, 5, 1),
    ]


def test_evt3_counts_on_through_pauses_across_the_wrap(read):
    times = [16_000_001, 2**24 + 5_000_002, 2**25 - 3, 2**25 + 4]
    words = [w for t in times for w in (0x8000 | t >> 12 & 0xFFF, 0x6000 | t & 0xFFF, 1, 0x2002)]
    assert read("% evt 3.0", words, "<u2") == [(t, 2, 1, -1) for t in times]


def test_evt2_drops_untimed_events_and_counts_through_the_wrap_but_not_a_small_setback(read):
    times = [2**34 - 500_000, 2**34 - 500_100, 2**34 + 700_000]
    words = [w for t in times for w in (8 << 28 | t >> 6 & 0xFFFFFFF, evt2(t, 5, 6, 1))]
    assert read("% evt 2.0", [evt2(3, 1, 1, 0), *words], "<u4") == [
        (t, 5, 6, 1) for t in sorted(times)
    ]


@pytest.mark.parametrize(
    ("stated", "legacy"),
    [
        (";endianness=little", False),
        (";endianness=legacy", True),
        ("\n% endianness legacy", True),
        ("", False),
        ("", True),
    ],
)
def test_evt21_is_read_in_both_orders(read, stated, legacy):
    halves = [
        (1, evt2(1, 0, 0, 1)),
        (0, 8 << 28 | 100),
        (1 << 31 | 5, evt2(9, 64, 7, 1)),
        (0, 0xA << 28),
        *[(2**32 - 1, evt2(10, 288, 319, 0))] * 70,
    ]
    assert read(EVT21 + stated, np.array(halves)[:, :: -1 if legacy else 1], "<u4") == [
        *((6409, x, 7, 1) for x in (64, 66, 95)),
        *[(6410, x, 319, -1) for x in range(288, 320)] * 70,
    ]


@pytest.mark.parametrize(
    ("header", "words", "cause"),
    [
        ("% evt 4.0", [0, 0], "it is EVT 4.0; convert"),
        (EVT21 + ";endianness=middle", [0, 0], "endianness is 'middle'"),
        (EVT21, [0, 0, 0], "truncated"),
        ("% evt 2.0", [1, 2], "no time words"),
        ("% evt 2.0\n% geometry 4x4", [8 << 28, evt2(0, 9, 0, 1)], "outside the 4 x 4 sensor"),
    ],
)
def test_what_cannot_be_read_is_named(read, header, words, cause):
    with pytest.raises(UserError, match=cause):
        read(header, words, "<u4")


@given(
    st.lists(st.tuples(*(st.integers(0, n) for n in (3_000_000, 63, 47, 1))), min_size=1),
    st.sampled_from(["evt2", "evt3"]),
    st.booleans(),
)
def test_what_faery_writes_is_read_back(tmp_path_factory, rows, version, zero_t0):
    events, path = np.array(rows, faery.EVENTS_DTYPE), tmp_path_factory.mktemp("raw") / "a.raw"
    events["t"] = 15_000_000 + events["t"].cumsum()
    faery.events_stream_from_array(events, (64, 48)).to_file(path, version=version, zero_t0=zero_t0)
    assert Recording(path).read().tolist() == [
        (t, x, y, 2 * on - 1) for t, x, y, on in events.tolist()
    ]
