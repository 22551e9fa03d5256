import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import bipole
from bipole.circuit.population import disc
from bipole.errors import UserError
from bipole.models.flow import VideoFlow
from bipole.models.motion import PRESETS, MotionModel, detectors
from bipole.models.motion.readouts import flow_patterns, two_velocities
from bipole.paradigms import flow_readout as read
from bipole.paradigms.flow_readout import SCREEN
from bipole.stimuli import motion_displays as draw
from bipole.stimuli import moving, scenes

PICTURES = [scenes.dead_leaves(160, 200, seed) for seed in range(2)]


def pan(velocity, frames=2, size=(56, 72), picture=0):
    return scenes.pan(PICTURES[picture], size, torch.tensor(velocity).expand(frames - 1, 2))


def error(display, rotation_deg, speed, lesions=()):
    film, region = display
    velocity = read.velocities(MotionModel("paper", lesions)(film[None])[0], region)
    return abs(read.settled(velocity, rotation_deg, speed))


@settings(max_examples=10)
@given(st.floats(0, 360), st.floats(0.5, 5))
def test_a_translation_is_recovered(degrees, speed):
    velocity = moving.heading(degrees, speed)
    *_, motion = MotionModel().motions(pan(velocity.tolist(), 4)[None])
    for found in (motion.flow.mean((2, 3)), motion.mt.mean()):
        assert (found[0] - velocity).norm() < 0.3
    assert 0 <= motion.confidence.min() <= motion.confidence.max() <= 1


@settings(max_examples=8)
@given(
    st.sampled_from(["sine", "square"]), st.floats(0.5, 1.5), st.floats(3.75, 11), st.floats(0, 360)
)
def test_a_grating_follows_its_window(wave, wavelength, speed, rotation_deg):
    stripes = draw.Grating(wave, wavelength)
    slot = draw.barberpole(SCREEN, stripes, 1.25, speed, 45, rotation_deg, 250)
    circle = draw.drifting(SCREEN, stripes, 3, speed, rotation_deg, 250), draw.disc(SCREEN, 4, 3)
    assert error(slot, rotation_deg, speed) < 15
    assert error(circle, rotation_deg, speed) < 15


def test_junction_cells_discount_occluded_ends_only():
    def turn(panels, lesions=()):
        slot = draw.barberpole(SCREEN, draw.Grating("square"), 1.75, 7.5, 45, 20, 250, panels)
        return error(slot, 20, 7.5, lesions)

    assert turn(0.5) > 35
    assert turn(0.5, "junction:V1") < 15
    assert turn(0.0) < 15


def test_a_line_that_slides_along_itself_is_no_occluder():
    cross = moving.windmill(64, 1, 0.0, 0.0)[0]
    film = torch.stack([cross.roll(shift, -1) for shift in range(-4, 5)])
    speeds = MotionModel()(film[None])[0, -1, 0][film[-2, 0] > 0.7]
    assert (speeds - 1).abs().max() < 0.5


def test_the_mismatch_is_the_squared_error_across_the_stripes():
    x, _ = moving.axes(64)
    before, after = (detectors.gradients(1e-3 * torch.sin((x[None] - s) / 5)) for s in (0, 1))
    found = detectors.compare(200 * before, 200 * after, 2).mismatch[0, :, 4:-4, 4:-4].mean((1, 2))
    expected = torch.tensor([(u - 1.0) ** 2 for u, _ in disc(2)])
    torch.testing.assert_close(found, expected, atol=0.01, rtol=0.1)


def test_rubberwhale_is_solved_from_one_pair(data):
    folder = data / "middlebury" / "RubberWhale"
    pair = folder / "frame10.png", folder / "frame11.png"
    assert bipole.flow(*pair, preset="paper", truth=folder / "flow10.flo").endpoint_error < 0.3


@pytest.mark.parametrize("preset", list(PRESETS))
def test_a_batch_equals_its_items(preset):
    films = torch.stack([pan([1.0, 2.0], 4), pan([-2.0, 0.0], 4, picture=1)])
    model = MotionModel(preset)
    torch.testing.assert_close(model(films)[1:], model(films[1:]), atol=1e-3, rtol=0)


def test_stepping_gives_the_flow_of_a_whole_film_and_leaves_the_state_alone():
    model, film = MotionModel(), pan([1.0, 2.0], 4)[:, None]
    *_, state = model.watch(film[:3])
    for _ in range(2):
        assert model.step(film[3], state).motion.flow.equal(model(film.transpose(0, 1))[:, -1])


def test_activity_does_not_outlive_its_input():
    film = torch.cat([pan([2.0, 0.0], 6), torch.full((12, 3, 56, 72), 0.5)])
    *_, last = MotionModel().motions(film[None])
    assert last.confidence.max() < 1e-4


def test_the_twin_has_no_feedback_and_no_fewer_parameters():
    twin = MotionModel("feedforward")
    assert not twin.circuit.feedback
    assert "MT:MT" not in twin.pathways
    assert vars(twin.preset).keys() > vars(PRESETS["paper"]).keys()


@pytest.mark.parametrize("lesion", MotionModel().pathways)
def test_every_lesion_changes_something(lesion):
    film, _ = draw.barberpole(SCREEN, draw.Grating("square"), 1.0, 7.5, 45, 20, 50, 0.5)

    def seen(lesions):
        *_, state = MotionModel("paper", lesions).watch(film[:, None])
        sheets = [state.motion.flow, state.circuit["MSTl"], state.circuit["MSTd"]]
        return torch.cat([x.flatten() for x in [*sheets, *(state.layers or ())]])

    assert not seen(lesion).equal(seen(()))


def test_a_faint_layer_is_found_under_a_strong_one():
    strong, faint = pan([3.0, 0.0], 8), pan([-1.0, 2.5], 8, picture=1)

    def layers(film, lesions=()):
        *_, state = MotionModel("paper", lesions).watch(film[:, None])
        return two_velocities(state.layers)[0, :, :, 3, 4]

    found = layers(0.85 * strong + 0.15 * faint)
    expected = torch.tensor([[-1.0, 2.5], [3.0, 0.0]])
    torch.testing.assert_close(found[found[:, 0].argsort()], expected, atol=0.4, rtol=0)
    assert layers(0.85 * strong + 0.15 * faint, "layers:V1")[1].isnan().all()
    assert layers(strong)[1].isnan().all()


def test_the_grid_is_differentiable():
    film = pan([1.0, 0.0], 3, (24, 24))[None].requires_grad_()
    MotionModel("paper")(film).sum().backward()
    assert film.grad.isfinite().all()
    assert film.grad.abs().sum() > 0


def test_misuse_is_explained():
    model, frame = MotionModel(), torch.zeros(1, 1, 8, 8)
    state = model.step(frame, model.step(frame))
    for call, message in [
        (lambda: model.step(torch.zeros(1, 1, 9, 8), state), "size"),
        (lambda: model.step(frame[0]), "floats"),
        (lambda: model.step(frame + torch.nan), "NaN"),
        (lambda: model(frame[None]), "two frames"),
        (
            lambda: two_velocities(next(VideoFlow().watch([frame] * 2)).motion.mt),
            "grid",
        ),
        (lambda: flow_patterns(model.step(frame)), "second frame"),
    ]:
        with pytest.raises(UserError, match=message):
            call()


@pytest.mark.cuda
@pytest.mark.parametrize("preset", list(PRESETS))
def test_the_gpu_agrees_with_the_cpu(preset):
    film, model = pan([2.0, -1.0], 4)[None], MotionModel(preset)
    expected = model(film)
    found = model.cuda()(film.cuda())
    assert found.is_cuda
    assert (found.cpu() - expected).abs().mean() < 0.02
