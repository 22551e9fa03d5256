import pytest

from bipole.measure.intervals import range_of
from bipole.papers.form import column, kapadia, texture
from bipole.paradigms.paradigm import Settings


@pytest.mark.parametrize("module", [column, kapadia])
def test_every_effect_holds_on_a_fresh_seed(module):
    effects = module.EXPERIMENT.run(Settings(seed=101)).effects
    assert len(effects) >= 4
    assert [effect for effect in effects if effect.status != "present"] == []


def test_the_mean_of_every_effect_in_v4_meets_its_criterion():
    effects = texture.ratio_effects(texture.ratios(Settings(seed=101), 3))
    assert len(effects) >= 4
    assert [e for e in effects if e.criterion.judge(range_of(e.estimate.value)) != "present"] == []
