import av
import h5py
import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import bipole
from benchmarks.event_scenes import errors, long_bar, panning, plane_fit
from bipole.event_arrays import pack
from bipole.models.events import EventModel
from bipole.models.events.filters import EPOCH
from bipole.models.events.state import BLOCK
from bipole.stimuli.event_camera import EventCamera

SIZE = (64, 48)


@pytest.fixture(scope="module")
def scene():
    events, truth = panning(100, seed=7, size=SIZE[::-1])
    return events, truth, EventModel(SIZE)(events)


def test_the_camera_fires_once_per_threshold_at_evenly_spaced_times():
    light = torch.tensor([0.0, 1.0, 0.0]).exp().view(3, 1, 1, 1) * 0.25 - 0.05
    events = EventCamera(threshold=0.1, mismatch=0, noise=0, jitter=0).record(light, 10)
    rising = (events["p"] > 0).sum()
    assert rising in (9, 10)
    assert events["p"].tolist() == [1] * rising + [-1] * 9
    np.testing.assert_allclose(np.diff(events["t"][:9]), 1000, atol=1)


def test_the_cameras_noise_has_its_rate():
    events = EventCamera(noise=5).record(torch.ones(3, 1, 40, 50), 500)
    assert len(events) == pytest.approx(10_000, rel=0.04)


@pytest.mark.parametrize("speed", [30, 1000])
def test_full_flow_has_under_half_the_error_of_a_plane_fit(speed):
    events, truth = panning(speed, seed=8, size=SIZE[::-1])
    flow = EventModel(SIZE)(events)
    angle, endpoint = errors(flow, truth)
    assert angle < min(5, errors(plane_fit(events, 3, 3 / speed, 0.5, 0), truth)[0] / 2)
    assert endpoint < 0.12 * speed
    assert np.isfinite(flow).mean() > 0.8


@pytest.mark.parametrize(("speed", "seed"), [(40, 300), (500, 301)])
def test_feedback_from_its_ends_gives_a_long_bar_its_direction(speed, seed):
    def angle(lesions=(), length=None):
        events, truth = long_bar(speed, seed, length)
        return errors(EventModel((180, 150), lesions=lesions)(events), truth)[0]

    assert angle() < 20
    assert angle("MST:MT") > 25
    assert angle(length=1000) > 25


@pytest.mark.parametrize("size", [(1, 1), (3, 70), (17, 5), (130, 66)])
def test_any_sensor_gives_finite_or_unknown_flow(size):
    random = np.random.default_rng(0)
    t = np.sort(random.integers(0, 10**6, 20_000))
    model = EventModel(size)
    flow = model(pack(t, *random.integers(0, [*size, 2], (len(t), 3)).T))
    assert not np.isinf(flow).any()
    assert np.isfinite(model.mt).all()


def moving_edge(speed, pixels):
    """One ON event per pixel of a 40 px tall edge that travels rightward."""
    x, y = np.divmod(np.arange(40 * pixels), 40)
    return pack(np.rint(1e6 * x / speed) + y % 2, x, y, 1 + 0 * x)


@pytest.mark.parametrize("speed", [20, 500, 30_000])
def test_an_edge_has_about_its_normal_flow_after_three_pixels(speed):
    events = moving_edge(speed, 4)
    flow = EventModel(SIZE)(events)[events["x"] == 3]
    u, v = np.median(flow, 0) / speed
    assert u == pytest.approx(1, abs=0.1)
    assert abs(v) < 0.6


@pytest.mark.parametrize("noise", [0.3, 3])
def test_noise_alone_has_no_flow(noise):
    events = EventCamera(noise=noise).record(torch.ones(2, 1, 48, 64), 3000)
    assert np.isfinite(EventModel(SIZE)(events)).mean() < 0.01


def test_mt_holds_each_velocitys_share_and_peaks_at_the_edges():
    model = EventModel(SIZE)
    model(moving_edge(128, 30))
    assert model.mt.sum((2, 3)).max() <= 1.001
    assert np.unravel_index(model.mt[1, 1].argmax(), (16, 32))[1] == 12  # 2 px/s, times 2^(12/2)


def test_flow_turns_with_the_sensor(scene):
    events, _, flow = scene
    turned = EventModel(SIZE[::-1])(pack(events["t"], events["y"], 63 - events["x"], events["p"]))
    np.testing.assert_allclose(turned, flow[:, ::-1] * [1, -1], atol=0.5)


@given(cuts=st.lists(st.integers(0, 30_000), max_size=12))
def test_any_packets_give_the_same_flow(scene, cuts):
    events, _, flow = scene
    model = EventModel(SIZE)
    parts = [model(packet) for packet in np.split(events, sorted([0, *cuts]))]
    np.testing.assert_array_equal(np.concatenate(parts), flow)


def test_two_threads_give_the_same_flow(scene, monkeypatch):
    events, _, flow = scene
    assert len(events) > 2 * BLOCK
    for threads in (1, 2):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        np.testing.assert_array_equal(EventModel(SIZE)(events), flow)


def test_flow_goes_on_past_the_range_of_the_filters_clock(scene):
    events, _, flow = scene
    t = events["t"] - events["t"][len(events) // 2] + EPOCH
    found = EventModel(SIZE)(pack([0, *t], *([1, *events[name]] for name in "xyp")))
    np.testing.assert_array_equal(found[1:], flow)


def test_epoch_time_and_years_of_silence_change_nothing(scene):
    events, _, flow = scene
    model = EventModel(SIZE)
    for start in (1_700_000_000_000_000, 1_800_000_000_000_000):
        found = model(pack(start + events["t"], events["x"], events["y"], events["p"]))
        assert np.nanmedian(abs(found - flow)) < 0.01


def test_a_packet_out_of_order_keeps_its_rows(scene):
    events, _, flow = scene
    order = np.argsort(events["t"] // 5000 * 10_000 - events["t"], kind="stable")
    np.testing.assert_array_equal(EventModel(SIZE)(events[order]), flow[order])


@pytest.mark.parametrize("polarities", [[1], [1, -1]])
def test_a_hot_pixel_does_not_disturb_its_neighbours(scene, polarities):
    events, truth, flow = scene
    t = np.arange(events["t"][0], events["t"][-1], 100)
    hot = pack(t, 30 + 0 * t, 20 + 0 * t, np.resize(polarities, len(t)))
    found = EventModel(SIZE)(np.concatenate([events, hot]))[: len(events)]
    near = np.hypot(events["x"] - 30, events["y"] - 20) < 10
    assert errors(found, truth, near)[1] < errors(flow, truth, near)[1] + 0.2
    assert np.nanmean(np.hypot(*(found - flow)[near].T)) < 1


def test_bad_packets_are_refused(scene):
    model = EventModel((32, 32))
    with pytest.raises(bipole.UserError, match="outside the 32 x 32 sensor"):
        model(scene[0])
    with pytest.raises(bipole.UserError, match="needs the fields"):
        model(np.zeros((5, 4)))
    model(pack([10**6], [1], [1], [1]))
    with pytest.raises(bipole.UserError, match="jumps back"):
        model(pack([0], [1], [1], [1]))


def test_the_command_writes_each_events_flow_and_a_video(tmp_path, cli, scene):
    events, _, flow = scene
    np.save(tmp_path / "a.npy", np.concatenate([events, pack([600 * 10**6], [0], [0], [1])]))
    finished = cli("events", tmp_path / "a.npy", "--out", tmp_path / "out")
    assert finished.out.startswith(f"{len(events) + 1:,} events, 64 x 48, 600.000 s, 5")
    with h5py.File(tmp_path / "out" / "flow.h5") as file:
        assert all(np.array_equal(file[name][:-1], events[name]) for name in "txy")
        np.testing.assert_array_equal(np.stack([file["u"][:-1], file["v"][:-1]], 1), flow)
    with av.open(tmp_path / "out" / "flow.mp4") as video:
        assert 15 <= len(list(video.decode(video=0))) <= 17


def test_a_header_without_events_gives_an_empty_result(tmp_path, cli):
    (tmp_path / "a.csv").write_text("t,x,y,p\n")
    assert cli("events", tmp_path / "a.csv", "--out", tmp_path / "out").status == 0
    with h5py.File(tmp_path / "out" / "flow.h5") as file:
        assert file["u"].shape == (0,)
    assert bipole.events(tmp_path / "a.csv").flow.shape == (0, 2)


@pytest.mark.parametrize(
    "option",
    [
        ("--size", "big"),
        ("--size", "5000x5"),
        ("--time-unit", "h"),
        ("--columns", "t,x"),
        ("--lesion", "V2:V1"),
    ],
)
def test_bad_options_end_in_one_line(tmp_path, cli, option):
    (tmp_path / "a.csv").write_text("t,x,y,p\n1,2,3,1\n")
    finished = cli("events", tmp_path / "a.csv", "--out", tmp_path / "out", *option)
    assert (finished.status, finished.err.count("\n")) == (2, 1)
    assert not (tmp_path / "out").exists()


def test_the_translating_square_moves_up_and_right(data):
    flow = bipole.events(data / "events" / "TranslatingSquare.aedat").flow
    assert errors(flow, np.tile([20.0, -20.0], (len(flow), 1)))[0] < 20


def test_a_real_camera_that_slides_right_sees_leftward_flow(data):
    flow = bipole.events(data / "events" / "slider_depth.txt").flow
    assert errors(flow, np.tile([-1.0, 0.0], (len(flow), 1)))[0] < 8
    assert np.isfinite(flow).mean() > 0.8
