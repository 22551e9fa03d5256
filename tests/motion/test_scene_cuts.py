import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import pad

import bipole
from bipole.io.flow import read_flow
from bipole.io.images import write_png
from bipole.stimuli import scenes


def shot(seed, step=2.0, size=(64, 96)):
    return scenes.pan(scenes.dead_leaves(160, 200, seed), size, torch.tensor([[step, 0.0]]))


def test_flow_is_unknown_at_a_cut_and_right_on_both_sides(cli, tmp_path):
    for n, frame in enumerate(torch.cat([shot(0), shot(1)])):
        write_png(tmp_path / f"{n}.png", frame.permute(1, 2, 0).numpy())
    run = cli("flow", tmp_path, "--fast", "--out", tmp_path / "out")
    assert "unknown at 1 scene cut; --no-cuts" in run.out
    before, at, after = (read_flow(path) for path in sorted(tmp_path.glob("out/*.flo")))
    assert at.isnan().all()
    assert [float(f[0, 0].median()) for f in (before, after)] == pytest.approx([2, 2], abs=0.1)
    assert pd.read_csv(tmp_path / "out/frames.csv")["cut"].tolist() == [False, True, False]
    assert bipole.flow(tmp_path, fast=True, cuts=False).flow.isfinite().all()


@pytest.mark.parametrize("preset", ["video", "fast", "paper"])
def test_a_cut_is_found_between_black_bars_by_any_preset(preset, tmp_path):
    dull = 0.3 + 0.3 * torch.stack([shot(2)[0], shot(3)[0]])
    assert bipole.flow(pad(dull, (0, 0, 12, 12)), preset=preset, out=tmp_path).flow.isnan().all()


def hard_pairs():
    random = torch.Generator().manual_seed(0)
    noisy = shot(4, size=(96, 128))
    y, x = np.indices((64, 96))
    dots = (torch.rand(2, 1, 96, 96, generator=random) < 0.1).float()
    coherent = torch.rand(96, 96, generator=random) < 0.5
    return {
        "fast pan": shot(5, 20.0),
        "fast layers": scenes.layered_scene((120, 160), 0, speed=25)[0],
        "noise": (noisy + 0.2 * torch.randn(noisy.shape, generator=random)).clamp(0, 1),
        "change of light": shot(6) * torch.tensor([1, 0.3]).view(2, 1, 1, 1),
        "grating": np.stack([0.5 + 0.4 * np.sin((x + y) / 3 + phase) for phase in (0, 1.5)]),
        "dots": torch.stack([dots[0], dots[0].roll(3, -1).where(coherent, dots[1])]),
    }


def test_hard_motion_is_no_cut():
    pairs = hard_pairs().items()
    assert not [name for name, pair in pairs if bipole.flow(pair, fast=True).frames["cut"].any()]


def test_the_public_pairs_have_no_cut_but_their_mixtures_do(data):
    chairs = [[data / f"chairs/0000{n}_img{k}.ppm" for k in (1, 2)] for n in (1, 2, 3)]
    frames = bipole.flow([path for pair in chairs for path in pair], fast=True).frames
    assert frames["cut"].tolist() == [False, True, False, True, False]
    assert not bipole.flow(data / "kitti/image", fast=True).frames["cut"].any()
