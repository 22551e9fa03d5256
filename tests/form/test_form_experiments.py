import pytest

from bipole.papers.form import column, kapadia, texture
from bipole.paradigms.paradigm import Settings


@pytest.mark.parametrize("module", [column, kapadia, texture])
def test_every_effect_holds_on_a_fresh_seed(module):
    effects = module.EXPERIMENT.run(Settings(seed=101)).effects
    assert len(effects) >= 4
    assert [effect for effect in effects if effect.status != "present"] == []
