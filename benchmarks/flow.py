"""Optical flow beside OpenCV's: `python -m benchmarks.flow [PART...]`.

The parts are real, generated, large, lesions, sequences, speed, adapt, memory and grids. Most read
the public files under BIPOLE_DATA.
"""

import os
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise, product
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

import bipole
from benchmarks.furniture import furniture
from bipole.circuit import resize
from bipole.io.flow import read_flow
from bipole.io.images import list_images, read_image
from bipole.io.video import Clip, VideoWriter
from bipole.measure.flow import direction, endpoint_error, turn
from bipole.models import motion
from bipole.models.flow import PRESETS
from bipole.models.flow.parameters import PATHWAYS
from bipole.stimuli import scenes
from bipole.tasks.flow import stream_flow

MIDDLEBURY = ("RubberWhale", "Urban2", "Grove3", "Venus")


def data(*parts):
    return Path(os.environ["BIPOLE_DATA"], *parts)


def pixels(image):
    """A (C, H, W) tensor as the 8-bit array that a camera would give."""
    return (255 * image).round().clamp(0, 255).byte().permute(1, 2, 0).contiguous().numpy()


def load(first, second, truth):
    return pixels(read_image(first)[0]), pixels(read_image(second)[0]), read_flow(truth)


def middlebury():
    files = ("frame10.png", "frame11.png", "flow10.flo")
    return {name: load(*(data("middlebury", name, f) for f in files)) for name in MIDDLEBURY}


def ours(first, second, preset="video", lesions=()):
    return next(stream_flow([first, second], preset, lesions=lesions)).motion.flow


def methods():
    def peer(calc):
        def run(*pair):
            grey = [cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) if p.shape[2] == 3 else p for p in pair]
            return torch.from_numpy(calc(*grey, None)).permute(2, 0, 1)[None]

        return run

    return {
        "bipole": ours,
        "bipole --fast": partial(ours, preset="fast"),
        "DeepFlow": peer(cv2.optflow.createOptFlow_DeepFlow().calc),
        "DIS medium": peer(lambda *pair: cv2.DISOpticalFlow_create(2).calc(*pair)),
        "Farnebäck": peer(
            lambda *pair: cv2.calcOpticalFlowFarneback(*pair, 0.5, 3, 15, 3, 5, 1.2, 0)
        ),
    }


def errors(method, cases):
    return {name: endpoint_error(method(a, b), truth) for name, (a, b, truth) in cases.items()}


def show(rows):
    print(pd.DataFrame(rows).T.round(3).to_string(), end="\n\n")


def real():
    """Endpoint errors, and the best of three mean times over the Middlebury pairs."""
    pairs, rows = middlebury(), {}
    kitti = [data("kitti", "image", f"000010_1{n}.png") for n in (0, 1)]
    yosemite = (
        data("middlebury", "Yosemite", f) for f in ("yos9.png", "yos10.png", "correct_yos.flo")
    )
    a, b, truth = load(*yosemite)
    others = {
        "KITTI": load(*kitti, data("kitti", "flow_occ", "000010_10.png")),
        "Yosemite": (a, b, truth.where(torch.from_numpy(a[..., 0] > 0), torch.nan)),
    }
    for name, method in methods().items():
        scores, times = errors(method, pairs), []
        for _ in range(3):
            start = time.perf_counter()
            for a, b, _ in pairs.values():
                method(a, b)
            times.append((time.perf_counter() - start) / len(pairs))
        summary = {"mean": np.mean(list(scores.values())), "s/pair": min(times)}
        rows[name] = scores | summary | errors(method, others)
    show(rows)


def generated():
    """Five scenes for each condition. None was in view when the parameters were chosen."""
    conditions = {
        "occlusion": (12, 8, lambda film: film),
        "noise": (6, 4, lambda film: film + 0.04 * torch.randn_like(film)),
        "brightness": (6, 4, lambda film: torch.stack([film[0], 0.7 * film[1] + 0.05])),
        "weak texture": (6, 4, lambda film: 0.45 + 0.08 * film + 0.002 * torch.randn_like(film)),
        "40 px": (40, 4, lambda film: film),
    }
    torch.manual_seed(0)
    rows = {name: {} for name in methods()}
    for n, (condition, (speed, objects, spoil)) in enumerate(conditions.items()):
        made = [scenes.layered_scene((360, 480), 10 * n + k, speed, objects) for k in range(5)]
        cases = {k: (*map(pixels, spoil(film)), truth) for k, (film, truth) in enumerate(made)}
        for name, method in methods().items():
            rows[name][condition] = np.mean(list(errors(method, cases).values()))
    show(rows)


def large():
    """Three FlyingChairs pairs, and ten scenes like them that were not used for tuning."""
    photos = [read_image(path) for path in list_images(data("bsds500/images/val"))[:40]]
    made = (furniture(photos, seed) for seed in range(100, 110))
    files = ("img1.ppm", "img2.ppm", "flow.flo")
    sets = {
        "chairs": {n: load(*(data("chairs", f"0000{n}_{f}") for f in files)) for n in (1, 2, 3)},
        "furniture": {n: (*map(pixels, film), truth) for n, (film, truth) in enumerate(made)},
    }
    rows = {}
    for name, method in methods().items():
        rows[name] = {k: np.mean(list(errors(method, cases).values())) for k, cases in sets.items()}
    show(rows)


def lesions():
    pairs = middlebury()
    cuts = {"intact": []} | {name: [name] for name in [*PATHWAYS, "feedback"]}
    rows = {name: errors(partial(ours, lesions=cut), pairs) for name, cut in cuts.items()}
    video = PRESETS["video"]
    ungained = {area: getattr(video, area)._replace(feedback_gain=0.0) for area in ("v1", "mt")}
    rows["both gains at 0"] = errors(partial(ours, preset=replace(video, **ungained)), pairs)
    show({name: row | {"mean": np.mean(list(row.values()))} for name, row in rows.items()})


def grids():
    """The experiments' presets on real frames, of which only RubberWhale's are slow enough."""
    pair = {"RubberWhale": middlebury()["RubberWhale"]}
    show({name: errors(partial(ours, preset=name), pair) for name in motion.PRESETS})


def sequences():
    """The error with and without three frames of history, and what a scene cut leaves behind."""
    films = {
        name: [read_image(path) for path in list_images(data("middlebury", name))]
        for name in MIDDLEBURY[:3]
    }
    rows = {}
    for (name, film), other in zip(films.items(), [*MIDDLEBURY[1:3], MIDDLEBURY[0]], strict=True):
        truth = read_flow(data("middlebury", name, "flow10.flo"))
        fresh = bipole.flow(film[:5]).flow
        foreign = [resize(frame, film[0].shape[-2:]) for frame in films[other][:3]]
        after_cut = bipole.flow(foreign + film[:5]).flow[3:]
        rows[name] = {
            "pair alone": endpoint_error(ours(film[3], film[4]), truth),
            "with history": endpoint_error(fresh[3:], truth),
            "largest trace of a cut": float((after_cut - fresh).abs().max()),
        }
    show(rows)


def speed():
    """Frames per second on 640 x 480 streams of 8-bit colour frames: the best of three runs."""
    rendered = [read_image(path) for path in list_images(data("middlebury", "Urban2"))]
    filmed = [frame.image for frame in islice(Clip(data("video", "VOT-Woman.mp4")), 15)]

    def dis(film):
        peer = cv2.DISOpticalFlow_create(2)
        greys = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in film)
        return (peer.calc(*pair, None) for pair in pairwise(greys))

    streams = {
        "--fast": partial(stream_flow, preset="fast"),
        "DIS medium": dis,
        "default": stream_flow,
        "--adapt": partial(stream_flow, adapt=True),
    }
    rows = {}
    for clip, frames in {"Urban2": rendered + rendered[-2::-1], "pedestrian": filmed}.items():
        film = [pixels(resize(frame, (480, 640))[0]) for frame in frames]
        best = rows[clip] = dict.fromkeys(streams, 0)
        for _, (name, stream) in product(range(3), streams.items()):
            steps = stream(film)
            next(steps)
            start = time.perf_counter()
            best[name] = max(best[name], sum(1 for _ in steps) / (time.perf_counter() - start))
    show(rows)


def adapt():
    """The mean error of direction, against the scene's own motion, in the last 4 s of 20."""
    steps = scenes.wandering(121, 2.0, seed=0)
    film = scenes.pan(scenes.dead_leaves(256, 256, 0), (128, 128), steps)
    rows = {}
    for degrees in (-10, 0, 10):
        seen = scenes.skew(film, degrees)[..., 24:-24, 24:-24]
        rows[f"skew {degrees}°"] = row = {}
        for adapting in (False, True):
            found = bipole.flow(seen, adapt=adapting, rate=6).flow.mean((2, 3))
            bias = turn(direction(found, 1), direction(steps, 1))[-24:]
            row["--adapt" if adapting else "plain"] = float(bias.abs().mean())
    show(rows)


def memory():
    """The time and the peak memory of the whole command, which reads a video and writes it all."""
    from benchmarks.commands import command  # That module imports this one.

    picture, rows = scenes.dead_leaves(300, 400, 0), {}
    for frames, size, options in (
        (2, (48, 64), []),
        (60, (480, 640), ["--fast"]),
        (600, (480, 640), ["--fast"]),
        (6, (1080, 1920), []),
    ):
        base = pixels(resize(picture[None], size)[0])
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            with VideoWriter(Path("clip.mp4")) as video:
                for frame in range(frames):
                    video.write(np.roll(base, 2 * frame, 1), 40 * frame)
            seconds, peak = command(["flow", "clip.mp4", *options])
        name = f"{frames} frames of {size[1]} x {size[0]} {' '.join(options)}"
        rows[name] = {"s": seconds, "GB": peak}
    show(rows)


if __name__ == "__main__":
    parts = (real, generated, large, lesions, sequences, speed, adapt, memory, grids)
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(part.__name__)
            part()
