"""The event model's accuracy, speed and memory. Needs BIPOLE_DATA.

python -m benchmarks.events [accuracy] [speed] [memory]
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import bipole
from benchmarks.engine import timed
from benchmarks.event_scenes import errors, panning, plane_fit, recordings, rotating_camera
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


def compare(events, truth):
    """Angle, endpoint error and coverage of each method; errors on events that all cover."""
    flows = [bipole.events(events, lesions=cut).flow for cut in ((), "feedback")]
    flows.append(tuned_plane_fit(events, truth))
    known = [np.isfinite(flow[:, 0]) for flow in flows]
    return [
        (*errors(f, truth, np.all(known, 0)), k.mean()) for f, k in zip(flows, known, strict=True)
    ]


def show(name, scores):
    parts = [
        f"{method} {angle:.1f}°, {endpoint:.1f} px/s, {coverage:.0%}"
        for method, (angle, endpoint, coverage) in zip(
            ("bipole", "no feedback", "plane fit"), scores, strict=True
        )
    ]
    print(f"{name:12}", " | ".join(parts), flush=True)


def accuracy():
    """Parameters were chosen on seeds 0 to 3."""
    for speed in (30, 100, 300, 1000):
        show(f"{speed} px/s", np.mean([compare(*panning(speed, speed + n)) for n in range(3)], 0))
    events, truth, lens = rotating_camera()
    print("focal length and centre:", lens.round())
    show("IMU_rotBars", compare(events, truth))


def speed():
    for path in sorted(recordings().iterdir()):
        if path.suffix == ".mat" or not (summary := Recording(path).summary).count:
            continue
        with tempfile.TemporaryDirectory() as out:
            _, whole = timed(lambda p=path: bipole.events(p, out=out, keep=False), 3)
        _, flow = timed(lambda p=path: bipole.events(p), 3)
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
        bipole.events(path, out=Path(folder) / "out", keep=False)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def memory():
    for repeats in (3, 30):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print(f"{repeats} s of events: {fresh.submit(peak_memory, repeats).result():.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
