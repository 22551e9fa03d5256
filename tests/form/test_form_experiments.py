import pytest

from bipole.papers.experiment import Settings
from bipole.papers.form import column, kapadia, texture


@pytest.mark.parametrize("module", [column, kapadia, texture])
def test_every_effect_holds_on_a_fresh_seed(module):
    effects = module.EXPERIMENT.run(Settings(seed=101)).effects
    assert len(effects) >= 4
    assert [effect for effect in effects if not effect.holds] == []
