import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import bipole
from bipole.circuit import Column, excite, respond
from bipole.circuit.population import disc
from bipole.measure.flow import direction, endpoint_error, turn
from bipole.models.flow import PRESETS, VideoFlow
from bipole.models.flow.kernels import bands, fill, mt, planes, search, solver, v1
from bipole.models.flow.kernels.layout import LEFT, RIGHT, without_margins
from bipole.stimuli import scenes

PICTURES = [scenes.dead_leaves(160, 200, seed) for seed in range(2)]


def with_margins(values):
    padded = np.pad(values, ((0, 0), (0, 0), (LEFT, RIGHT)), "edge")
    return np.ascontiguousarray(padded, np.float32)


def pan(velocity, frames=2, size=(56, 72), picture=0):
    return scenes.pan(PICTURES[picture], size, torch.tensor(velocity).expand(frames - 1, 2))


@pytest.mark.parametrize("preset", list(PRESETS))
def test_presets_agree_on_the_conventions(preset):
    *_, motion = VideoFlow(preset).motions(pan([2.0, -1.0], 5, (90, 130))[None])
    for velocity in (motion.flow.mean((2, 3)), motion.mt.mean()):
        torch.testing.assert_close(velocity[0], torch.tensor([2.0, -1.0]), atol=0.4, rtol=0)
    assert 0 <= motion.confidence.min() <= motion.confidence.max() <= 1


@pytest.mark.parametrize("preset", list(PRESETS))
def test_a_batch_equals_its_items(preset):
    films = torch.stack([pan([1.0, 2.0], 4), pan([-2.0, 0.0], 4, picture=1)])
    model = VideoFlow(preset)
    torch.testing.assert_close(model(films)[1:], model(films[1:]), atol=1e-3, rtol=0)


@pytest.mark.parametrize("preset", list(PRESETS))
def test_a_state_can_be_used_twice(preset):
    model, film = VideoFlow(preset), pan([1.0, 2.0], 4, (90, 100))[:, None]
    *_, state = model.watch(film[:3])
    assert model.step(film[3], state).motion.flow.equal(model.step(film[3], state).motion.flow)


@pytest.mark.cuda
@pytest.mark.parametrize("preset", list(PRESETS))
def test_the_gpu_agrees_with_the_cpu(preset):
    film, model = pan([2.0, -1.0], 4)[None], VideoFlow(preset)
    expected = model(film)
    found = model.cuda()(film.cuda())
    assert found.is_cuda
    assert (found.cpu() - expected).abs().mean() < 0.02


@settings(max_examples=10)
@given(st.floats(-12, 12, width=32), st.floats(-12, 12, width=32))
def test_a_translation_is_recovered(u, v):
    flow = VideoFlow()(pan([u, v])[None])[0, 0]
    torch.testing.assert_close(
        flow.flatten(1).median(1).values, torch.tensor([u, v]), atol=0.08, rtol=0
    )


def test_each_pathway_earns_its_place_on_a_layered_scene():
    film, truth = scenes.layered_scene((200, 260), seed=3, speed=8)
    intact = bipole.flow(film, truth=truth)
    for lesion, factor in (("feedback", 1.2), ("MT:V1", 1.0), ("MT:MT", 1.2)):
        cut = bipole.flow(film, truth=truth, lesions=lesion)
        assert cut.endpoint_error > factor * intact.endpoint_error
    wrong = (intact.flow - truth).norm(dim=1, keepdim=True) > 1
    assert intact.confidence[wrong].mean() < 0.5 * intact.confidence[~wrong].mean()


def test_the_wide_search_finds_a_shift_further_than_its_field():
    first = np.random.default_rng(0).random((5, 30, 40), np.float32)
    pair = map(with_margins, (first, np.roll(first, (-7, 9), (1, 2))))
    found = without_margins(search.winners(*pair, np.array(disc(12)), 0.25))
    assert (found[:, 7:, :-9] == np.float32([9, -7])[:, None, None]).all()


@pytest.mark.parametrize("turned", [False, True])
def test_an_unmatched_patch_takes_the_flow_of_its_own_colour(turned):
    features, confidence = np.zeros((5, 40, 150)), np.ones((1, 40, 150))
    features[2, :, 130:], confidence[0, 10:30, 110:140] = 0.6, 0
    truth = np.stack([10 * features[2], 1 + features[3]])
    arrays = truth, np.where(confidence > 0, truth, 50), confidence, features
    truth, *given = (with_margins(a.mT if turned else a) for a in arrays)
    np.testing.assert_allclose(fill.fill(*given, 0.1, 30.0, (30.0,) * 3)[0], truth, atol=0.05)


def test_a_change_of_light_does_no_harm():
    film = pan([3.0, 1.0])
    film[1] = 0.6 * film[1] + 0.1
    truth = torch.tensor([3.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, *film.shape[-2:])
    assert endpoint_error(bipole.flow(film).flow, truth) < 0.1


def test_state_carries_over_but_not_across_a_scene_cut():
    earlier, scene = pan([-4.0, 2.0], 3, picture=1), pan([2.0, 0.0], 3)
    *_, state = VideoFlow().watch(earlier[:, None])
    assert np.median(state.tracks[0].memory.predicted[0]) == pytest.approx(-2, abs=0.1)
    assert bipole.flow(torch.cat([earlier, scene])).flow[3:].equal(bipole.flow(scene).flow)


def test_middlebury_is_solved_better_than_by_deepflow(data):
    deepflow = {"RubberWhale": 0.12, "Urban2": 0.37, "Grove3": 0.70, "Venus": 0.28}
    for name, bound in deepflow.items():
        folder = data / "middlebury" / name
        pair = [folder / "frame10.png", folder / "frame11.png"]
        assert bipole.flow(*pair, truth=folder / "flow10.flo").endpoint_error < bound


def test_adaptation_lessens_a_lasting_skew_and_leaves_plain_video_alone():
    steps = scenes.wandering(49, 2.0, seed=0)
    film = scenes.pan(PICTURES[0], (64, 64), steps)

    def bias(degrees, adapt):
        seen = scenes.skew(film, degrees)[..., 14:-14, 14:-14]
        flow = bipole.flow(seen, adapt=adapt, rate=4).flow.mean((2, 3))
        return turn(direction(flow, 1), direction(steps, 1))[-16:].abs().mean()

    assert bias(10, True) < 0.6 * bias(10, False)
    assert bias(0, True) < 2


@pytest.mark.parametrize("preset", list(PRESETS))
def test_the_flow_does_not_depend_on_the_number_of_threads(preset, monkeypatch):
    film = pan([3.0, -2.0], 3, (121, 150))[None]
    monkeypatch.setattr(bands, "_LEAST_CYCLES", 1)
    monkeypatch.setattr(bands, "_LEAST_ROWS", 3)
    flows = []
    for threads in (1, 2, 7):
        monkeypatch.setattr(bands, "thread_limit", lambda threads=threads: threads)
        flows.append(VideoFlow(preset)(film))
    assert flows[0].equal(flows[1])
    assert flows[0].equal(flows[2])


@settings(deadline=None)
@given(st.integers(1, 12), st.integers(1, 35))
def test_the_compiled_filters_equal_scipys(height, width):
    x = np.random.default_rng(0).random((2, height, width), np.float32)

    def same(found, expected):  # The margins too.
        np.testing.assert_allclose(found, with_margins(expected), 1e-5)

    def blurred(*weights):
        return ndimage.correlate(x, np.outer(weights, weights)[None], mode="nearest")

    same(planes.smooth(with_margins(x), 0.2), blurred(0.2, 0.6, 0.2))
    same(planes.halve(with_margins(x)), blurred(0, 0.085, 0.415, 0.415, 0.085)[:, ::2, ::2])
    doubled = ndimage.zoom(x, (1, 2, 2), order=1, mode="nearest", grid_mode=True)
    same(planes.resize(with_margins(x), (2 * height, 2 * width), 2.0), 2 * doubled)
    rows = ndimage.median_filter(x, (1, 5, 1), mode="nearest")
    same(planes.median(with_margins(x)), ndimage.median_filter(rows, (1, 1, 5), mode="nearest"))


def test_the_vector_loads_interpolate_as_scipy_does():
    random = np.random.default_rng(0)
    first, second = random.random((2, 5, 9, 11), np.float32)
    places = random.random((2, 9, 11)) * np.array([8, 10])[:, None, None]
    flow = with_margins((places - np.indices((9, 11)))[::-1])
    seen = np.stack([ndimage.map_coordinates(plane, places, order=1) for plane in second])
    expected = 1 / (1 + (abs(seen - first).sum(0) / 2) ** 2)
    packed = v1.pack([(with_margins(second), v1.SAME_LIGHT)])
    found = v1.detect(with_margins(first), packed, flow, flow, 2.0)
    np.testing.assert_allclose(without_margins(found)[0], expected, 1e-4)


@pytest.mark.parametrize("speed", [np.nan, np.inf, -np.inf, 1e30, -1e30])
def test_no_velocity_reads_outside_the_frame(speed):
    features, flow = with_margins(np.ones((5, 9, 11))), with_margins(np.full((2, 9, 11), speed))
    packed = v1.pack([(features, v1.SAME_LIGHT)])
    drive = v1.detect(features, packed, flow, flow, 1.0)
    assert v1.visibility(flow, drive, tuple(Column())).shape == drive.shape
    assert solver.constraints(features, packed, flow, 0.1).shape[1:] == drive.shape[1:]


def test_sparse_v1_is_the_engines_column():
    column = Column(alpha=2.0, feedback_gain=3.0)
    drive = with_margins(np.random.default_rng(0).random((1, 4, 9)))
    features, still, strength = drive.repeat(5, 0), 0 * drive.repeat(2, 0), drive / 2
    packed = v1.pack([(features, v1.SAME_LIGHT)])
    evidence = mt.Evidence(features, packed, drive, 1.0, drive, drive, strength, still)
    own = np.zeros((1, 3), int), np.ones(1, int), np.zeros((1, 2), int)
    wiring = mt.Wiring(*own, 1.0, (1.0,) * 3, tuple(column), tuple(column))
    _, (_, _, found, _) = mt.select(still, evidence, wiring, report=True)
    expected = respond(0.0, excite(drive, strength, column), 0.0, 0.0, np.inf, column)
    np.testing.assert_allclose(without_margins(found), without_margins(expected[0]), 1e-5)
