import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import toy_observers as toys
from hypothesis import given
from hypothesis import strategies as st

import bipole
from bipole.measure.agreement import noise_ceiling
from bipole.measure.effects import Criterion
from bipole.measure.intervals import Estimate
from bipole.stimuli import motion_displays
from bipole.stimuli.screen import Screen
from bipole.tasks import battery as task

MODELS = """
import torch
def fine(): return lambda a, b: (b - a)[:, :2] + 1
def channels_last(): return lambda a, b: torch.zeros(len(a), *a.shape[2:], 2)
def broken(): return lambda a, b: 1 / 0
"""


def test_the_command_writes_its_files_and_a_bad_model_costs_only_itself(cli, tmp_path):
    (file := tmp_path / "<m>.py").write_text(MODELS)
    models = [f"{file}:{name}" for name in ("channels_last", "broken", "fine")]
    options = ["--kind", "flow", "--paradigms", "curveball,chopsticks", "--out", tmp_path / "out"]
    run = cli("battery", *models, "opencv:dis", *options)
    assert run.status == 1
    failures = [line for line in run.out.splitlines() if line.startswith("Failed")]
    assert len(failures) == 2
    assert all("(B, 2, H, W)" in line for line in failures)
    tables = bipole.load(tmp_path / "out").tables
    columns = "model,paradigm,effect,measured,ci_low,ci_high,unit,expected,status"
    assert ",".join(tables["effects"]) == columns
    assert ",".join(tables["scores"]) == "model,paradigm,agreement,ceiling,error,unit"
    assert ",".join(tables["curveball"]) == "model,drift_ratio,bend,ci_low,ci_high,human"
    assert list(tables["effects"]["model"].unique()) == [models[2], "opencv:dis"]
    page = (tmp_path / "out/report.html").read_text()
    assert "image/gif" in page
    assert "<m>" not in page


def test_a_model_that_needs_large_grey_frames_gets_them():
    def fussy(first, second):
        assert first.shape[1] == 1 and min(first.shape[2:]) >= 128
        return toys.normal_flow(first, second)

    effects = bipole.battery(fussy, kind="flow", paradigms="plaid").effects
    assert effects["status"][0] == "present"


def test_a_killed_run_resumes_for_the_same_model_only(monkeypatch):
    ran, measure = [], task._measure

    def killed_in_the_second(subject, paradigm, settings):
        ran.append(paradigm.name)
        if len(ran) == 2:
            raise KeyboardInterrupt
        return measure(subject, paradigm, settings)

    def run(model):
        return bipole.battery({"m": model}, kind="flow", paradigms="chopsticks,curveball").effects

    unbroken = run(toys.normal_flow)
    monkeypatch.setattr(task, "_measure", killed_in_the_second)
    with pytest.raises(KeyboardInterrupt):
        run(toys.normal_flow)
    run(toys.constant_flow)
    pd.testing.assert_frame_equal(run(toys.normal_flow), unbroken)
    assert ran == ["chopsticks", "curveball"] * 2 + ["curveball"]


def test_a_missing_opencv_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(bipole.UserError, match=r"bipole\[opencv\]"):
        bipole.battery("opencv:dis")


def test_a_sweep_runs_the_battery(tmp_path):
    (tmp_path / "plan.toml").write_text(
        'experiment = "battery"\nmodels = ["opencv:farneback"]\nseeds = [0, 1]\n'
        '[settings]\nparadigms = ["chopsticks"]\n'
    )
    result = bipole.sweep(tmp_path / "plan.toml", tmp_path / "out")
    assert result.tables["effects"]["seed"].tolist() == [0, 0, 1, 1]
    assert "Scoreboard" in (tmp_path / "out/report.html").read_text()


def test_raft_runs_with_given_weights(data):
    weights = Path(data, "models/raft_small.safetensors")
    result = bipole.battery("torchvision:raft_small", weights=weights, paradigms="chopsticks")
    assert result.tables["chopsticks"]["direction"].notna().all()


@given(st.lists(st.floats(-9, 9), min_size=5, max_size=5))
def test_a_criterion_and_its_opposite_never_agree(numbers):
    low, value, high = sorted(numbers[:3])
    calls = {
        Criterion(*sorted(numbers[3:]), outside).judge(Estimate(value, low, high))
        for outside in (False, True)
    }
    assert calls in ({"present", "absent"}, {"inconclusive"})


def test_the_noise_ceiling_is_the_reliability_of_the_mean():
    random = np.random.default_rng(0)
    people = random.normal(size=2000) + 2 * random.normal(size=(8, 2000))
    assert noise_ceiling(pd.DataFrame(people)) == pytest.approx(1 / (1 + 4 / 8), abs=0.03)


@given(st.sampled_from([8, 16, 32]), st.sampled_from([30, 60]), st.sampled_from(["sine", "square"]))
def test_a_speed_in_degrees_moves_as_far_on_any_screen(ppd, rate, wave):
    screen = Screen(ppd, rate)
    film = motion_displays.drifting(screen, motion_displays.Grating(wave), 4, 7.5, 0, 100)
    step, middle = round(screen.per_frame(7.5)), film.shape[-1] // 2
    window = np.s_[..., middle, middle - ppd : middle + ppd]
    assert len(film) == rate // 10 + 1
    torch.testing.assert_close(
        film[:-1].roll(step, -1)[window], film[1:][window], atol=1e-4, rtol=0
    )
