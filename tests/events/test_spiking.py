import math

import nir
import pytest
import torch

from benchmarks.plain_circuit import on_engine
from bipole.circuit import Area, Circuit, Projection, Spiking
from bipole.errors import UserError
from bipole.models.events.chip import ChipCircuit
from bipole.papers.events import ambiguity, neuromorphic, spiking_aperture, windmill
from bipole.paradigms.paradigm import Settings

IMAGE = 4 * torch.rand(1, 1, 16, 16, generator=torch.manual_seed(0))


@pytest.mark.parametrize("module", [windmill, ambiguity, neuromorphic])
def test_every_effect_holds_on_a_fresh_seed(module):
    effects = module.EXPERIMENT.run(Settings(seed=101)).effects
    assert len(effects) >= 2
    assert [effect for effect in effects if effect.status != "present"] == []


def test_a_neuron_fires_whole_spikes_at_the_closed_form_rate():
    circuit = Circuit({"V1": Area()}, [Projection("input", "V1")]).spiking(Spiking(peak_rate=400))
    drive, state, counts = torch.tensor([0.0, 1.0, 3.0]).view(1, 3, 1, 1), None, 0
    for _ in range(1000):
        state = circuit.step(drive, state, dt=1.0)
        assert set(state.somas["V1"].spikes.flatten().tolist()) <= {0, 1}
        counts += state.somas["V1"].spikes.flatten()
    assert counts.tolist() == pytest.approx([0, 200, 300], abs=2)


def test_a_recurrent_circuit_follows_its_rate_form():
    rate = on_engine()
    _, spikes = rate.spiking().run([IMAGE], dt=1.0, hold=400, record=["V1", "V2"])
    for area in ("V1", "V2"):
        pair = [spikes[area][:, 150:].mean(1).flatten(), rate.settle(IMAGE)[area].flatten()]
        assert torch.stack(pair).corrcoef()[0, 1] > 0.95
    assert rate.neurons is None


def test_a_spiking_circuit_is_a_layer_with_gradients():
    circuit, image = on_engine().spiking(), IMAGE.clone().requires_grad_()
    circuit(image).sum().backward()
    assert image.grad.abs().sum() > 0
    with pytest.raises(UserError, match="never settle"):
        circuit.settle(IMAGE)


def test_the_exported_file_holds_only_what_chips_offer(tmp_path):
    ChipCircuit().export(tmp_path / "motion.nir", (12, 10))
    nodes = nir.read(tmp_path / "motion.nir").nodes.values()
    assert {type(node) for node in nodes} == {nir.Input, nir.Output, nir.Conv2d, nir.LIF}
    weights = torch.cat([torch.tensor(n.weight).flatten() for n in nodes if hasattr(n, "weight")])
    assert set(weights.tolist()) <= set(range(-8, 8))
    assert (
        sum(node.tau.size for node in nodes if hasattr(node, "tau"))
        == ChipCircuit().size((12, 10))[0]
    )


@pytest.mark.cuda
def test_spiking_circuits_on_cuda_match_the_cpu():
    frames, _ = neuromorphic.bars(2, seed=0)
    assert torch.equal(ChipCircuit().cuda()(frames.cuda())["MT"].cpu(), ChipCircuit()(frames)["MT"])
    expected = on_engine().spiking().step(IMAGE, dt=math.inf)["V1"]
    found = on_engine().cuda().spiking().step(IMAGE.cuda(), dt=math.inf)["V1"]
    torch.testing.assert_close(found.cpu(), expected, atol=0.011, rtol=0)


def test_the_spiking_motion_circuit_follows_its_rate_form():
    assert min(spiking_aperture.likeness(Settings(seed=101))) > 0.9
