from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bipole import UserError
from bipole.models.grouping import Grouping, GroupingParameters
from bipole.models.morphology import dilate, enclosed
from bipole.stimuli.crowding.display import Display, smallest_canvas
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import VERNIER, named, row


def turned_neighbours(degrees):
    side = [f"square@{degrees}"] * 3
    return Configuration("turned", Grid.parse(" ".join([*side, "square", *side])))


def left(configuration, circuit=None, **geometry):
    """How much of the nearest flankers' ink, and of the vernier's, the circuit lets through."""
    geometry = Geometry(**geometry)
    canvas = smallest_canvas([configuration], geometry)
    display = Display(geometry, canvas, (1, 1), configuration.large, seed=7)
    (images,) = display.test(configuration, 4, 4)
    clean = replace(display, geometry=replace(geometry, noise=0))
    (vernier,) = clean.test(VERNIER, 4, 4)
    near = torch.zeros(canvas)
    (y, x), reach = (n // 2 for n in canvas), geometry.cell // 2
    near[y - reach : y + reach, x - reach : x + reach] = 1
    flankers = (next(clean.test(configuration, 4, 4)) - vernier) * near
    output = (circuit or Grouping())(images)
    return [float((output * ink).sum() / (images * ink).sum()) for ink in (flankers, vernier)]


@pytest.mark.parametrize(
    "geometry", [{}, {"cell": 14}, {"cell": 28}, {"spacing": 4}, {"jitter": 1}, {"noise": 0.2}]
)
@pytest.mark.parametrize("shape", ["square", "hexagon", "blob4"])
def test_repeated_shapes_are_set_apart_from_the_vernier(shape, geometry):
    flankers, vernier = left(row(shape, 7), **geometry)
    assert flankers < 0.6
    assert vernier > 0.8
    assert left(row(shape, 1), **geometry)[0] > 0.9


def test_release_grows_with_number_and_falls_with_difference():
    by_number = [left(row("square", count))[0] for count in (7, 5, 3, 1)]
    by_angle = [left(turned_neighbours(angle))[0] for angle in (0, 15, 25, 45)]
    assert by_number == sorted(by_number)
    assert by_angle == sorted(by_angle)


def test_a_target_that_repeats_like_its_flankers_is_turned_down_with_them():
    assert max(left(*named("16_equal_lines"))) < 0.6


def test_only_closed_figures_beside_the_target_are_set_apart():
    for name in ("2_rectangles", "rectangles_crosses", "2_cuboids"):
        flankers, vernier = left(*named(name))
        assert flankers < 0.3
        assert vernier > 0.9
    for name in ("2_lines", "lines_crosses", "2_scrambled_cuboids"):
        assert left(*named(name))[0] > 0.85


@pytest.mark.parametrize("name", ["7_square", "2_cuboids"])
def test_grouping_needs_feedback_and_time(name):
    (display,) = named(name)
    assert left(display, Grouping(lesions="feedback"))[0] > 0.95
    assert left(display, Grouping(GroupingParameters(passes=2)))[0] > left(display)[0] + 0.05
    settled = left(display, Grouping(GroupingParameters(passes=50)))
    assert left(display) == pytest.approx(settled, abs=0.03)


def test_the_history_ends_at_the_output():
    (image,) = Display(Geometry(), (64, 136)).test(row("circle", 7), 1, 1)
    history = list(Grouping().history(image))
    assert len(history) == 8
    assert torch.allclose(image - torch.maximum(*history[-1]), Grouping()(image))


def test_a_column_groups_as_a_row_does():
    (image,) = Display(Geometry(), (64, 136)).test(row("star", 7), 1, 1)
    assert torch.allclose(Grouping()(image.mT).mT, Grouping()(image), atol=1e-3)


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 3]))
def test_any_image_is_only_ever_darkened_and_alone_in_its_batch(height, width, channels):
    images = torch.rand(2, channels, height, width, generator=torch.Generator().manual_seed(0))
    output = Grouping()(images)
    assert (output <= images).all()
    assert torch.allclose(output[:1], Grouping()(images[:1]), atol=1e-4)


def test_gradients_reach_the_image():
    images = torch.rand(1, 3, 24, 24, requires_grad=True)
    Grouping()(images).sum().backward()
    assert images.grad.isfinite().all()
    assert images.grad.mean() > 0.5


def test_bad_input_is_refused():
    with pytest.raises(UserError, match="B, C, H, W"):
        Grouping()(torch.zeros(8, 8))
    with pytest.raises(UserError, match="MST:MT"):
        Grouping(lesions="MT:V1")


@given(st.integers(0, 99), st.integers(0, 7))
def test_dilation_is_scipys(seed, radius):
    sheet = torch.rand(1, 1, 5, 13, generator=torch.Generator().manual_seed(seed))
    expected = ndimage.maximum_filter(sheet[0, 0].numpy(), 2 * radius + 1, mode="nearest")
    assert (dilate(sheet, radius)[0, 0].numpy() == expected).all()


@given(st.integers(0, 99))
def test_enclosure_is_scipys_hole_filling(seed):
    walls = torch.rand(1, 1, 8, 8, generator=torch.Generator().manual_seed(seed)) < 0.4
    holes = ndimage.binary_fill_holes(walls[0, 0].numpy()) & ~walls[0, 0].numpy()
    assert (enclosed(walls)[0, 0].numpy() == holes).all()


@pytest.mark.cuda
def test_grouping_on_a_gpu():
    (images,) = Display(Geometry(), (64, 136)).test(row("star", 7), 4, 4)
    difference = Grouping().cuda()(images.cuda()).cpu() - Grouping()(images)
    assert difference.abs().mean() < 1e-4
