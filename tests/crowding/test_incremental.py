import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from bipole.subjects.networks.incremental import Variations, is_sparse
from bipole.subjects.networks.network import Network


def variations(seed, patch=3):
    generator = torch.Generator().manual_seed(seed)
    images = torch.randn(1, 3, 21, 26, generator=generator).repeat(5, 1, 1, 1)
    for image in images[1:]:
        y, x = torch.randint(19, (2,), generator=generator)
        image[:, y : y + patch, x : x + patch].normal_(generator=generator)
    return images


def plain(batch):
    return batch.ordinary() if isinstance(batch, Variations) else batch


pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))


@given(st.integers(0, 999), st.integers(0, 4), pairs, pairs, pairs, st.integers(0, 2))
@torch.no_grad()
def test_any_window_gives_the_ordinary_result(seed, patch, size, stride, dilation, padding):
    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Conv2d(3, 6, size, stride, padding, dilation),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, stride[0], 1),
        nn.Conv2d(6, 4, 3, padding=1, bias=False),
    )
    images = variations(seed, patch)
    found = network(Variations.of(images))
    assert is_sparse(found)
    torch.testing.assert_close(plain(found), network(images))


def residual(x, convolve):
    y = convolve(x)
    y += x
    return y.relu_() * x


def written_through_a_view(x, convolve):
    y = convolve(x)
    y[:, :1] *= 2
    return convolve(y)


def added_to_an_ordinary_tensor(x, convolve):
    total = torch.ones(x.shape)
    total += convolve(x)
    return total


def read_out(x, _):
    features = x.features() if is_sparse(x) else x.flatten(2).mT
    return functional.linear(features, torch.eye(3)[:2] - 0.3, torch.ones(2)).amax(1)


@pytest.mark.parametrize(
    "network",
    [
        residual,
        written_through_a_view,
        added_to_an_ordinary_tensor,
        read_out,
        lambda x, convolve: convolve(x) * x.mean((2, 3), keepdim=True).sigmoid(),
        lambda x, convolve: torch.where(x > 0, x, convolve(x)),
        lambda x, convolve: torch.cat([x, convolve(x)], 1).flatten(1),
        lambda x, _: functional.conv2d(x, torch.ones(3, 1, 3, 3), groups=3),
        lambda x, _: functional.conv_transpose2d(x, torch.ones(3, 2, 3, 3)),
        lambda x, _: functional.max_pool2d(x, 2, ceil_mode=True),
        lambda x, _: functional.max_pool2d(x, 2),
        lambda x, _: functional.max_pool2d(input=x, kernel_size=2),
        lambda x, _: functional.conv2d(x, torch.ones(2, 3, 3, 3), padding="same"),
        lambda x, _: functional.conv2d(x, torch.ones(2, 3, 3, 3), padding="valid"),
        lambda x, _: functional.max_pool2d(x, [2], [2]),
        lambda x, convolve: convolve(x).view(len(x), -1),
        lambda x, _: x.double().exp(),
    ],
)
@torch.no_grad()
def test_whatever_a_network_does_gives_the_ordinary_result(network):
    torch.manual_seed(0)
    images, convolve = variations(1), nn.Conv2d(3, 3, 3, padding=1)
    found = network(Variations.of(images), convolve)
    torch.testing.assert_close(plain(found), network(images, convolve))


@torch.no_grad()
def test_only_the_places_that_a_change_reaches_are_computed():
    images = torch.zeros(2, 1, 20, 20)
    images[1, 0, 10, 10] = 1
    found = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Conv2d(2, 2, 3))(Variations.of(images))
    assert len(found.places) == 5 * 5


class Between(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def through_data(x):
    x.data = x.data.clamp(min=0)
    return x


@pytest.mark.parametrize(
    ("middle", "gains"),
    [
        (nn.Identity(), True),
        (nn.GroupNorm(2, 4), False),
        (Between(through_data), False),
        (Between(lambda x: torch.from_numpy(x.numpy())), False),
    ],
)
def test_it_is_used_only_where_it_is_right_and_pays(middle, gains):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 4, 3), nn.Tanh(), middle, nn.Conv2d(4, 4, 3), nn.ReLU()]
    network = Network(nn.Sequential(*layers), (21, 26), ["1", "4"])
    assert network.gains_from_similar(variations(0)[:1]) == gains
