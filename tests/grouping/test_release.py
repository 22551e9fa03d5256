"""The circuit in front of a network, judged by the ink that it lets through."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bipole import UserError
from bipole.models.grouping import FeedforwardTwin, Grouping, GroupingParameters
from bipole.stimuli.crowding.canvas import smallest_canvas
from bipole.stimuli.crowding.display import Display, Stream
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import BLACK, WHITE, Geometry
from bipole.stimuli.crowding.sets import VERNIER, named, row

DIM, RED = (0.4,) * 3, (1.0, 0.0, 0.0)


def left(configuration, circuit=None, error=(0, 0), told=None, **geometry):
    """The share of the nearest flankers' contrast, and of the vernier's, that gets through."""
    geometry = Geometry(**geometry)
    canvas = smallest_canvas([configuration], geometry)
    display = Display(geometry, canvas, (1, 1), configuration.large, seed=7)
    clean = replace(display, geometry=replace(geometry, noise=0))
    ground, at = display.ground(configuration), display.places(configuration, 2, Stream.TEST)
    images, whole, vernier = (
        next(shown.test(c, 2, 2)) - ground
        for shown, c in ((display, configuration), (clean, configuration), (clean, VERNIER))
    )
    rows, columns = torch.meshgrid(*map(torch.arange, canvas), indexing="ij")
    near = torch.hypot(columns - at[0, 0], rows - at[0, 1]) < geometry.cell / 2
    eccentricity = geometry.told_eccentricity if told is None else told
    output = (circuit or Grouping())(images + ground, at + torch.tensor(error), eccentricity)
    inks = whole * near * (vernier == 0), vernier
    return [float(((output - ground) * ink).sum() / (images * ink).sum()) for ink in inks]


def among(centre, other):
    return Configuration("", Grid.parse(" ".join([other] * 3 + [centre] + [other] * 3)))


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"cell": 14},
        {"cell": 40},
        {"spacing": 4},
        {"jitter": 1},
        {"noise": 0.2},
        {"tilt": 25},
        {"tilt": 45},
        {"error": (3, -2)},
        {"background": WHITE, "target_colour": BLACK, "flanker_colour": BLACK},
        {"target_colour": DIM, "flanker_colour": DIM},
        {"flanker_colour": RED},
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", ["square", "hexagon", "blob4"])
def test_seven_shapes_are_set_apart_from_the_vernier_and_one_is_not(shape, change):
    flankers, vernier = left(row(shape, 7), **change)
    assert flankers < 0.6
    assert vernier > 0.85
    assert left(row(shape, 1), **change)[0] > 0.95


@pytest.mark.parametrize("shape", ["star4", "blob1002"])
def test_a_vernier_that_touches_its_shape_is_kept(shape):
    flankers, vernier = left(row(shape, 7))
    assert flankers < 0.6 < 0.85 < vernier


def test_filled_shapes_fade_from_under_the_vernier():
    flankers, vernier = left(row("filled_square", 7), flanker_colour=DIM)
    assert flankers < 0.6 < 0.95 < vernier
    assert left(row("filled_square", 1), flanker_colour=DIM)[0] > 0.95


def test_release_grows_with_the_number_of_shapes():
    shares = torch.tensor([left(row("square", count))[0] for count in (1, 3, 5, 7)])
    assert (shares.diff() < -0.05).all()


@pytest.mark.parametrize(
    "display",
    [
        among("square", "square_sides"),
        among("square", "square@45"),
        row("diamond", 7, "star4"),
        row("star", 7, "diamond"),
        *named("3x7_star_checker", "3x7_star_cross", "3x7_star_centre_column_removed"),
        *named("2_lines", "lines_crosses", "2_scrambled_cuboids"),
    ],
)
def test_what_neither_repeats_nor_leads_outwards_stays(display):
    assert left(display)[0] > 0.88


@pytest.mark.parametrize(
    "name", ["2_rectangles", "rectangles_crosses", "2_cuboids", "2_long_lines", "16_short_lines"]
)
def test_figures_and_lines_of_another_length_leave_the_vernier_alone(name):
    flankers, vernier = left(*named(name), error=(-2, 3))
    assert flankers < 0.4 < 0.85 < vernier


def test_a_target_that_repeats_like_its_flankers_fades_with_them():
    assert max(left(*named("16_equal_lines"))) < 0.5


@pytest.mark.parametrize("told", [0, 20, 72, 300])
def test_a_lone_target_is_kept_at_any_eccentricity(told):
    assert left(*named("vernier_large"), told=told)[1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "needs"), [("7_square", "repeats"), ("2_cuboids", "continuation")]
)
def test_release_takes_time_feedback_and_its_own_links(name, needs):
    (display,) = named(name)
    course = [left(display, Grouping(GroupingParameters(passes=n)))[0] for n in (1, 4, 16, 60)]
    assert course[0] > course[1] + 0.05 > course[2] + 0.1
    assert course[2] == pytest.approx(course[3], abs=0.05)
    for lesion in ("feedback", f"{needs}:links"):
        assert left(display, Grouping(lesions=lesion))[0] > 0.93
    assert left(display, FeedforwardTwin())[0] < 0.7


def test_the_steps_and_the_history_end_at_the_output():
    (image,) = Display(Geometry(noise=0), (64, 136)).test(row("circle", 7), 1, 1)
    steps, history = list(Grouping().steps(image)), list(Grouping().history(image))
    assert len(steps) == len(history) == 16
    assert torch.equal(steps[-1], Grouping()(image))
    assert torch.allclose(image - sum(history[-1]), steps[-1], atol=1e-6)
    assert history[-1].repeating.sum() > history[0].repeating.sum() > 0


def test_neither_polarity_nor_gain_matters():
    (image,) = Display(Geometry(), (64, 136)).test(row("star", 7), 1, 1)
    assert (2 - 3 * Grouping()(image) - Grouping()(2 - 3 * image)).abs().mean() < 3e-3


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 3]), st.floats(0, 1))
def test_any_image_stays_within_its_range_and_alone_in_its_batch(height, width, channels, blank):
    images = torch.rand(2, channels, height, width, generator=torch.Generator().manual_seed(0))
    images = 3 * images * (images[:, :1] > blank) - 1
    output = Grouping()(images, eccentricity=30)
    assert images.min() - 1e-5 <= output.min() <= output.max() <= images.max() + 1e-5
    assert torch.equal(output[:1], Grouping()(images[:1], eccentricity=30))


def test_gradients_reach_what_is_kept():
    (image,) = Display(Geometry(noise=0), (64, 136)).test(row("square", 7), 1, 1)
    Grouping()(image.requires_grad_()).sum().backward()
    assert image.grad[..., 28:36, 66:70].min() == 1
    assert image.grad[..., :40][image[..., :40] > 0].max() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([torch.zeros(8, 8)], "B, C, H, W"),
        ([torch.full((1, 1, 8, 8), torch.nan)], "finite"),
        ([torch.zeros(2, 1, 8, 8), torch.zeros(1, 2)], "each of the 2"),
        ([torch.zeros(1, 1, 8, 8), None, -1], "eccentricity"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        Grouping()(*arguments)


@pytest.mark.cuda
def test_grouping_takes_and_gives_gpu_tensors():
    (images,) = Display(Geometry(), (64, 136)).test(row("star", 7), 4, 4)
    output = Grouping().cuda()(images.cuda(), torch.tensor([[67.5, 31.5]] * 4).cuda())
    assert output.is_cuda
    assert torch.allclose(output.cpu(), Grouping()(images), atol=1e-5)
