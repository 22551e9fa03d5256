"""The event model's accuracy, speed and memory. Needs BIPOLE_DATA.

python -m benchmarks.events [accuracy] [gyro] [speed] [memory]
"""

import re
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

import bipole
from benchmarks.engine import timed
from benchmarks.event_scenes import (
    across_edges,
    errors,
    gyro_rates,
    handheld,
    is_ordinary,
    long_bar,
    panning,
    plane_fit,
    recordings,
    rotating_camera,
    rotation_flow,
    sharpness,
)
from bipole.io.events import Recording
from bipole.models.events import EventModel


def tuned_plane_fit(events, truth):
    """The best of 24 settings, chosen on these very events, that covers at least half of them."""
    speed, tried = np.median(np.hypot(*truth.T)), slice(None, 60_000)
    tried = slice(None) if len(events) > 400_000 else tried
    scores = {}
    for radius, travel, (outlier, burst) in product(
        (2, 3, 5, 7), (1.5, 3, 6), ((0.5, 0), (0.3, 0.3))
    ):
        setting = (radius, travel / speed, outlier, burst)
        flow = plane_fit(events[tried], *setting)
        if np.isfinite(flow[:, 0]).mean() >= 0.5:
            scores[setting] = errors(flow, truth[tried])[0]
    return plane_fit(events, *min(scores, key=scores.get))


def compare(events, truth, among=slice(None)):
    """Per method: angle and endpoint error on events that all cover, coverage, angle on its own."""
    flows = [bipole.events(events, lesions=cut).flow for cut in ((), "feedback")]
    flows.append(tuned_plane_fit(events, truth))
    flows, truth = [flow[among] for flow in flows], truth[among]
    known = [np.isfinite(flow[:, 0]) for flow in flows]
    return [
        (*errors(flow, truth, np.all(known, 0)), covered.mean(), errors(flow, truth)[0])
        for flow, covered in zip(flows, known, strict=True)
    ]


def show(name, scores):
    parts = [
        f"{method} {angle:.1f}°, {endpoint:.1f} px/s, {coverage:.0%} ({own:.1f}°)"
        for method, (angle, endpoint, coverage, own) in zip(
            ("bipole", "no feedback", "plane fit"), scores, strict=True
        )
    ]
    print(f"{name:12}", " | ".join(parts), flush=True)


def accuracy():
    """Parameters were chosen on other seeds and photographs, and on IMU_rotBars."""
    from skimage import color, data

    for speed in (30, 100, 300, 1000):
        show(f"{speed} px/s", np.mean([compare(*panning(speed, speed + n)) for n in range(3)], 0))
    photos = map(color.rgb2gray, (data.coffee(), data.chelsea(), data.rocket()))
    cases = enumerate(product(photos, (30, 100, 300)), start=200)
    show("hand-held", np.mean([compare(*handheld(*case, seed)) for seed, case in cases], 0))
    bars = enumerate((30, 100, 300, 1000) * 2, start=200)
    show("long bar", np.mean([compare(*long_bar(speed, seed)) for seed, speed in bars], 0))
    events, truth, _ = rotating_camera()
    show("IMU_rotBars", compare(events, truth))
    # The camera slides along x, so the direction is known. The speed serves the plane fit's tuning.
    events = Recording(recordings() / "slider_depth.txt").read()
    scores = compare(events, np.tile([-100.0, 0.0], (len(events), 1)))
    show("slider_depth", [(angle, np.nan, *rest) for angle, _, *rest in scores])


def gyro():
    """How good IMU_rotBars' truth is, and how near to it a method can come."""
    events, truth, lens = rotating_camera()
    events, truth = (array[is_ordinary(events)] for array in (events, truth))
    print(f"focal length and centre {lens.round()}; unaligned {sharpness(events, 0 * truth):.2f}")
    for delay in (-20, -10, 0, 10, 20, 40):
        flow = rotation_flow(events, gyro_rates(events["t"] - 1000 * delay), *lens)
        angle = errors(flow, truth)[0]
        print(f"gyro {delay} ms late: sharpness {sharpness(events, flow):.2f}, {angle:.1f}° off")
    print(f"exact flow across edges: {errors(across_edges(events, truth), truth)[0]:.1f}° off")


def speed():
    for path in sorted(recordings().iterdir()):
        if path.suffix == ".mat" or not (summary := Recording(path).summary).count:
            continue
        with tempfile.TemporaryDirectory() as out:
            _, whole = timed(lambda p=path: bipole.events(p, out=out, keep=False), 3)
        _, flow = timed(lambda p=path: bipole.events(p), 5)
        events, model, latencies = Recording(path).read(), EventModel(summary.size), []
        for packet in np.split(events, np.flatnonzero(np.diff(events["t"] // 10_000)) + 1):
            start = time.perf_counter()
            model(packet)
            latencies.append(1000 * (time.perf_counter() - start))
        print(
            f"{path.name:24} {summary.size[0]} x {summary.size[1]}: read and flow "
            f"{summary.seconds / flow:.1f}x real time, with files {summary.seconds / whole:.1f}x; "
            f"{summary.count / sum(latencies) / 1000:.2f} M events/s; per 10 ms packet "
            f"{np.median(latencies):.2f} ms, at worst {max(latencies):.2f}",
            flush=True,
        )


def peak_memory(repeats):
    """The command's peak, in MB, on a DAT file that holds one recording several times over."""
    events = Recording(recordings() / "dvs.es").read()
    address = events["x"] | events["y"].astype(int) << 14 | (events["p"] > 0) << 28
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder) / "long.dat").open("wb") as file:
            file.write(b"% Version 2\n\x0c\x08")
            for n in range(repeats):
                np.stack([events["t"] + n * 10**6, address], 1).astype("<u4").tofile(file)
        # This process holds torch, and ru_maxrss would start from its peak.
        program = (
            "import sys, bipole; bipole.events(sys.argv[1], out=sys.argv[2], keep=False); "
            "print(open('/proc/self/status').read())"
        )
        command = [sys.executable, "-c", program, path, Path(folder) / "out"]
        status = subprocess.check_output(command, text=True)
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def memory():
    for repeats in (3, 30):
        print(f"{repeats} s of events: {peak_memory(repeats):.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, gyro, speed, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
