"""Read-outs of the target from a layer's (batch, positions, channels) features.

Each holds several repeats, which differ in their initial weights, and returns logits as
(batch, repeats, answers).
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from bipole.measure.rounding import IntegerFilters, rounding_pays

_LEAST_POSITIONS = 32
"""At fewer, rounding the weights after each step of training costs more than integers save."""


def _initial(
    seeds: Sequence[int], inputs: int, hidden: int, answers: int
) -> tuple[nn.Parameter, nn.Parameter]:
    """Hidden and output weights. Each repeat draws from its own seed, whatever its company."""
    first, second = (
        torch.empty(len(seeds), hidden, inputs),
        torch.empty(len(seeds), answers, hidden),
    )
    for seed, *weights in zip(seeds, first, second, strict=True):
        generator = torch.Generator().manual_seed(seed)
        for weight in weights:
            weight.uniform_(-1, 1, generator=generator).div_(weight.shape[1] ** 0.5)
    return nn.Parameter(first), nn.Parameter(second)


class Decoder(nn.Module):
    """One ELU hidden layer and an output for each answer. Subclasses drive the hidden units."""

    compact: ClassVar[bool]
    """Whether the size is independent of the number of positions, so that repeats fit together."""
    in_integers = False
    """Whether the decoder may multiply in 8-bit integers, as its network does."""

    @classmethod
    def inputs(cls, positions: int, channels: int) -> int:
        """The weights of one hidden unit."""
        return channels if cls.compact else positions * channels

    def __init__(
        self, positions: int, channels: int, hidden: int, seeds: Sequence[int], answers: int = 2
    ) -> None:
        super().__init__()
        self.weight, self.output = _initial(
            seeds, self.inputs(positions, channels), hidden, answers
        )
        self.bias = nn.Parameter(torch.zeros(len(seeds), hidden))
        self.output_bias = nn.Parameter(torch.zeros(len(seeds), answers))

    def drive(self, features: Tensor) -> Tensor:
        """The hidden units' input, (batch, repeats, hidden)."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        hidden = functional.elu(self.drive(features) + self.bias)
        return (hidden[:, :, None] * self.output).sum(-1) + self.output_bias


class ShiftInvariantDecoder(Decoder):
    """The same hidden units at every position, each reporting its strongest response.

    Channels are standardised by fixed statistics, taken from the first training batch.
    """

    compact = True
    mean: Tensor
    scale: Tensor

    def __init__(
        self, positions: int, channels: int, hidden: int, seeds: Sequence[int], answers: int = 2
    ) -> None:
        super().__init__(positions, channels, hidden, seeds, answers)
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.full((channels,), torch.nan))
        self._filters: IntegerFilters | None = None

    def drive(self, features: Tensor) -> Tensor:
        if self.training and self.scale[0].isnan():
            variance, self.mean = torch.var_mean(features.detach().float(), (0, 1), correction=0)
            # The floor keeps a channel that is nearly silent here from being amplified later.
            self.scale = (variance + 1e-2 * variance.mean() + 1e-12).rsqrt()
        weight = self.weight.flatten(0, 1)
        if features.requires_grad:  # The shortcut below sends no gradient to the network.
            peaks = ((features - self.mean) @ (weight * self.scale).T).amax(1)
        elif self.training:
            with torch.no_grad():
                responses = self._responses(features, weight)
            peaks = _Peak.apply(responses, weight, features, self.mean, self.scale)
        else:
            peaks = self._responses(features, weight).amax(1).float()
        return peaks.unflatten(1, self.bias.shape)

    def _responses(self, features: Tensor, weight: Tensor) -> Tensor:
        """Each unit's response to the standardised features, (batch, positions, units)."""
        if self.in_integers and features.shape[1] >= _LEAST_POSITIONS and rounding_pays(weight):
            filters = self._filters or IntegerFilters(weight)
            self._filters = None if self.training else filters
            return filters(torch.addcmul(-self.mean * self.scale, features, self.scale))
        rounded = (weight * self.scale).to(features.dtype)
        return functional.linear(features, rounded, -(rounded.float() @ self.mean).to(rounded))


class _Peak(torch.autograd.Function):
    """The maximum over positions of `responses`, which are (features - mean) * scale @ weight.T.

    Only the winning position has a gradient, so the backward pass sums those rows of `features`
    where autograd would multiply whole maps.
    """

    @staticmethod
    def forward(context: Any, responses: Tensor, _weight: Tensor, *inputs: Tensor) -> Tensor:
        peak, place = functional.adaptive_max_pool2d_with_indices(responses.mT[:, :, None], 1)
        context.save_for_backward(place.flatten(1), *inputs)
        return peak.flatten(1).float()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        place, features, mean, scale = context.saved_tensors
        rows = place + features.shape[1] * torch.arange(len(place), device=place.device)[:, None]
        summed = functional.embedding_bag(
            rows.T.contiguous(),
            features.flatten(0, 1).float(),
            per_sample_weights=gradient.T.contiguous(),
            mode="sum",
        )
        return None, summed.addr_(gradient.sum(0), mean, alpha=-1).mul_(scale), None, None, None


class PaperDecoder(Decoder):
    """Doerig et al.'s decoder: flatten, batch norm, and a weight for every position apart."""

    compact = False

    def __init__(
        self, positions: int, channels: int, hidden: int, seeds: Sequence[int], answers: int = 2
    ) -> None:
        super().__init__(positions, channels, hidden, seeds, answers)
        self.norms = nn.ModuleList(nn.BatchNorm1d(positions * channels) for _ in seeds)

    def drive(self, features: Tensor) -> Tensor:
        flat = features.flatten(1).float()
        drives = zip(self.norms, self.weight.unbind(), strict=True)
        return torch.stack([functional.linear(norm(flat), w) for norm, w in drives], dim=1)
