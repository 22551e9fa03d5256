import runpy
from pathlib import Path

import torch

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_own_circuit_fits_in_twenty_lines_and_shows_facilitation():
    assert len((EXAMPLES / "own_circuit.py").read_text().splitlines()) <= 20
    names = runpy.run_path(str(EXAMPLES / "own_circuit.py"))
    assert names["intact"][1] > 1.2 * names["intact"][0]
    assert names["lesioned"][1] < names["lesioned"][0]


def test_a_circuit_trains_as_a_layer_and_survives_saving():
    names = runpy.run_path(str(EXAMPLES / "train_layer.py"))
    assert names["accuracy"] > 0.95
    assert torch.equal(names["model"](names["images"]), names["loaded"](names["images"]))
    assert abs(names["loaded"][1].area("V1").column.beta_q - 4) > 0.1
