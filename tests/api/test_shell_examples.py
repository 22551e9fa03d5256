"""Every `bipole` command in the README and the manual runs as it is written, at a small size."""

import shlex
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import faery
import numpy as np
import pandas as pd
import pytest
import tifffile
import timm
import torch
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.tutorials import DOCS, PAGES, blocks, shell_lines
from bipole.io.flow import write_flow
from bipole.io.results import digest, read_record
from bipole.io.video import VideoWriter
from bipole.papers.experiment import experiments
from bipole.papers.motion import skew
from bipole.paradigms import illusory_contour, plaid, registry
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.observer import Observer
from bipole.paradigms.paradigm import displays
from bipole.stimuli.crowding.display import Stream
from bipole.stimuli.crowding.sets import built_in
from bipole.stimuli.event_camera import EventCamera
from bipole.stimuli.moving import sweeping_bar
from bipole.tasks import occlusion

COMMANDS = {
    shlex.join(words): words
    for page in PAGES
    for program, *words in shell_lines(page)
    if Path(program).name == "bipole"
}
NETWORK = """
from collections import OrderedDict
from torch import nn

def build():  # It has the one layer that the manual names, layer2.3.
    layers = nn.Sequential(nn.Conv2d(3, 4, 7, stride=4), nn.Identity(), nn.Identity(), nn.ReLU())
    return nn.Sequential(OrderedDict(layer2=layers))
"""
FLOW = """
from torch import nn

class Flow(nn.Conv2d):
    def forward(self, first, second):
        return super().forward(second - first)

def build():
    return Flow(3, 2, 1)
"""


def build(source):
    exec(source, names := {})
    return names["build"]()


def write_models(folder):
    for name, source, weights in (("my_net", NETWORK, "epoch90"), ("my_flow", FLOW, "best")):
        (folder / f"{name}.py").write_text(source)
        torch.save(build(source).state_dict(), folder / f"{weights}.pt")


def write_pictures(folder):
    scene = np.random.default_rng(0).integers(256, size=(12, 20, 3), dtype=np.uint8)
    scene = scene.repeat(4, 0).repeat(4, 1)
    frames = [scene[:, n : n + 64] for n in range(4)]
    for name in ("photo.jpg", "mosaic.png", "first.png", "holiday/beach.png"):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(frames[0]).save(folder / name)
    Image.fromarray(frames[1]).save(folder / "second.png")
    write_flow(folder / "flow10.flo", torch.tensor([-1.0, 0.0]).view(2, 1, 1).expand(2, 48, 64))
    drawing = np.zeros((64, 136), np.uint8)
    drawing[45, 100:130] = 255
    Image.fromarray(drawing).save(folder / "drawing.png")

    (folder / "clip").mkdir()
    for n, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"clip/{n}.png")
    for name in ("clip", "skewed", "square", "walk"):
        with VideoWriter(folder / f"{name}.mp4") as video:
            for n, frame in enumerate(frames):
                video.write(frame, 40 * n)
    stack = np.stack(frames).transpose(0, 3, 1, 2)[:, None].repeat(5, 1)
    tifffile.imwrite(
        folder / "cells.ome.tif", stack, photometric="minisblack", metadata={"axes": "TZCYX"}
    )


def write_events(folder):
    film = sweeping_bar(size=32, frames=30, direction=0, speed=0.5, length=20)
    table = pd.DataFrame(EventCamera().record(0.2 + 0.6 * film, interval=5.0))
    table.rename(columns={"t": "t_us"}).to_csv(folder / "events.csv", index=False)
    in_ms = table.assign(t=table["t"] / 1000)[["x", "y", "p", "t"]]
    in_ms.to_csv(folder / "table.csv", index=False, header=False)
    rows = zip(table["t"], table["x"], table["y"], table["p"] > 0, strict=True)
    stream = faery.events_stream_from_array(np.array(list(rows), faery.EVENTS_DTYPE), (32, 32))
    stream.to_file(folder / "recording.aedat4")


def write_tables(folder):
    plan = blocks(DOCS / "how-to/sweeps.md", "toml")[0]
    (folder / "plan.toml").write_text(plan.replace("seeds = [0, 1, 2]", "seeds = [0]"))
    (folder / "mine.csv").write_text("name,flankers\none,square\nthree,square square square\n")
    (folder / "data").mkdir()
    for observer, threshold in (("a", 900), ("b", 700)):
        text = f"name,threshold\nvernier,100\none,{threshold}\nthree,300\n"
        (folder / f"data/{observer}.csv").write_text(text)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with every file that the commands name."""
    folder = tmp_path_factory.mktemp("files")
    for write in (write_models, write_pictures, write_events, write_tables):
        write(folder)
    return folder


@pytest.fixture
def small_networks(monkeypatch):
    """Tiny networks, few images and trials, and the first and last display of a built-in set."""
    protocol_for, respond, study = Design.protocol_for, Observer.respond, occlusion.occlusion_study

    def respond_briefly(self, shown, trials=None, stream=Stream.TEST):
        return respond(self, shown, 2 if stream is Stream.SELECT else trials, stream)

    def ends_of(name):
        flanked = [display for display in built_in(name) if display.flankers]
        return [flanked[0], flanked[-1]]

    monkeypatch.setattr(timm, "create_model", lambda *_, **__: build(NETWORK))
    monkeypatch.setattr(
        Design, "protocol_for", lambda *given: replace(protocol_for(*given), images=16, trials=2)
    )
    monkeypatch.setattr(Observer, "respond", respond_briefly)
    monkeypatch.setattr("bipole.tasks.configurations.built_in", ends_of)
    monkeypatch.setattr(
        occlusion,
        "occlusion_study",
        lambda subject, shown, design, patch, _: study(subject, shown[:2], design, patch, patch),
    )


@pytest.fixture
def small_battery(monkeypatch):
    """The paradigms that the manual names, and two more with two displays each."""
    monkeypatch.setattr(registry, "MODULES", ("spacing", "similarity", "illusory_contour", "plaid"))
    for paradigm in (illusory_contour, plaid):
        monkeypatch.setattr(paradigm, "displays", lambda *a, **k: displays(*a, **k)[:2])


@cache
def quick_outcome(settings):
    return experiments()["column"].run(settings)


@pytest.fixture
def small_experiments(monkeypatch):
    """The quickest experiment stands in for the others, which have tests of their own.

    Given a video, `skew` runs itself, briefly, since nothing else would read the file.
    """

    def run(settings):
        return skew.run(settings) if settings.video else quick_outcome(settings)

    monkeypatch.setattr(skew, "VARIANTS", dict(list(skew.VARIANTS.items())[-2:]))
    monkeypatch.setattr(skew, "EXPOSURES", {2: "1 s", 3: "30 s"})
    monkeypatch.setattr(skew, "ANGLES", (-24.0, 24.0))
    monkeypatch.setattr(skew, "PROBE_FRAMES", 2)
    monkeypatch.setattr(skew, "rest", lambda model, state, seconds: state)
    known = {name: replace(experiment, run=run) for name, experiment in experiments().items()}
    monkeypatch.setattr("bipole.tasks.reproduce.experiments", lambda: known)


@pytest.fixture
def blank_charts(monkeypatch):
    """Charts are built but saved blank, as laying them out takes longer than all the rest."""
    save = Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda _, *a, **k: save(Figure((1, 1)), *a, **k))


@pytest.mark.usefixtures("blank_charts", "small_networks", "small_battery", "small_experiments")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_runs_and_completes_its_folder(command, files, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    words = COMMANDS[command]
    run = cli(*words)
    assert run.status == 0, run.err
    out = Path(words[words.index("--out") + 1] if "--out" in words else f"results/{words[0]}")
    record = read_record(out)
    assert (record["command"], record["complete"]) == (words[0], True)
    assert record["files"]
    assert {name: digest(out / name) for name in record["files"]} == record["files"]
