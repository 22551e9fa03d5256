import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import bipole
from benchmarks.texture import gabor_k_means, pixel_error, texmos2
from bipole.models.filling import Filling
from bipole.models.texture import TextureModel
from bipole.stimuli.mosaics import mosaic


def grains(regions, size=160):
    """Noise of equal mean and variance that differs in its grain."""
    random = np.random.default_rng(0)
    sigmas = [(0.6, 2.5), (2.5, 0.6), (0.7, 0.7)]
    tiles = [ndimage.gaussian_filter(random.normal(size=(size, size)), sigma) for sigma in sigmas]
    return mosaic([(0.5 + 0.15 * t / t.std()).clip(0, 1) for t in tiles], regions, 0, size)


def test_regions_follow_the_grain(tmp_path, cli):
    image, labels = grains(3)
    Image.fromarray((image * 255).astype(np.uint8)).save(tmp_path / "a.png")
    assert cli("texture", tmp_path / "a.png", "--regions", 3, "--out", tmp_path / "out").status == 0
    found = np.asarray(Image.open(tmp_path / "out" / "a_regions.png"))
    assert set(np.unique(found)) == {0, 1, 2}
    assert pixel_error(found, labels) < 0.05
    assert 0 < np.mean(Image.open(tmp_path / "out" / "a.png")) < 0.03 * 255


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_number_of_regions_is_found(count, tmp_path, cli):
    image, _ = grains(count)
    Image.fromarray((image * 255).astype(np.uint8)).save(tmp_path / "a.png")
    assert cli("texture", tmp_path / "a.png", "--out", tmp_path / "out").status == 0
    sizes = np.bincount(np.ravel(Image.open(tmp_path / "out" / "a_regions.png")))
    assert len(sizes) == count
    assert list(sizes) == sorted(sizes, reverse=True)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 20))
def test_filling_in_keeps_sums_and_makes_no_new_extremes(height, width, steps):
    draws = torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(steps))
    sheet = draws[:, 1:]
    filled = Filling(draws[:, :1])(sheet, steps)
    torch.testing.assert_close(filled.sum((2, 3)), sheet.sum((2, 3)))
    assert sheet.min() - 1e-6 <= filled.min() <= filled.max() <= sheet.max() + 1e-6


def test_filling_in_spreads_as_diffusion_does_and_stops_at_a_border():
    spot, permeability = torch.zeros(1, 1, 21, 21), torch.ones(1, 1, 21, 21)
    spot[..., 10, 10] = 1
    variance = (Filling(permeability)(spot, 10) * (torch.arange(21) - 10) ** 2).sum()
    assert float(variance) == pytest.approx(4.0, rel=1e-4)
    permeability[..., 12] = 0
    assert not Filling(permeability)(spot, 10)[..., 12:].any()


def test_colour_alone_makes_regions():
    _, labels = grains(2, size=96)
    image = np.where(labels[..., None] == 1, (0.8, 0.2, 0.36), 0.4)
    assert pixel_error(bipole.texture(image, 2).regions, labels) < 0.03


def test_borders_lie_between_textures_and_turn_with_the_image():
    image, labels = grains(2)
    found, regions = bipole.texture(image)
    distance = ndimage.distance_transform_edt(labels) + ndimage.distance_transform_edt(1 - labels)
    assert pixel_error(regions, labels) < 0.05
    assert (found > 0.4).sum() > 80
    assert distance[found > 0.4].mean() < 5
    assert (abs(bipole.texture(image.T).boundaries.T - found) > 0.01).sum() < 10


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (40, 41)])
def test_blank_and_tiny_images_have_no_borders(shape):
    boundaries, regions = bipole.texture(np.full(shape, 0.3))
    assert boundaries.max() < 0.5 / 255
    assert not regions.any()
    assert bipole.texture(np.full(shape, 0.3), 3).regions.shape == shape


@pytest.mark.parametrize("count", [0, 65])
def test_the_number_of_regions_is_checked(count):
    with pytest.raises(bipole.UserError, match="from 1 to 64"):
        bipole.texture(np.zeros((8, 8)), count)


def test_texmos2_has_under_half_the_error_of_gabor_energy(data):
    ((image, labels),) = texmos2()
    peer = pixel_error(gabor_k_means(image, 8, 8.0), labels)
    assert pixel_error(bipole.texture(image, 8).regions, labels) < peer / 2


@pytest.mark.cuda
def test_texture_on_cuda_matches_the_cpu():
    image, labels = grains(3)
    model, batch = TextureModel(), torch.tensor(image).float()[None, None]
    expected = model(batch)
    torch.testing.assert_close(model.cuda()(batch.cuda()).cpu(), expected, atol=2e-3, rtol=0)
    assert pixel_error(bipole.texture(image, 3, device="cuda").regions, labels) < 0.05
