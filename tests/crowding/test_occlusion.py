from pathlib import Path

import numpy as np
import pytest
from toy_networks import Reader, convnet

import bipole
from benchmarks.occlusion import plain_scores
from bipole.io.cache import Checkpoints
from bipole.paradigms.crowding.bench import set_up
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.observer import Observer
from bipole.paradigms.crowding.occlusion import occlude, paper_stimuli
from bipole.paradigms.crowding.store import Store
from bipole.stimuli.crowding.sets import row
from bipole.subjects.names import load_module
from bipole.subjects.protocols import FeatureSubject

TOYS = Path(__file__).with_name("toy_networks.py")


def test_the_scores_equal_those_of_a_plain_loop():
    subject, display = FeatureSubject("net", load_module(convnet())), row("square", 1)
    observer = Observer(
        Store(set_up(subject, [display], Design(repeats=2, images=320, precision="float32")))
    )
    found = occlude(observer, [display], stride=2)[display.name]
    expected = plain_scores(subject, observer, display, found.occluders["patch"].corners)
    assert np.abs(expected).max() > 1e-3
    np.testing.assert_allclose(found.scores["patch"].probability, expected, atol=1e-5)


def test_an_interrupted_occlusion_resumes_where_it_stopped(monkeypatch):
    subject, displays = FeatureSubject("net", load_module(convnet())), [row("square", 1)]
    observer = Observer(Store(set_up(subject, displays, Design(repeats=1, images=16))))
    unbroken, interruptions = occlude(observer, displays, stride=4), 0

    def save_and_stop(_, save):
        save()
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "offer", save_and_stop)
    for _ in range(20):
        try:
            resumed = occlude(observer, displays, stride=4)
            break
        except KeyboardInterrupt:
            interruptions += 1
    assert interruptions == 7  # The whole images, and each side under three kinds of occluder.
    for kind, scores in unbroken["1_square"].scores.items():
        np.testing.assert_array_equal(resumed["1_square"].scores[kind].logit, scores.logit)


class Sure(Reader):
    """Trusts the vernier, and by `sway` trusts it more the more ink the whole image has."""

    def __init__(self, sway):
        super().__init__()
        self.sway = sway

    def forward(self, images):
        ink = (images.mean(1) > 0.5).sum((1, 2))[:, None]
        return self.evidence(images).gt(2) * (1 + self.sway * ink)


def test_the_share_tells_a_local_model_from_a_global_one():
    settings = {"configs": {"seven": "circle " * 7}, "stride": 3, "images": 640, "device": "cpu"}
    results = [bipole.occlusion(Sure(sway), **settings) for sway in (0.0, 0.005)]
    query = "config == 'seven' and layer == 'sum' and measure == 'logit'"
    local, distant = (result.shares.query(query).iloc[0] for result in results)
    assert local["outside_patch"] == 0 < distant["outside_patch"]
    assert distant["outside_shapes"] > 0.5
    assert results[0].maps["seven/patch/probability"].sum() < 0


def test_the_command_writes_maps_and_a_slider(cli, tmp_path):
    sizes = ["--stride", 6, "--images", 320, "--repeats", 1, "--device", "cpu"]
    assert cli("occlusion", f"{TOYS}:reader", *sizes, "--out", tmp_path).status == 0
    maps = np.load(tmp_path / "maps.npz")
    assert list(maps["configs"]) == ["vernier", "1_square", "7_square", "7_alt_square_star"]
    assert maps["7_square/patch/logit"].shape == (len(maps["layers"]), 64, 136)
    assert 'type="range"' in (tmp_path / "report.html").read_text()
    assert len(paper_stimuli(further=True)) == 12


@pytest.mark.cuda
def test_occlusion_on_a_gpu():
    result = bipole.occlusion(Sure(0.0), stride=3, images=640, device="cuda")
    assert result.maps["7_square/patch/probability"].sum() < 0
