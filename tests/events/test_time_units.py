import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from bipole.errors import UserError
from bipole.io.events import Recording
from bipole.stimuli.event_camera import EventCamera
from bipole.stimuli.moving import sweeping_bar

EPOCH = 1_700_000_000_000_000


def dots(speed=200, count=120, side=64, steps=30, noise=0.0, seed=0):
    """Columns of dots that move right, in microseconds, among a share of random events."""
    random, path = np.random.default_rng(seed), np.arange(steps)
    t = ((path + random.random((count, 1))) * 1e6 / speed).astype(int).ravel()
    x = (random.integers(0, side, (count, 1)) + path).ravel()
    y, p = (np.repeat(random.integers(0, n, count), steps) for n in (side, 2))
    stray = (random.integers(0, c.max() + 1, int(noise * len(t))) for c in (t, x, y, p))
    t, x, y, p = (np.append(*pair) for pair in zip((t, x, y, p), stray, strict=True))
    order = np.argsort(t, kind="stable")
    return {"t": t[order], "x": x[order], "y": y[order], "p": p[order]}


def forms(t):
    """Microseconds in every unit, as whole numbers and fractions, with what each should give."""
    yield "us", t, t
    yield "us", t.astype(float), t
    yield "s", t / 1e6, t
    yield "s", t // 10**6, t // 10**6 * 10**6
    yield "ms", t // 1000, t // 1000 * 1000
    yield "ms", t / 1e3, t
    yield "ns", t * 1000, t


def found(source, **options):
    """The times, or None after a refusal that names the option."""
    try:
        return Recording(source, **options).read()["t"]
    except UserError as error:
        assert "--time-unit" in str(error)
        return None


def check_every_form(table, start=0):
    t = table["t"] + start
    for unit, stored, expected in forms(t):
        times = found(table | {"t": stored})
        assert times is None or np.array_equal(times, expected), unit
    assert np.array_equal(found(table | {"t": t}), t)
    assert np.array_equal(found(table | {"t": t / 1e6}), t)


def containers(table, folder):
    frame = pd.DataFrame(table)
    rows, matrix = frame.to_records(index=False), frame.to_numpy()
    frame.to_csv(folder / "named.csv", index=False)
    frame.to_csv(folder / "bare.txt", index=False, header=False, sep=" ")
    np.save(folder / "named.npy", rows)
    np.save(folder / "bare.npy", matrix)
    np.savez(folder / "a.npz", **table)
    savemat(folder / "a.mat", table)
    with h5py.File(folder / "a.h5", "w") as file:
        file.update(table)
    return [table, frame, rows, matrix, *folder.iterdir()]


@pytest.mark.parametrize("start", [0, EPOCH])
def test_every_container_follows_the_same_rule(tmp_path, start):
    table, outcomes = dots(count=20), []
    for unit, stored, expected in forms(table["t"] + start):
        sources = containers(table | {"t": stored}, tmp_path)
        times = [found(source) for source in sources]
        outcomes.append({(t is not None and np.array_equal(t, expected)) or t for t in times})
        assert all(np.array_equal(found(source, time_unit=unit), expected) for source in sources)
    undated = {True} if start else {None}
    assert outcomes == [{True}, {True}, {True}, {None}, undated, undated, undated]


@settings(max_examples=40)
@given(
    motion=st.sampled_from([(8, 300), (20, 100), (50, 20), (200, 5), (700, 300), (2000, 20)]),
    side=st.sampled_from([32, 240, 720]),
    steps=st.sampled_from([40, 200]),
    noise=st.sampled_from([0, 0.3]),
    start=st.sampled_from([0, 5_000_000, 2_000_000_000, 50_000_000_000, EPOCH]),
    seed=st.integers(0, 2),
)
def test_dots_are_never_misread_and_customary_units_need_no_option(motion, start, **scene):
    check_every_form(dots(*motion, **scene), start)


@pytest.mark.parametrize("speed", [10, 100, 1000])
@pytest.mark.parametrize("direction", [0, 30])
def test_a_simulated_camera_is_never_misread(speed, direction):
    film = 0.2 + 0.6 * sweeping_bar(48, 60, direction, 0.5, 20)
    events = EventCamera().record(film, 500 / speed)
    check_every_form({name: events[name] for name in "txyp"})


def test_a_still_camera_is_judged_by_its_rate():
    random = np.random.default_rng(0)
    limits = {"t": 5_000_000, "x": 240, "y": 180, "p": 2}
    table = {name: random.integers(0, limit, 50_000) for name, limit in limits.items()}
    check_every_form(table | {"t": np.sort(table["t"])})


def test_real_recordings_as_tables_are_never_misread(data):
    for path in (data / "events").iterdir():
        if path.suffix != ".mat" and len(events := Recording(path).read()[:100_000]):
            check_every_form({name: events[name] for name in "txyp"})


@pytest.mark.parametrize("heading", ["t_ms", "Time (msec)", "time stamp in milliseconds"])
def test_a_heading_states_the_unit(heading):
    t, *rest = dots().values()
    table = dict(zip([heading, *"xyp"], [t // 1000, *rest], strict=True))
    assert np.array_equal(found(table), t // 1000 * 1000)
    assert np.array_equal(found(table, columns="t,x,y,p"), t // 1000 * 1000)


def test_types_and_a_row_of_units_state_the_unit(tmp_path):
    table = dots()
    coarse = table | {"t": table["t"] // 1000}
    rows = pd.DataFrame(coarse).to_csv(index=False, header=False)
    (tmp_path / "a.csv").write_text(f"t,x,y,p\n[ms],[px],[px],-\n{rows}")
    typed = [table | {"t": coarse["t"].astype(kind)} for kind in ("m8[ms]", "M8[ms]")]
    for source in (*tmp_path.iterdir(), *typed):
        assert np.array_equal(found(source), coarse["t"] * 1000)
