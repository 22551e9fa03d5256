"""The spiking form of the column: a conductance-based integrate-and-fire neuron.

It has two compartments. The dendrite's potential follows eq. 3 with all its conductances, and its
current charges a soma that fires and resets at threshold. In a single compartment, shunting would
shift the firing rate and not divide it, so there would be no normalisation.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from bipole.circuit.column import relax
from bipole.errors import UserError


class Soma(NamedTuple):
    """The spiking state of an area."""

    potential: Tensor
    """From 0 after a spike to 1 at threshold."""
    spikes: Tensor
    """How many each column fired in the last step."""
    received: Tensor
    """Those spikes as synapses pass them on, on the scale of the rate model's output."""


@dataclass(frozen=True)
class Spiking:
    """Constants of the neurons, all chosen by us. Times are in milliseconds."""

    peak_rate: float = 500.0
    """Spikes per second of one neuron at an activity of 1."""
    neurons: int = 1
    """Neurons per column. They share a dendrite and fire in turn."""
    synapse: float = 10.0
    """Time constant of the current that a spike causes."""
    window: float = 200.0
    """How long a steady-state pass (``dt = inf``) counts spikes for."""
    seed: int = 0
    """Draws the potentials at rest."""

    def __post_init__(self) -> None:
        if not min(self.peak_rate, self.neurons, self.synapse, self.window) > 0:
            raise UserError(f"the constants of spiking neurons must be above 0: {self}")

    def fire(self, soma: Soma | None, current: Tensor, dt: float) -> Soma:
        """Integrate the dendrite's current over ``dt``. Gradients pass as if spikes were graded."""
        if soma is None:
            rest = torch.rand(current.shape[1:], generator=torch.Generator().manual_seed(self.seed))
            soma = Soma(rest.to(current), *[torch.zeros_like(current)] * 2)
        duration = self.window if dt == math.inf else dt
        at_peak = self.neurons * self.peak_rate * duration / 1000
        charge = at_peak * current
        reached = soma.potential + charge.detach()
        spikes = reached.floor() + (charge - charge.detach())
        received = relax(soma.received, spikes / at_peak, spikes.new_tensor(1 / self.synapse), dt)
        return Soma(reached.frac(), spikes, received)
