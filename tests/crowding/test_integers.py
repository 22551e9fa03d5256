import copy
import platform

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from bipole import UserError
from bipole.measure.decoders import ShiftInvariantDecoder
from bipole.subjects.networks.integers import in_integers
from bipole.subjects.networks.tuning import tune

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 is for x86")


@given(st.booleans(), st.booleans(), st.integers(-6, 6), st.integers(1, 2), st.integers(0, 99))
@torch.no_grad()
def test_integer_layers_agree_with_floats_at_any_range(linear, signed, power, stride, seed):
    torch.manual_seed(seed)
    layer = nn.Linear(64, 40, bias=False) if linear else nn.Conv2d(64, 40, 3, stride, 1, bias=False)
    x = 10.0**power * torch.randn((2, 5, 64) if linear else (2, 64, 5, 7))
    x = x if signed else x.relu()
    rounded = in_integers(nn.Sequential(copy.deepcopy(layer)), (nn.Conv2d, nn.Linear))
    assert 0 < (rounded(x) - layer(x)).norm() < 0.03 * layer(x).norm()


@torch.no_grad()
def test_the_largest_products_do_not_overflow_and_a_blank_input_gives_the_bias():
    layer = nn.Conv2d(64, 32, 1)
    layer.weight.fill_(1.0)
    rounded = in_integers(nn.Sequential(copy.deepcopy(layer)), (nn.Conv2d,))
    for x in (torch.ones(1, 64, 2, 2), torch.zeros(1, 64, 2, 2)):
        torch.testing.assert_close(rounded(x), layer(x))


@torch.no_grad()
def test_activity_that_is_not_finite_gets_a_plain_error():
    rounded = in_integers(nn.Sequential(nn.Linear(64, 32)), (nn.Linear,))
    with pytest.raises(UserError, match="NaN or infinity"):
        rounded(torch.full((2, 64), torch.nan))


@pytest.mark.parametrize(("offset", "precision"), [(0.0, "int8"), (300.0, "float32")])
def test_integers_are_kept_only_if_the_layers_survive_them(offset, precision):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 64, 3), nn.ReLU(), nn.Conv2d(64, 32, 3)).eval()
    network[0].bias.data[0] += offset  # One channel takes up the whole range.
    tuned = tune(network, torch.rand(4, 3, 12, 12), ["2"], "int8", whole=False)
    assert tuned.precision == precision


@given(st.integers(0, 99))
def test_a_decoder_in_integers_gives_nearly_the_drive_and_gradient_of_floats(seed):
    random = torch.Generator().manual_seed(seed)
    spreads = torch.logspace(-0.5, 0.5, 64)
    features = torch.randn(4, 40, 64, generator=random) * spreads + 100 * spreads.flip(0)
    exact, rounded = (ShiftInvariantDecoder(40, 64, 16, [1, 2]) for _ in range(2))
    rounded.in_integers = True
    drives = [decoder.drive(features) for decoder in (exact, rounded)]
    assert 0 < (drives[1] - drives[0]).norm() < 0.02 * drives[0].norm()
    for drive in drives:
        drive.sum().backward()
    assert torch.cosine_similarity(exact.weight.grad.ravel(), rounded.weight.grad.ravel(), 0) > 0.95


@torch.no_grad()
def test_a_decoder_in_integers_is_tested_with_the_weights_that_it_has_learnt():
    features = torch.randn(4, 40, 64, generator=torch.Generator().manual_seed(0))
    decoder = ShiftInvariantDecoder(40, 64, 16, [1, 2])
    decoder.in_integers = True
    before = decoder.drive(features)
    decoder.weight *= 2
    torch.testing.assert_close(decoder.eval().drive(features), 2 * before)
