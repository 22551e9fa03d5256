"""What a network's layers give, found by running it."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from bipole.errors import UserError
from bipole.subjects.networks.incremental import is_sparse
from bipole.subjects.networks.inputs import Size, noise, scratch
from bipole.subjects.networks.taps import OUTPUT, module_of, submodules, tap

MAX_DEFAULT_LAYERS = 16
BLOCK = re.compile(
    r"Block|Bottle[Nn]eck|BasicLayer|Residual|EncoderLayer|MBConv|SeparableConv|Inception|Fire"
)
ACTIVATION = re.compile(r"ELU|ReLU|SiLU|Tanh|Sigmoid|Mish|[Ss]wish|Softplus")
CONTAINERS = (nn.Sequential, nn.ModuleList)


@dataclass(frozen=True)
class Layer:
    """Which axes of a layer's activity are the batch and the channels. The rest are positions.

    A network may fold time into the batch axis. `steps` is above 1 if time varies slowest there.
    """

    name: str
    batch_axis: int
    channel_axis: int | None
    positions: int
    channels: int
    steps: int = 1

    def features(self, activity: Tensor) -> Tensor:
        """The activity as (batch, positions, channels)."""
        if is_sparse(activity) and (self.batch_axis, self.channel_axis, self.steps) == (0, 1, 1):
            return activity.features()
        if self.channel_axis is not None:
            activity = activity.movedim((self.batch_axis, self.channel_axis), (0, -1))
        if self.steps > 1:
            activity = activity.unflatten(0, (self.steps, -1)).transpose(0, 1)
        return activity.reshape(-1, self.positions, self.channels)


def _profiles(_: str, activity: Tensor) -> list[Tensor]:
    """The mean activity along each axis."""
    return [activity.movedim(a, 0).reshape(n, -1).mean(1) for a, n in enumerate(activity.shape)]


def _shape(profiles: list[Tensor]) -> torch.Size:
    return torch.Size(len(profile) for profile in profiles)


def _leading_steps(two: Tensor, three: Tensor) -> int:
    """From the batch axis's profiles for two images, and for those and a third."""
    steps = len(two) // 2
    time_first = three.view(steps, 3)[:, :2].flatten()
    return steps if (two - time_first).norm() < (two - three[: len(two)]).norm() else 1


def find_layers(network: nn.Module, channels: int, size: Size) -> dict[str, Layer]:
    """Every layer that has a batch axis, in the order in which they run.

    The batch axis is the one that grows with the batch. The channel axis does not grow with the
    image; among several such axes, channels differ from each other more than places do on noise.
    """
    two = tap(network, noise(2, channels, size), _profiles)
    three = tap(network, noise(3, channels, size), _profiles)
    larger = {}
    with suppress(Exception):  # A network of fixed input size.
        bigger = noise(
            2, channels, (min(2 * size[0], size[0] + 96), min(2 * size[1], size[1] + 96))
        )
        larger = tap(scratch(network), bigger, lambda _, activity: activity.shape)
    layers = {}
    for name, profiles in two.items():
        shape, other = _shape(profiles), _shape(three.get(name, []))
        spreads = [float(profile.var(correction=0)) for profile in profiles]
        grown = [axis for axis, (a, b) in enumerate(zip(shape, other, strict=False)) if a != b]
        if len(grown) != 1 or 3 * shape[grown[0]] != 2 * other[grown[0]]:
            continue
        rest = [axis for axis in range(len(shape)) if axis != grown[0]]
        if len(larger.get(name, ())) == len(shape):
            rest = [axis for axis in rest if larger[name][axis] == shape[axis]] or rest
        channel = _channel_axis(shape, rest, spreads, size)
        count = 1 if channel is None else shape[channel]
        steps = _leading_steps(profiles[grown[0]], three[name][grown[0]])
        layers[name] = Layer(name, grown[0], channel, shape.numel() // (2 * count), count, steps)
    return layers


def _channel_axis(
    shape: torch.Size, axes: list[int], spreads: list[float], size: Size
) -> int | None:
    if len(axes) == 3:  # A map: two neighbouring axes have the image's proportions.
        fits = [
            channel
            for channel, (y, x) in ((axes[0], axes[1:]), (axes[2], axes[:2]))
            if abs(shape[y] * size[1] - shape[x] * size[0]) <= 0.1 * shape[x] * size[0]
        ]
        axes = fits or axes
    return max(axes, key=spreads.__getitem__, default=None)


def default_layers(network: nn.Module, layers: dict[str, Layer]) -> list[str]:
    """Up to 16 layers, evenly spread: residual or transformer blocks, else the non-linearities."""
    modules = submodules(network)

    def innermost(names: set[str]) -> list[str]:
        inner = {name for name in names if not any(n.startswith(f"{name}.") for n in names)}
        return [layer for layer in layers if module_of(layer) in inner]

    composite = {n: m for n, m in modules.items() if any(True for _ in m.children())}
    composite = {n: m for n, m in composite.items() if not isinstance(m, CONTAINERS)}
    blocks = innermost({n for n, m in composite.items() if BLOCK.search(type(m).__name__)})
    stacked = innermost(
        {
            n
            for n in composite
            if isinstance(network.get_submodule(n.rpartition(".")[0]), CONTAINERS)
        }
    )
    activations = innermost({n for n, m in modules.items() if ACTIVATION.search(type(m).__name__)})
    if len(blocks) > 1 or len(stacked) > 2:
        chosen = blocks if len(blocks) > 1 else stacked
    else:
        entries = [name for name in layers if name.startswith(f"{OUTPUT}.")]
        chosen = activations or innermost(set(modules)) or entries
        last = chosen[:1] if chosen is entries else chosen[-1:]
        if OUTPUT in layers and not (last and _same_size(layers[last[0]], layers[OUTPUT])):
            chosen = list(dict.fromkeys([*chosen, OUTPUT]))
    if not chosen:
        raise UserError("no layer of the model returns a tensor with a batch axis")
    picks = np.linspace(0, len(chosen) - 1, min(len(chosen), MAX_DEFAULT_LAYERS))
    return [chosen[round(index)] for index in picks]


def _same_size(a: Layer, b: Layer) -> bool:
    return (a.positions, a.channels) == (b.positions, b.channels)
