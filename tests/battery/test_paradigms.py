"""Each paradigm on models that must fail it, and on a small model that is built to pass it."""

import pytest
import toy_observers as toys

import bipole
from bipole.paradigms import path


@pytest.fixture(autouse=True)
def few_paths(monkeypatch):
    monkeypatch.setattr(path, "TRIALS", 5)
    monkeypatch.setattr(path, "ELEMENT_ANGLES", (0, 30))


def statuses(model, kind, paradigms="", seed=1):
    result = bipole.battery(model, kind=kind, paradigms=paradigms, seed=seed, device="cpu")
    assert not result.failed
    return result.effects.groupby("paradigm")["status"].agg(set).to_dict()


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (toys.constant_flow, "flow"),
        (toys.random_flow, "flow"),
        (toys.over_film(toys.random_flow), "film"),
        (toys.random_contours, "contours"),
        (toys.ink_density, "contours"),
    ],
)
def test_a_null_model_shows_no_effect(model, kind):
    found = statuses(model, kind)
    assert len(found) >= 3
    assert not any("present" in own for own in found.values())


@pytest.mark.parametrize(
    ("model", "kind"),
    [(toys.zero_flow, "flow"), (toys.unknown_flow, "flow"), (lambda x: 0 * x[:, 0], "contours")],
)
def test_a_flat_or_unknown_response_is_untestable(model, kind):
    assert set.union(*statuses(model, kind).values()) == {"untestable"}


def test_normal_flow_passes_nothing_that_needs_more_or_a_memory():
    found = statuses(toys.over_film(toys.normal_flow), "film")
    assert all("absent" in found[name] for name in ("aperture", "barberpole", "plaid"))
    assert found["hysteresis"] == found["aftereffect"] == {"absent"}


@pytest.mark.parametrize(
    ("paradigm", "model", "kind"),
    [
        ("aperture", toys.integrator, "film"),
        ("plaid", toys.integrator, "film"),
        ("barberpole", toys.slot_follower, "flow"),
        ("chopsticks", toys.end_follower, "flow"),
        ("hysteresis", toys.sluggish, "film"),
        ("aftereffect", toys.tiring, "film"),
        ("curveball", toys.double_drift, "flow"),
        ("speed-contrast", toys.slow_prior, "flow"),
        ("path", toys.association_field, "contours"),
        ("illusory-contour", toys.completer, "contours"),
        ("texture", toys.orientation_contrast, "contours"),
    ],
)
def test_a_model_built_to_have_the_effects_shows_them(paradigm, model, kind):
    assert statuses(model, kind, paradigm) == {paradigm: {"present"}}


def test_a_decoder_finds_paths_only_in_features_that_carry_them():
    def features(images):
        return {"joined": toys.association_field(images, 4.0), "ink": toys.ink_density(images)}

    assert statuses(features, "features", "path") == {"path": {"present"}}
    assert "present" not in statuses(toys.ink_density, "features", "path")["path"]
