import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.coverage import covers, false_alarm
from bipole.measure.decoders import PaperDecoder, ShiftInvariantDecoder
from bipole.measure.intervals import accuracy, mean_difference
from bipole.measure.psychometric import fit_cumulative_gaussian, fit_threshold
from bipole.measure.verdicts import Judge

LEVELS = np.tile([0.25, 0.5, 1, 1.5, 2, 3, 4], 64)


def hits(p, seed=0, shape=(5, 1000)):
    return np.random.default_rng(seed).random(shape) < p


@given(st.integers(0, 50))
def test_with_one_repeat_the_interval_is_wilsons(correct):
    found = accuracy((np.arange(50) < correct)[None])
    expected = stats.binomtest(correct, 50).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected, abs=0.006)
    assert found.low <= expected.low + 1e-9 <= expected.high <= found.high + 1e-9


def test_with_one_repeat_a_difference_has_little_more_than_the_paired_t_interval():
    a, b = 1.0 * hits(0.7, 1, (1, 800)), 1.0 * hits(0.5, 2, (1, 800))
    found, expected = mean_difference(a - b), stats.ttest_rel(a[0], b[0]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=0.002)
    assert found.low < expected.low < expected.high < found.high


@pytest.mark.parametrize("kind", ["accuracy 0.75", "difference 0.7 0.7", "pooled 0.7 0.5"])
@pytest.mark.parametrize(("repeats", "spread"), [(3, 0.0), (3, 0.1), (5, 0.1), (3, 0.25)])
def test_intervals_cover_the_truth(kind, repeats, spread):
    random, runs = np.random.default_rng(0), 200 if "pooled" in kind else 1000
    assert np.mean([covers(kind, random, repeats, 128, spread, 0.5) for _ in range(runs)]) >= 0.94


def test_no_effect_is_seldom_called_uncrowding():
    random = np.random.default_rng(0)
    assert (
        np.mean([false_alarm(random, 0.7, 3, 128, 0.25, 0.5, layers=4) for _ in range(200)]) < 0.05
    )


@pytest.mark.parametrize(
    ("lone", "one", "seven", "trials", "expected"),
    [
        (1.0, 0.6, 0.9, 1000, (True, "present", "present")),
        (1.0, 0.5, 0.9, 1000, (True, "present", "present")),
        (1.0, 0.7, 0.65, 1000, (True, "present", "absent")),
        (1.0, 0.7, 0.72, 40, (True, "present", "inconclusive")),
        (1.0, 0.5, 0.5, 1000, (True, "present", "untestable")),
        (1.0, 0.2, 0.5, 1000, (True, "present", "untestable")),
        (1.0, 1.0, 1.0, 1000, (True, "absent", "untestable")),
        (0.55, 0.5, 0.9, 1000, (False, "untestable", "untestable")),
    ],
)
def test_verdicts(lone, one, seven, trials, expected):
    shares = {"vernier": lone, "1": one, "7": seven}
    responses = {name: hits(p, seed, (5, trials)) for seed, (name, p) in enumerate(shares.items())}
    assert (
        tuple(vars(Judge().verdict(responses, [("vernier", "1")], [("7", "1")])).values())
        == expected
    )


@pytest.mark.parametrize(
    ("better", "worse", "outcome"),
    [
        (0.8, 0.6, "reproduced"),
        (0.6, 0.8, "reversed"),
        (0.7, 0.7, "tied"),
        (0.5, 0.2, "untestable"),
    ],
)
def test_pairs(better, worse, outcome):
    assert Judge().pair(hits(1), hits(better, 1), hits(worse, 2)) == outcome


def test_a_gain_that_comes_from_response_bias_is_not_uncrowding():
    def observer(d_prime, bias):
        return hits(stats.norm.cdf(d_prime / 2 + bias * np.resize([-1, 1], 1000)))

    calls = [
        Judge().verdict(
            {"vernier": hits(1), "1": observer(1.2, 1.4), "7": seven},
            [("vernier", "1")],
            [("7", "1")],
        )
        for seven in (observer(1.2, 0), observer(3, 0))
    ]
    assert [call.uncrowding for call in calls] == ["inconclusive", "present"]


def test_the_headline_layer_is_crowded_yet_off_the_floor():
    shares = {"easy": (1, 0.99), "good": (1, 0.6), "floor": (1, 0.5), "blind": (0.7, 0.7)}
    assert Judge().headline({k: (hits(a), hits(b, 1)) for k, (a, b) in shares.items()}) == "good"


@pytest.mark.parametrize("truth", [0.4, 1.0, 2.5])
def test_a_known_threshold_is_recovered(truth):
    curve = stats.norm.cdf(LEVELS / truth * stats.norm.ppf(0.75))
    fits = [fit_threshold(LEVELS, hits(curve, seed, (5, len(LEVELS)))) for seed in range(8)]
    assert np.mean([fit.value for fit in fits]) == pytest.approx(truth, rel=0.06)
    assert sum(fit.low <= truth <= fit.high for fit in fits) >= 7


@pytest.mark.parametrize(
    "curve", [0.5 + LEVELS / 22, 1 - LEVELS / 8, 0.5, np.where(LEVELS < 4, 0.99, 0.4)]
)
def test_accuracy_that_stays_low_or_falls_is_not_reached(curve):
    assert not fit_threshold(LEVELS, hits(curve, shape=(5, len(LEVELS)))).reached


@given(st.floats(-3, 3), st.floats(0.5, 4))
def test_a_cumulative_gaussian_is_recovered(mean, sd):
    levels = np.linspace(-8, 8, 17)
    found = fit_cumulative_gaussian(levels, stats.norm.cdf(levels, mean, sd))
    assert found == pytest.approx((mean, sd), abs=0.01)


@given(st.integers(0, 99), st.integers(1, 9))
def test_the_decoders_shortcut_has_the_plain_formulas_value_and_gradient(seed, positions):
    features = torch.randn(4, positions, 6, generator=torch.Generator().manual_seed(seed)) + 1
    decoder = ShiftInvariantDecoder(positions, 6, 3, [1, 2])
    found = decoder.drive(features)
    standard = (features - decoder.mean) * decoder.scale
    plain = torch.einsum("bpc,rhc->bprh", standard, decoder.weight).amax(1)
    assert torch.allclose(found, plain, atol=1e-4)
    ours, autograds = (
        torch.autograd.grad(x.square().sum(), decoder.weight)[0] for x in (found, plain)
    )
    assert torch.allclose(ours, autograds, atol=1e-3)
    assert torch.allclose(decoder(features.roll(1, 1)), decoder(features), atol=1e-5)


@pytest.mark.parametrize("kind", [ShiftInvariantDecoder, PaperDecoder])
def test_a_repeat_does_not_depend_on_its_company(kind):
    features = torch.randn(4, 5, 6)
    together, alone = kind(5, 6, 3, [1, 2])(features), kind(5, 6, 3, [2])(features)
    assert torch.allclose(together[:, 1:], alone, atol=1e-5)
    assert not torch.allclose(together[:, :1], alone)
