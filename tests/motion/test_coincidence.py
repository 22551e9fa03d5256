import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import avg_pool2d

from bipole.models.coincidence import coincidence, shift_channels

GRID = [(dx, dy) for dy in range(-2, 3) for dx in range(-2, 3)]


def box(maps):
    return avg_pool2d(maps, 5, 1, 2)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.sampled_from(GRID))
def test_the_true_displacement_scores_one_and_nothing_scores_more(move):
    first = torch.randn(2, 3, 20, 24, generator=torch.Generator().manual_seed(0))
    scores = coincidence(first, first.roll(move[::-1], (2, 3)), GRID, box, floor=1e-6)
    assert scores.abs().max() <= 1 + 1e-5
    assert (scores[:, GRID.index(move), 4:-4, 4:-4] > 0.999).all()


def test_blank_maps_do_not_coincide():
    blank = torch.zeros(1, 2, 8, 8)
    assert not coincidence(blank, blank, GRID, box).any()


def test_each_channel_moves_by_its_own_displacement():
    population = torch.zeros(1, len(GRID), 9, 11)
    population[:, :, 4, 5] = 1
    places = shift_channels(population, GRID)[0].nonzero().tolist()
    assert places == [[k, 4 + dy, 5 + dx] for k, (dx, dy) in enumerate(GRID)]
