import json
import shutil
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import bipole
from bipole.errors import UserError
from bipole.io.flow import read_flow, write_flow
from bipole.io.images import read_image, write_png
from bipole.io.video import Clip, VideoWriter
from bipole.stimuli import scenes
from bipole.tasks import flow as task

SIZE = (48, 64)


def frames(*steps):
    film = scenes.pan(scenes.dead_leaves(96, 128, 0), SIZE, torch.tensor(steps))
    return (255 * film).round().byte().permute(0, 2, 3, 1).numpy()


@pytest.fixture
def pair(tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, frame in zip(paths, frames([2.0, -1.0]), strict=True):
        write_png(path, frame)
    return paths


def test_a_pair_is_written_and_scored(cli, pair, tmp_path):
    write_flow(tmp_path / "truth.flo", torch.tensor([2.0, -1.0]).view(2, 1, 1).expand(2, *SIZE))
    run = cli("flow", *pair, "--truth", tmp_path / "truth.flo", "--out", tmp_path / "out")
    assert run.status == 0
    assert "Endpoint error: 0.0" in run.out
    assert "Angular error" in run.out
    torch.testing.assert_close(read_flow(tmp_path / "out/000000.flo"), bipole.flow(*pair).flow)
    assert read_image(tmp_path / "out/flow.png").shape[-1] > SIZE[1]


def test_options_reach_the_record_and_the_files(cli, pair, tmp_path):
    options = ["--fast", "--adapt", "--kitti", "--lesion", "mt:mt"]
    assert cli("flow", *pair, *options, "--out", tmp_path / "out").status == 0
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert (record["lesions"], record["options"]["preset"]) == (["MT:MT"], "fast")
    assert read_flow(tmp_path / "out/000000.png").shape == (1, 2, *SIZE)


def test_a_video_keeps_its_clock_and_has_one_colour_scale(cli, tmp_path):
    times = [0, 30, 100, 140]
    with VideoWriter(tmp_path / "clip.mp4") as video:
        for frame, time in zip(frames([1.0, 0], [4.0, 0], [4.0, 0]), times, strict=True):
            video.write(frame, time)
    assert cli("flow", tmp_path / "clip.mp4", "--out", tmp_path / "out").status == 0
    assert pd.read_csv(tmp_path / "out/frames.csv")["time_ms"].tolist() == times[:-1]
    colours = list(Clip(tmp_path / "out/flow.mp4"))
    assert [frame.time for frame in colours] == pytest.approx(times[:-1])
    slow, fast, _ = (float(frame.image[0, 1, :40, :56].median()) for frame in colours)
    assert (1 - slow) / (1 - fast) == pytest.approx(1 / 4, abs=0.05)


def test_a_stream_holds_on_to_no_old_frames():
    seen = []

    def camera():
        for frame in frames(*[[1.0, 0.0]] * 9):
            seen.append(
                weakref.ref(image := torch.from_numpy(frame / np.float32(255))[None, ..., 0])
            )
            yield image

    fields = []
    for step in task.stream_flow(camera()):
        fields.append(weakref.ref(step.motion.flow))
        assert sum(ref() is not None for ref in fields) <= 2
        assert sum(ref() is not None for ref in seen) <= 5
    assert len(fields) == 9


@pytest.mark.parametrize("preset", ["video", "fast", "paper", "feedforward"])
@pytest.mark.parametrize("size", [(1, 1), (2, 7), (23, 5), (33, 41)])
def test_tiny_odd_and_blank_frames_give_finite_flow(preset, size):
    noise = torch.rand(3, 1, *size, generator=torch.Generator().manual_seed(0))
    assert bipole.flow(noise, preset=preset).flow.isfinite().all()
    blank = bipole.flow(torch.zeros(3, 1, *size), preset=preset, adapt=preset == "video")
    assert blank.flow.shape == (2, 2, *size)
    assert blank.flow.abs().max() < 1e-3


def test_arrays_that_are_no_images_are_refused():
    good = np.zeros((8, 8))
    with pytest.raises(UserError, match="NaN"):
        bipole.flow(good, good + np.nan)
    with pytest.raises(UserError, match=r"0\.\.1"):
        bipole.flow(good, good + 200)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lesion", "V9:V1"], "unknown lesion"),
        (["--preset", "best"], "unknown preset"),
        (["--preset", "paper", "--adapt"], "--adapt"),
        (["--truth", "missing.flo"], "does not exist"),
        (["--scale", "0"], "above 0"),
        (["--rate", "0"], "above 0"),
    ],
)
def test_a_mistake_is_one_line(cli, pair, tmp_path, options, message):
    run = cli("flow", *pair, *options, "--out", tmp_path / "out")
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert message in run.err
    assert not (tmp_path / "out").exists()


def test_one_image_and_a_truth_that_does_not_fit_are_refused(pair):
    with pytest.raises(UserError, match="two frames"):
        bipole.flow(pair[0])
    with pytest.raises(UserError, match="is 4 x 3, but the frames are 64 x 48"):
        bipole.flow(*pair, truth=torch.zeros(1, 2, 3, 4))
    with pytest.raises(UserError, match="one pair"):
        bipole.flow([*pair, pair[0]], truth=torch.zeros(1, 2, *SIZE))


def test_a_bad_frame_is_named_and_the_last_results_stay(cli, pair, tmp_path):
    cli("flow", tmp_path, "--out", tmp_path / "out")
    before = (tmp_path / "out/000000.flo").read_bytes()
    (tmp_path / "c.png").write_text("damaged")
    run = cli("flow", tmp_path, "--fast", "--out", tmp_path / "out")
    assert run.status == 2
    assert "c.png" in run.err
    assert (tmp_path / "out/000000.flo").read_bytes() == before


def test_an_input_is_never_overwritten(pair, tmp_path):
    shutil.copy(pair[1], tmp_path / "flow.png")
    with pytest.raises(UserError, match="overwrite"):
        bipole.flow(pair[0], tmp_path / "flow.png", out=tmp_path)


def test_limits_are_checked_before_the_work(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(task, "_collect", None)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match="GB"):
        bipole.flow(*pair, out=tmp_path / "out")
    monkeypatch.setattr(task, "MOST_BYTES_IN_MEMORY", 1000)
    with pytest.raises(UserError, match="stream_flow"):
        bipole.flow(*pair)
    monkeypatch.setattr(task, "MOST_FRAME_PIXELS", 1000)
    with pytest.raises(UserError, match="limit"):
        bipole.flow(*pair)


def test_a_dark_clip_gives_the_flow_of_a_bright_one():
    film, _ = scenes.layered_scene((48, 64), 0, speed=2)
    assert bipole.flow(film / 64).flow.equal(bipole.flow(film).flow)


def test_a_camera_may_reuse_its_buffer():
    film, _ = scenes.layered_scene((48, 64), 0, speed=2)
    buffer = film[0].clone()
    assert bipole.flow(buffer.copy_(frame) for frame in film).flow.equal(bipole.flow(film).flow)


def test_a_true_png_is_read_at_the_scale_that_the_run_names(cli, pair, tmp_path):
    # Twice the flow in KITTI's 64 steps is the flow in DSEC's 128.
    write_flow(tmp_path / "truth.png", torch.tensor([4.0, -2.0]).view(2, 1, 1).expand(2, *SIZE))
    command = ["flow", *pair, "--truth", tmp_path / "truth.png", "--out", tmp_path / "out"]
    kitti, dsec = cli(*command), cli(*command, "--truth-format", "dsec")
    assert "KITTI flow, with 64 steps to a pixel; --truth-format dsec" in kitti.err
    assert "Endpoint error: 2.2" in kitti.out
    assert "DSEC flow, with 128" in dsec.err
    assert "Endpoint error: 0.0" in dsec.out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["flow", "hazards"])
def test_a_full_disk_under_a_video_is_one_line(cli, pair, tmp_path, monkeypatch, command):
    def on_a_full_disk(path):
        path.symlink_to("/dev/full")
        return VideoWriter(path)

    shutil.copy(pair[0], tmp_path / "c.png")
    assert cli(command, tmp_path, "--out", tmp_path / "out").status == 0
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*")}
    monkeypatch.setattr(f"bipole.tasks.{command}.VideoWriter", on_a_full_disk)
    run = cli(command, tmp_path, "--out", tmp_path / "out")
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert "No space left" in run.err
    assert {path: path.read_bytes() for path in tmp_path.glob("out/*")} == before


def test_the_command_loads_neither_torch_nor_pandas(pair, tmp_path):
    write_flow(tmp_path / "truth.flo", torch.zeros(2, *SIZE))
    with VideoWriter(tmp_path / "clip.mp4") as video:
        for time, frame in enumerate([*frames([1.0, 0]), 255 - frames([1.0, 0])[0, ::-1]]):
            video.write(frame, 40 * time)
    program = """
import contextlib, sys
from bipole.cli.app import main
for given in (["a.png", "b.png", "--truth", "truth.flo"], ["clip.mp4", "--fast", "--adapt"]):
    with contextlib.suppress(SystemExit):
        main(["flow", *given, "--out", "out"])
assert not {"torch", "pandas"} & set(sys.modules)
"""
    command = [sys.executable, "-c", program]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Endpoint error: 2.2" in run.stdout
    assert "1 scene cut" in run.stdout


@pytest.mark.parametrize("call", ["not is_tensor(0)", "thread_limit() == 7"])
def test_flow_can_run_while_another_thread_imports_torch(tmp_path, call):
    (tmp_path / "torch.py").write_text("""
import time, __main__
__main__.begun.set()
time.sleep(0.2)
Tensor, get_num_threads = list, lambda: 7
""")
    program = f"""
from threading import Event, Thread
from bipole.arrays import is_tensor
from bipole.models.flow.kernels.bands import thread_limit
begun = Event()
Thread(target=__import__, args=["torch"]).start()
begun.wait(60)
assert {call}
"""
    command = [sys.executable, "-c", program]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
