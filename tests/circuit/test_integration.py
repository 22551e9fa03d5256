import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bipole.circuit import Area, Circuit, Column, Integration, Population, Projection
from bipole.circuit.integration import gaussian_mean
from bipole.circuit.population import bell, disc

VELOCITIES = torch.tensor(disc(4)).float()


@given(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5))
def test_a_velocity_between_the_channels_is_read_back(u, v):
    activity = bell((VELOCITIES - torch.tensor([u, v])).norm(dim=1), 0.6).view(1, -1, 1, 1)
    population = Population.on_grid(activity, VELOCITIES)
    assert population.mean()[0].tolist() == pytest.approx([u, v], abs=0.01)
    assert population.field(rest=1.0).flatten().tolist() == pytest.approx([u / 2, v / 2], abs=0.01)


def test_channels_that_vary_by_place_are_read_like_a_grid():
    activity = torch.rand(2, len(VELOCITIES), 3, 5, generator=torch.Generator().manual_seed(0))
    grid = Population.on_grid(activity, VELOCITIES)
    spelled_out = Population(activity, grid.velocities.expand(2, -1, -1, 3, 5))
    torch.testing.assert_close(grid.field(), spelled_out.field())


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 4))
def test_gathering_keeps_a_constant_and_commutes_with_a_flip(height, width, factor):
    x = torch.rand(1, 2, height, width, generator=torch.Generator().manual_seed(0))
    gathered = gaussian_mean(x, 1.3, factor)
    assert gathered.shape[2:] == (math.ceil(height / factor), math.ceil(width / factor))
    torch.testing.assert_close(gaussian_mean(x.flip(2, 3), 1.3, factor), gathered.flip(2, 3))
    torch.testing.assert_close(gaussian_mean(x + 1, 1.3, factor), gathered + 1)


def test_feedback_arrives_where_each_velocity_will_be():
    activity = torch.zeros(1, len(VELOCITIES), 9, 9)
    channel = disc(4).index((3, -2))
    activity[0, channel, 4, 4] = 1
    stage = Integration(Column(), field=1.0, tuning=0.01)
    moved = stage.feedback("MT", "V1", VELOCITIES, travel=0.5)(activity)[0, channel]
    assert moved[3, 5:7].tolist() == pytest.approx([0.5, 0.5])


def test_the_loop_carries_a_velocity_along_an_ambiguous_row():
    drive = (VELOCITIES[:, 0] == 1).float().view(1, -1, 1, 1).repeat(1, 1, 1, 12)
    drive[0, :, 0, 0] = (VELOCITIES - torch.tensor([1, 2])).norm(dim=1) == 0
    stage = Integration(Column(), field=1.0, gain=1e12, surround=10.0, tuning=0.3, instant=True)
    v1 = Area(Column(alpha=1e4, feedback_gain=1e3), pool=lambda r: 1e6 * r.sum(1, keepdim=True))
    projections = [
        Projection("input", "V1"),
        stage.forward("V1", "MT", VELOCITIES),
        stage.feedback("MT", "V1", VELOCITIES),
    ]
    circuit = Circuit({"V1": v1, "MT": stage.area()}, projections, passes=40)
    for own, expected in ((circuit, [1, 2]), (circuit.lesioned("feedback"), [1, 0])):
        far_end = Population.on_grid(own(drive), VELOCITIES).field()[0, :, 0, -1]
        assert far_end.tolist() == pytest.approx(expected, abs=0.2)
