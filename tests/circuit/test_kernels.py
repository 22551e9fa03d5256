import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bipole.circuit import (
    Bipole,
    FeatureKernel,
    FilterBank,
    bipole_lobes,
    circular_gaussian,
    convolve,
    gabor,
)
from bipole.errors import UserError

MODES = {"mirror": "mirror", "nearest": "nearest", "wrap": "wrap", "zero": "constant"}
sizes = st.integers(1, 30)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(sizes, sizes, st.sampled_from([1, 5, 17]), st.sampled_from(list(MODES)))
def test_direct_and_fft_forms_match_scipy(height, width, taps, border):
    random = np.random.default_rng(0)
    sheet, kernel = random.random((2, height, width)), random.random((3, 2, taps, taps))
    each = np.array(
        [[ndimage.correlate(sheet[i], k[i], mode=MODES[border]) for i in (0, 1)] for k in kernel]
    )
    x, weights = torch.tensor(sheet)[None], torch.tensor(kernel)
    np.testing.assert_allclose(convolve(x, weights, border)[0], each.sum(1), atol=1e-9)
    np.testing.assert_allclose(convolve(x, weights[0], border)[0], each[0], atol=1e-9)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("sigma", "tolerance"), [(1.0, 1e-6), (4.0, 1e-6), (5.0, 0.05), (13.0, 0.05)]
)
def test_gaussians_match_scipy(channels, sigma, tolerance):
    sheet = torch.zeros(1, channels, 61, 90)
    sheet[..., 30, 41] = sheet[..., 0, 3] = 1
    expected = ndimage.gaussian_filter(sheet, sigma, mode="mirror", truncate=3, axes=(2, 3))
    np.testing.assert_allclose(convolve(sheet, sigma), expected, atol=tolerance * expected.max())


def test_a_kernel_that_does_not_fit_is_refused():
    with pytest.raises(UserError, match="odd height and width"):
        convolve(torch.ones(1, 2, 5, 5), torch.ones(2, 4, 3))


def test_orientations_run_counter_clockwise():
    rising = torch.eye(31).flip(0)[None, None]
    assert convolve(rising, gabor(8, 6, 2)[:, None])[0, :, 15, 15].argmax() == 2


@pytest.mark.parametrize("tuning", [None, 15.0])
def test_a_bipole_needs_both_lobes(tuning):
    sheet = torch.zeros(2, 8, 41, 41)
    sheet[:, 0, 20, 8:18] = sheet[1, 0, 20, 23:33] = 1
    one, both = Bipole(bipole_lobes(8, 6, tuning=tuning))(sheet)[:, 0, 20, 20]
    assert both > 0.1
    assert one < 1e-3 * both


def test_feature_blur_wraps_around():
    sheet = torch.eye(8)[0].view(1, 8, 1, 1)
    blurred = FeatureKernel(circular_gaussian(8, 1))(sheet).flatten()
    assert blurred[1] == pytest.approx(blurred[7]) == pytest.approx(blurred[0] * np.exp(-0.5))


@given(st.integers(0, 7), st.floats(0, 6.3), st.floats(0.1, 1), st.sampled_from([None, 4.0]))
def test_complex_cells_give_a_gratings_amplitude_at_any_phase(channel, phase, amplitude, length):
    down, right = np.mgrid[:31, :31]
    across = -down * np.cos(channel * np.pi / 8) - right * np.sin(channel * np.pi / 8)
    grating = torch.tensor(0.5 + amplitude * np.sin(2 * np.pi * across / 6 + phase)).float()
    planes = torch.stack([torch.ones(31, 31), grating])[None]
    blank, seen = FilterBank(6, 3, length=length)(planes)[0, :, 15, 15].view(2, 8)
    assert blank.max() < 1e-5
    assert seen.argmax() == channel
    assert seen[channel] == pytest.approx(amplitude, rel=1e-3)
