"""The spread from a cue: its equations, `bipole group`, and the tracing paradigm."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

import bipole
from bipole.models.grouping import FeedforwardTwin, Grouping, GroupingParameters
from bipole.models.grouping.arrays import Links
from bipole.models.grouping.ink import extreme, find_ink, median
from bipole.models.grouping.scene import base_grouping
from bipole.models.grouping.skeleton import find_chains
from bipole.models.grouping.spread import Spread
from bipole.models.morphology import dilate
from bipole.paradigms import tracing
from bipole.stimuli.curves import LAYOUTS, interleaved
from bipole.tasks import group as task


def on_a_path(strengths, passes, **changes):
    """The selection along one-way links from place 1 to 2, from 2 to 3, and so on."""
    p, places = GroupingParameters(**changes), np.arange(1, len(strengths) + 2, dtype=np.int32)
    links = Links(places[:-1], places[1:], np.array(strengths, np.float32))
    scene = replace(base_grouping(np.zeros((1, 4, 4), np.float32), p, 72), continuing=links)
    spread = Spread(scene, places[:1], p)
    for _ in range(passes):
        spread.step()
    return spread.selection[places]


@given(st.floats(0.001, 0.05), st.integers(1, 6))
def test_a_link_follows_the_columns_closed_form(strength, passes):
    excitation = 0.05 * strength * (1 + 2000)
    steady = excitation / (1 + excitation)
    expected = steady * (1 - math.exp(-passes * 1.5 * (1 + excitation) / 10))
    assert on_a_path([strength], passes)[1] == pytest.approx(expected, abs=0.005)


@given(
    st.lists(st.sampled_from([0.0, 0.004, 0.03, 1.0]), min_size=1, max_size=9), st.integers(1, 9)
)
def test_the_selection_moves_a_link_per_pass_and_never_grows_on_its_way(strengths, passes):
    selection = on_a_path(strengths, passes, dt=math.inf)
    assert (np.diff(selection) <= 0).all()
    assert np.count_nonzero(selection > 0) <= 1 + min(passes, [*strengths, 0].index(0))
    if min(strengths) == 1:
        assert np.count_nonzero(selection > 0.98) == 1 + min(passes, len(strengths))


@given(st.integers(0, 99), st.integers(0, 4))
def test_the_neighbourhood_filters_are_scipys(seed, radius):
    sheet = np.pad(np.random.default_rng(seed).random((5, 13), np.float32), 4)
    expected = ndimage.maximum_filter(sheet, 2 * radius + 1, mode="nearest")
    assert (extreme(sheet, radius, 1.0) == expected).all()
    assert (dilate(torch.from_numpy(sheet), radius).numpy() == expected).all()
    for size in (3, 5):
        by_rows = ndimage.median_filter(sheet, (1, size))
        assert (median(sheet, size) == ndimage.median_filter(by_rows, (size, 1))).all()


@given(st.floats(0, math.pi), st.integers(1, 5))
def test_a_straight_stroke_thins_to_one_chain(angle, width):
    image, (dx, dy) = Image.new("L", (64, 64)), (25 * math.cos(angle), 25 * math.sin(angle))
    ImageDraw.Draw(image).line((32 - dx, 32 - dy, 32 + dx, 32 + dy), 255, width)
    chains = find_chains(find_ink(np.array(image, np.float32)[None] / 255, 6))
    assert len(chains.starts) == 2
    assert len(chains.places) == pytest.approx(2 * max(abs(dx), abs(dy)), abs=9)


def far_ends(model, seed, length, layout):
    """How strongly each curve's far end is bound, and the passes until the spread settled."""
    curves = interleaved(np.random.default_rng(seed), length, layout, lines=3)
    cue = curves.pair[0][0]
    for passes, bound in enumerate(model.bind(curves.draw()[None], [[cue.real, cue.imag]]), 1):
        last = bound[0, 0], passes
    return *(last[0][round(c[-1].imag), round(c[-1].real)] for c in curves.pair), last[1]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_curve_is_followed_through_crossings_in_a_time_that_fits_its_length(layout):
    for seed, length in enumerate((400, 800, 1500)):
        own, other, passes = far_ends(Grouping(), seed, length, layout)
        assert other <= 0.15 < 0.5 <= own
        assert length / 6 < passes < length / 3.5


def test_the_twin_follows_only_short_curves_and_the_lesioned_circuit_none():
    assert far_ends(FeedforwardTwin(), 0, 300, "spiral")[0] > 0.5
    assert far_ends(FeedforwardTwin(), 0, 800, "spiral")[0] == 0
    assert far_ends(Grouping(lesions="feedback"), 0, 300, "spiral")[0] < 0.1


PLACES = {
    "left ring": ((11, 50), (50, 11)),
    "right ring": ((139, 60), (100, 98)),
    "red": ((170, 20), (205, 20)),
    "blue": ((240, 80), (215, 70)),
    "dashes": ((14, 121), (224, 135)),
}


@pytest.fixture
def drawing(tmp_path):
    image = Image.new("RGB", (260, 150), "white")
    pen = ImageDraw.Draw(image)
    pen.ellipse((10, 10, 90, 90), outline="black", width=3)
    pen.ellipse((60, 20, 140, 100), outline="black", width=3)
    pen.rectangle((160, 10, 215, 60), "red")
    pen.ellipse((195, 40, 250, 95), "blue")
    for n in range(15):
        pen.line((10 + 15 * n, 121 + n, 19 + 15 * n, 121 + n), "black", 2)
    image.save(tmp_path / "shapes.png")
    return tmp_path / "shapes.png"


@pytest.mark.parametrize("cued", PLACES)
def test_each_figure_of_a_drawing_is_bound_apart(drawing, cued):
    bound = bipole.group(drawing, PLACES[cued][0])
    assert {name for name, (_, (x, y)) in PLACES.items() if bound[y, x] > 0.15} == {cued}


def test_a_surface_is_bound_across_its_shading_without_a_blank_ground():
    rows, columns = np.indices((80, 120))
    disc = np.hypot(rows - 40, columns - 50) < 25
    colours = np.where(disc[..., None], (0.8, 0.3, 0.2), (0.3, 0.6, 0.7))
    image = colours * (0.6 + columns / 300)[..., None]
    assert ((bipole.group(image, (50, 40)) >= 0.5) == disc).mean() > 0.97
    assert not (bipole.group(image, (100, 70)) >= 0.5)[ndimage.binary_erosion(disc, None, 3)].any()


def test_the_command_writes_a_map_an_overlay_and_a_film(cli, drawing, tmp_path):
    assert cli("group", drawing, "--at", "11,50", "--out", tmp_path / "out").status == 0
    saved = np.array(Image.open(tmp_path / "out/shapes.png")) / 255
    assert saved == pytest.approx(bipole.group(drawing, (11, 50)), abs=0.003)
    assert Image.open(tmp_path / "out/shapes_overlay.png").size == (260, 150)
    assert Image.open(tmp_path / "out/shapes_spread.gif").n_frames > 10
    assert 0 < bipole.group(drawing, (11, 50), passes=5).sum() < saved.sum() / 2


def test_a_large_image_gives_a_map_of_its_own_size(drawing, monkeypatch):
    monkeypatch.setattr(task, "MOST_PIXELS", 10_000)
    bound = bipole.group(drawing, PLACES["red"][0])
    assert bound.shape == (150, 260)
    assert bound[20, 205] > 0.5 > bound[80, 240]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--at", "260,10"], "outside the image"),
        (["--at", "nan,10"], "outside the image"),
        (["--at", "150,110"], "blank at 150,110"),
        (["--at", "5"], "two numbers"),
        (["--at", "11,50", "--passes", "0"], "at least 1"),
        (["--at", "11,50", "--lesion", "MST:MT"], "repeats:links"),
    ],
)
def test_a_mistake_gets_one_line_and_no_files(cli, drawing, tmp_path, options, message):
    result = cli("group", drawing, *options, "--out", tmp_path / "out")
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()


def blind(images, at):
    return torch.zeros_like(images[:, :1])


def guessing(images, at):
    return (torch.rand_like(images[:, :1]) ** 9 for _ in range(9))


def spotlight(images, at):
    rows, columns = torch.meshgrid(*map(torch.arange, images.shape[2:]), indexing="ij")
    distance = torch.hypot(columns - at[0, 0], rows - at[0, 1])[None, None]
    return (distance < radius for radius in range(5, 100, 5))


@pytest.mark.parametrize(
    ("model", "expected"),
    [("bipole:grouping", True), (blind, False), (guessing, False), (spotlight, False)],
)
def test_only_a_model_that_traces_shows_the_effects_of_tracing(model, expected, monkeypatch):
    monkeypatch.setattr(tracing, "ALONG", (200, 400))
    monkeypatch.setattr(tracing, "LENGTH", 700)
    result = bipole.battery(model, kind="binding", device="cpu")
    assert not result.failed
    assert (result.effects["status"] == "present").tolist() == [expected] * 3


def test_a_binding_model_of_the_wrong_form_is_named():
    with pytest.raises(bipole.UserError, match="a binding model must"):
        bipole.battery(lambda images, at: images.mean(), kind="binding", device="cpu")
