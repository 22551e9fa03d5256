"""Events with known flow, and the local plane fit that the event model is compared with."""

import os
from pathlib import Path

import numba
import numpy as np
from scipy import ndimage, optimize

from bipole.io.events import Recording
from bipole.io.events.binary import read_header, records
from bipole.stimuli.event_camera import EventCamera
from bipole.stimuli.moving import heading
from bipole.stimuli.scenes import dead_leaves, pan

GYRO_COUNTS_PER_DEGREE = 32.8


def recordings():
    return Path(os.environ["BIPOLE_DATA"]) / "events"


def panning(speed, seed, size=(90, 120)):
    """A textured scene that travels for 60 pixels or 0.2 s, whichever is longer, and its flow."""
    step = heading(np.random.default_rng(seed).uniform(0, 360), 0.5)
    frames = round(max(60, 0.2 * speed) / 0.5)
    picture = dead_leaves(size[0] + frames // 2, size[1] + frames // 2, seed)
    film = pan(picture.mean(0, keepdim=True), size, step.expand(frames, 2))
    events = EventCamera(seed=seed).record(film, 500 / speed)
    return events, np.tile(2 * speed * step.numpy(), (len(events), 1))


def gyro_rates(path, times):
    """The camera's turning rates about its three axes at ``times``, in radians per second."""
    rows = np.concatenate(list(records(path, read_header(path, b"#")[1], ">u4", 2)))
    inertial = rows[(rows[:, 0] >> 31 == 1) & (rows[:, 0] >> 10 & 3 == 3)]
    rates = []
    for channel in (4, 5, 6):
        address, t = inertial[inertial[:, 0] >> 28 & 7 == channel].T
        counts = (address >> 12 & 0xFFFF).astype(np.uint16).view(np.int16)
        smooth = ndimage.gaussian_filter1d(counts / GYRO_COUNTS_PER_DEGREE, 5)
        rates.append(np.radians(np.interp(times, t, smooth)))
    return rates


def rotation_flow(events, rates, focal, centre_x, centre_y):
    """The flow of a pinhole camera that turns about its centre."""
    tilt, pan, roll = -rates[0], rates[1], -rates[2]  # The gyro's axes, as mounted.
    x, y = events["x"] - centre_x, events["y"] - centre_y
    bend = (tilt * y - pan * x) / focal
    return np.stack([x * bend - focal * pan + roll * y, y * bend + focal * tilt - roll * x], 1)


def sharpness(events, flow, window=100_000):
    """The mean squared count of events, once those of each window are moved to its middle."""
    which, since = np.divmod(events["t"] - events["t"][0], window)
    lag = (since - window / 2) / 1e6
    x, y = events["x"] - flow[:, 0] * lag, events["y"] - flow[:, 1] * lag
    inside = (x >= 0) & (x < 240) & (y >= 0) & (y < 180)
    cells = ((which * 180 + y.astype(int)) * 240 + x.astype(int))[inside]
    return float((np.bincount(cells) ** 2).sum() / len(events))


def rotating_camera():
    """IMU_rotBars and its gyro's flow, with the lens fitted by how sharply that aligns events."""
    path = recordings() / "IMU_rotBars.aedat"
    events = Recording(path).read()
    rates = gyro_rates(path, events["t"])
    pixels = events["y"].astype(int) * 240 + events["x"]
    ordinary = np.bincount(pixels)[pixels] < 1000
    sample, sampled = events[ordinary], [rate[ordinary] for rate in rates]
    start = np.array([250.0, 120.0, 90.0])
    lens = optimize.minimize(
        lambda lens: -sharpness(sample, rotation_flow(sample, sampled, *lens)),
        start,
        method="Nelder-Mead",
        options={"initial_simplex": [start, *(start + 30 * np.eye(3))], "xatol": 1, "fatol": 1},
    ).x
    return events, rotation_flow(events, rates, *lens), lens


@numba.njit
def _fit_planes(times, xs, ys, ps, radius, window, outlier, burst, surface):
    flow = np.full((len(times), 2), np.nan)
    latest = surface.copy()
    for n in range(len(times)):
        t, x, y, on = times[n], xs[n] + radius, ys[n] + radius, int(ps[n] > 0)
        if t - latest[on, y, x] > burst:
            surface[on, y, x] = t
        latest[on, y, x] = t
        a = b = c = 0.0
        for attempt in range(3):
            count = sx = sy = st = sxx = sxy = syy = sxt = syt = 0.0
            for dy in range(-radius, radius + 1):
                for dx in range(-radius, radius + 1):
                    age = surface[on, y + dy, x + dx] - t
                    if age > -window and (attempt == 0 or abs(a * dx + b * dy + c - age) < outlier):
                        count, sx, sy, st = count + 1, sx + dx, sy + dy, st + age
                        sxx, sxy, syy = sxx + dx * dx, sxy + dx * dy, syy + dy * dy
                        sxt, syt = sxt + dx * age, syt + dy * age
            if count < 5:
                a = b = 0.0
                break
            sxx, sxy, syy = sxx - sx * sx / count, sxy - sx * sy / count, syy - sy * sy / count
            sxt, syt = sxt - sx * st / count, syt - sy * st / count
            determinant = sxx * syy - sxy * sxy + 1e-9
            a, b = (syy * sxt - sxy * syt) / determinant, (sxx * syt - sxy * sxt) / determinant
            c = (st - a * sx - b * sy) / count
        if a * a + b * b > 1e-8:
            flow[n, 0], flow[n, 1] = a / (a * a + b * b), b / (a * a + b * b)
    return flow


def plane_fit(events, radius, window, outlier, burst):
    """Flow from a plane through the latest nearby events of one polarity, refitted twice.

    ``window`` is their greatest age in seconds. Events further than ``outlier`` windows from the
    plane are dropped, and those within ``burst`` windows of their pixel's last are not stored.
    """
    times = (events["t"] - events["t"][0]) / 1e6
    size = [int(events[axis].max()) + 1 + 2 * radius for axis in "yx"]
    columns = [np.ascontiguousarray(events[name]) for name in "xyp"]
    surface = np.full((2, *size), -1e9)
    return _fit_planes(times, *columns, radius, window, outlier * window, burst * window, surface)


def errors(flow, truth, among=True):
    """The mean angle to the true direction in degrees, and the mean endpoint error in px/s."""
    keep = np.isfinite(flow[:, 0]) & among
    found, true = flow[keep] @ [1, 1j], truth[keep] @ [1, 1j]
    return np.abs(np.angle(found / true, deg=True)).mean(), np.abs(found - true).mean()
