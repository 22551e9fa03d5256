"""The images that a network takes: how many channels, what size, and whether it sees all of it."""

import copy
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from bipole.errors import UserError
from bipole.subjects.networks.taps import tap

Size = tuple[int, int]
LARGEST_PATCH = 64
EMPTY_MARGIN = 3  # Pixels at the edge of a canvas that a user's choice of size may leave unseen.


def noise(count: int, channels: int, size: Size) -> Tensor:
    """The first `count` of three fixed images."""
    return torch.rand(3, channels, *size, generator=torch.Generator().manual_seed(2))[:count]


def scratch(network: nn.Module) -> nn.Module:
    """A copy that shares the weights. A pass that fails halfway leaves its state on the copy."""
    return copy.deepcopy(network, {id(weight): weight for weight in network.parameters()})


def checksum(_: str, activity: Tensor) -> float:
    """A number that changes when `activity` does."""
    return float(activity.abs().nan_to_num_().sum(dtype=torch.float64))


def _exported_shape(network: nn.Module) -> tuple[Any, ...]:
    """The input that an exported graph declares. An axis that may vary is not an int."""
    nodes = network.graph.nodes if isinstance(network, torch.fx.GraphModule) else ()
    examples = (node.meta.get("val") for node in nodes if node.op == "placeholder")
    return tuple(getattr(next(examples, None), "shape", ()))


def _declared_sizes(network: nn.Module) -> Iterator[Size]:
    config = getattr(network, "pretrained_cfg", {})
    values = [config.get("input_size")] if config.get("fixed_input_size") else []
    names = ("input_size", "input_shape", "image_size", "img_size")
    for value in (*values, *(getattr(network, n, None) for n in names), _exported_shape(network)):
        sides = (value, value) if isinstance(value, int) else value
        if isinstance(sides, tuple | list) and [type(n) for n in sides[-2:]] == [int, int]:
            yield sides[-2], sides[-1]


def _failure(network: nn.Module, count: int, channels: int, size: Size) -> Exception | None:
    try:
        tap(scratch(network), noise(count, channels, size), checksum, (), whole=True)
    except Exception as error:  # Models refuse a size in any way that their authors chose.
        return error
    return None


def _fixed_batch(count: int) -> UserError:
    return UserError(
        f"the model takes only batches of {count}, as an exported model may; give the "
        "original nn.Module, or export it with a dynamic batch axis"
    )


def _accepted(network: nn.Module, wanted: Size, exact: bool) -> tuple[int, Size]:
    if isinstance(count := next(iter(_exported_shape(network)), None), int):
        raise _fixed_batch(count)
    height, width = wanted
    sizes = [wanted]
    if not exact:
        sizes += [(n * math.ceil(height / n), n * math.ceil(width / n)) for n in (16, 32, 14)]
        sizes += _declared_sizes(network)
        sizes += [(n, n) for n in (224, 227, 256, 128, 160, 192, 240, 299, 320, 384, 96, 64, 32)]
        sizes += product(range(64, 257, 32), range(64, 257, 32))
    forms = list(product(dict.fromkeys(sizes), (3, 1)))
    for size, channels in forms:
        if not _failure(network, 2, channels, size):
            if _failure(network, 3, channels, size):
                raise _fixed_batch(2)
            return channels, size
    if any(not _failure(network, 1, channels, size) for size, channels in forms[:12]):
        raise _fixed_batch(1)
    error = _failure(network, 2, 3, wanted)
    raise UserError(
        f"the model fails on images of {height} x {width} ({type(error).__name__}: {error}); "
        "if it needs another size, give it as --canvas HxW"
    )


def _sees_edge(network: nn.Module, channels: int, size: Size, axis: int, width: int) -> bool | None:
    """Whether the last `width` rows or columns get as deep as the first, or None if a pass fails.

    They are marked with NaN, which shows wherever it arrives, however small its weight.
    """

    def arrivals(start: int) -> list[bool]:
        images = noise(2, channels, size)
        images.narrow(2 + axis, start, width).fill_(math.nan)
        return list(tap(scratch(network), images, lambda _, a: bool(a.sum().isnan())).values())

    try:
        last = arrivals(-width)
        return last[-1] or [*last[::-1], True].index(True) <= [*arrivals(0)[::-1], True].index(True)
    except Exception:  # Models refuse a size, or NaN, in any way that their authors chose.
        return None


def find_input(network: nn.Module, wanted: Size, exact: bool = False) -> tuple[int, Size]:
    """The channels and size to draw: `wanted`, or else the next that the network sees whole.

    Patches and strides that do not divide an image leave its last rows and columns unseen.
    """
    channels, size = _accepted(network, wanted, exact)
    whole = size
    for axis in (0, 1):
        if _sees_edge(network, channels, size, axis, EMPTY_MARGIN + 1 if exact else 1) is False:
            steps = range(1, LARGEST_PATCH)
            larger = [(whole[0] + n * (1 - axis), whole[1] + n * axis) for n in steps]
            whole = next((s for s in larger if _sees_edge(network, channels, s, axis, 1)), whole)
    if exact and whole != size:
        raise UserError(
            f"the model's patches leave the edge of a {size[0]} x {size[1]} canvas unseen; "
            f"use --canvas {whole[0]}x{whole[1]}"
        )
    return channels, whole
