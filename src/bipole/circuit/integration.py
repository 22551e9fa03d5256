"""The MT stage: it pools V1's velocities over space, and sends back what it expects next.

Whatever V1 is made of, it hands over one channel for each velocity. The same stage, with wider
fields, makes MSTl out of MT.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor, nn

from bipole.circuit.area import Area, Sheet
from bipole.circuit.column import Column, Synapse, Value
from bipole.circuit.kernels import Kernel
from bipole.circuit.population import bell, velocity_blur
from bipole.circuit.wiring import Projection


def gaussian_mean(x: Tensor, sigma: Value, factor: int = 1, offset: float = 0.5) -> Tensor:
    """A Gaussian mean of `x` for each cell of a grid that is `factor` times coarser.

    `sigma` is in cells of `x` and may be a tensor that is being fitted. `offset` is where each
    value of `x` lies within its cell. Nothing is assumed beyond the border.
    """
    weigh = _gaussians if isinstance(sigma, Tensor) else _kept_gaussians
    down, across = (weigh(count, sigma, factor, offset, x.device).to(x) for count in x.shape[-2:])
    return down @ (x @ across.T)


def _gaussians(
    count: int, sigma: Value, factor: int, offset: float, device: torch.device
) -> Tensor:
    cells = -(-count // factor)
    centres = (torch.arange(cells, device=device) + 0.5) * count / cells
    return bell(centres[:, None] - torch.arange(count, device=device) - offset, sigma)


@lru_cache(maxsize=32)
def _kept_gaussians(*arguments: Value) -> Tensor:
    with torch.inference_mode(False):
        return _gaussians(*arguments)


class _Mix(nn.Module):
    """Mixes the channels at each place by a `(C_out, C)` matrix, which may carry gradients."""

    matrix: Tensor

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        self.register_buffer("matrix", matrix, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return (self.matrix @ x.flatten(2)).unflatten(2, x.shape[2:])


class InstantArea(Area):
    """An area that is much quicker than a step, so that each step is a steady-state pass."""

    def advance(
        self,
        sheet: Sheet | None,
        drive: Tensor,
        feedback: Tensor | None,
        dt: float,
        cut: Collection[str] = (),
    ) -> Sheet:
        return super().advance(sheet, drive, feedback, math.inf, cut)


@dataclass(frozen=True)
class Integration:
    """The constants of one stage. Lengths are in cells of the area that drives it."""

    column: Column
    field: float
    """The SD of a cell's receptive field."""
    shrink: int = 1
    """How many times coarser the stage's grid is."""
    power: float = 2.0
    """Expands the input, which favours places that signal one velocity over ambiguous ones."""
    gain: float = 1.0
    slowness: float = 0.0
    """The input's weight falls by this exponent for each unit of speed."""
    surround: float = 1.0
    """How strongly all the input to a place divides its cells."""
    lateral: float = 0.0
    """The SD of the links between cells of one velocity. At 0 there are none."""
    tuning: float = 0.75
    """The SD over velocity of the feedback, which keeps velocities between channels readable."""
    surround_field: float = 0.0
    """The SD over which the dividing input is pooled. Above 0, strong places subdue weak ones."""
    spread: float = 0.0
    """The SD over space of the feedback."""
    instant: bool = False
    """Whether the cells reach their steady state within each step."""

    def area(self) -> Area:
        """The sheet of columns."""
        return (InstantArea if self.instant else Area)(
            self.column,
            lateral=self._link if self.lateral else None,
            surround=self._divide,
            pool=total,
            sustained=True,  # The engine's bound overlooks that a place's cells share one pool.
        )

    def forward(
        self, source: str, target: str, velocities: Tensor, synapse: Synapse | None = None
    ) -> Projection:
        """The projection that drives the stage from channels with `(K, 2)` velocities."""
        return Projection(source, target, _Pooling(self, velocities), synapse=synapse)

    def feedback(
        self,
        source: str,
        target: str,
        velocities: Tensor,
        travel: float = 0.0,
        synapse: Synapse | None = None,
    ) -> Projection:
        """The stage's modulation of the area below, moved to where each velocity will be next.

        `travel` is how many of the stage's cells a unit of velocity covers in one step.
        """
        steps: list[nn.Module] = [_Mix(velocity_blur(velocities, self.tuning))]
        steps += [_Spread(self.spread / self.shrink)] if self.spread else []
        steps += [Kernel(_shifts(travel * velocities), "nearest")] if travel else []
        return Projection(source, target, nn.Sequential(*steps), modulates=True, synapse=synapse)

    def _link(self, output: Tensor) -> Tensor:
        return gaussian_mean(output, self.lateral / self.shrink)

    def _divide(self, drive: Tensor) -> Tensor:
        around = total(drive)
        if self.surround_field:
            around = gaussian_mean(around, self.surround_field / self.shrink)
        return self.surround * around


def total(x: Tensor) -> Tensor:
    """The sum over a place's channels."""
    return x.sum(1, keepdim=True)


class _Spread(nn.Module):
    def __init__(self, sigma: Value) -> None:
        super().__init__()
        self.sigma = sigma

    def forward(self, x: Tensor) -> Tensor:
        return gaussian_mean(x, self.sigma)


class _Pooling(nn.Module):
    weights: Tensor

    def __init__(self, stage: Integration, velocities: Tensor) -> None:
        super().__init__()
        self.stage = stage
        weights = stage.gain * torch.exp(-stage.slowness * velocities.norm(dim=1))
        self.register_buffer("weights", weights[:, None, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        expanded = (x + 1e-9) ** self.stage.power
        return self.weights * gaussian_mean(expanded, self.stage.field, self.stage.shrink)


def _shifts(moves: Tensor) -> Tensor:
    """`(K, n, n)` kernels that move each channel by its `(K, 2)` cells, between cells too."""
    reach = int(moves.abs().max().ceil())
    across, down = (1 - (torch.arange(-reach, reach + 1) + moves.T[..., None]).abs()).relu()
    return down[:, :, None] * across[:, None, :]
