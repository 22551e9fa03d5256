"""A network's time steps: it may call a module again, return a time axis, or take a film."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn

from bipole.subjects.networks.inputs import Size, noise, scratch
from bipole.subjects.networks.taps import OUTPUT, first_tensor, module_of, submodules, tap

FRAMES = 8
MAX_STEPS = 64
ANY_STEP = f"{OUTPUT}.any"

Course = Callable[[nn.Module, Tensor], list[Tensor]]
"""From a network and images to the activity at each step."""


class StillFilm(nn.Module):
    """A network that takes films `(B, T, C, H, W)`, shown one image for `FRAMES` frames."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, images: Tensor, frames: int = FRAMES) -> object:
        return self.module(images[:, None].repeat(1, frames, 1, 1, 1))


def takes_stills(module: nn.Module) -> nn.Module:
    """`module`, which is shown each image as a film if it takes films and no images."""

    def runs(candidate: nn.Module) -> bool:
        for channels in (3, 1):
            with suppress(Exception):  # Models refuse an input in any way that their authors chose.
                found = [_output(scratch(candidate), noise(n, channels, (64, 64))) for n in (2, 3)]
                return found[0].shape != found[1].shape
        return False

    return StillFilm(module) if not runs(module) and runs(StillFilm(module)) else module


def _output(network: nn.Module, images: Tensor, **options: int) -> Tensor:
    with torch.no_grad():
        found = first_tensor(network(images, **options))
    assert found is not None
    return found


def _by_length(network: nn.Module, images: Tensor) -> list[Tensor]:
    return [_output(network, images, frames=count + 1) for count in range(FRAMES)]


def _by_axis(layer: str, axis: int, network: nn.Module, images: Tensor) -> list[Tensor]:
    return list(
        tap(network, images, lambda _, a: a.clone(), [layer], whole=True)[layer].unbind(axis)
    )


def _by_calls(calls: list[str], network: nn.Module, images: Tensor) -> list[Tensor]:
    return list(tap(network, images, lambda _, a: a.clone(), calls, whole=True).values())


def _by_list(network: nn.Module, images: Tensor) -> list[Tensor]:
    return list(network(images))


def _is_cell(module: nn.Module) -> bool:
    """A library's activation or pool is often called again for thrift, and marks no time step."""
    plain = type(module).__module__.startswith(("torch.nn", "timm.layers", "transformers.activ"))
    return not plain or next(module.parameters(), None) is not None


def find_course(network: nn.Module, channels: int, size: Size) -> Course | None:
    """How to get the activity at each step, as deep as there are steps; None if there are none."""
    images = noise(2, channels, size)
    if isinstance(network, StillFilm):
        short, long = (_output(network, images, frames=n).shape for n in (FRAMES - 1, FRAMES))
        axes = [axis for axis, (a, b) in enumerate(zip(short, long, strict=True)) if a != b]
        return partial(_by_axis, OUTPUT, axes[0]) if axes else _by_length
    with torch.no_grad():
        returned = network(images)
    if isinstance(returned, list | tuple) and 1 < len(returned) <= MAX_STEPS:
        forms = {getattr(part, "shape", None) for part in returned}
        if len(forms) == 1 and None not in forms:
            return _by_list
    shapes, more = (tap(network, noise(n, channels, size), lambda _, a: a.shape) for n in (2, 3))
    calls = defaultdict(list)
    for layer in shapes:
        calls[module_of(layer)].append(layer)
    modules = submodules(network)
    attends = any("Attention" in type(module).__name__ for module in modules.values())
    for layer, shape in reversed(shapes.items()):
        axis = 1 if shape[0] != more.get(layer, shape)[0] else 0
        # Three axes may be a transformer's tokens, or a map made flat, and are time only otherwise.
        timed = len(shape) == 5 or (
            layer == OUTPUT
            and len(shape) == 3
            and not attends
            and _keeps_its_shape(network, channels, size, shape)
        )
        if timed and 1 < shape[axis] <= MAX_STEPS:
            return partial(_by_axis, layer, axis)
        own = [call for call in calls[module_of(layer)] if shapes[call] == shape]
        if len(own) > 1 and module_of(layer) in modules and _is_cell(modules[module_of(layer)]):
            return partial(_by_calls, own[:MAX_STEPS])
    return None


def _keeps_its_shape(network: nn.Module, channels: int, size: Size, shape: torch.Size) -> bool:
    with suppress(Exception):  # A network of fixed input size.
        return _output(scratch(network), noise(2, channels, (size[0] + 64, size[1]))).shape == shape
    return True


class Unrolled(nn.Module):
    """A network whose layers are its steps, and one more, `any`, for training a decoder of all.

    That layer gives each image one of the steps, picked by the image's noise.
    """

    def __init__(self, network: nn.Module, course: Course) -> None:
        super().__init__()
        self.module, self.course = network, course

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        steps = self.course(self.module, images)
        picks = (images.float().flatten(1)[:, :64].sum(1).abs() * 1e3).long() % len(steps)
        mixed = torch.stack(steps)[picks, torch.arange(len(images), device=images.device)]
        return {"any": mixed} | {str(number): step for number, step in enumerate(steps, 1)}
