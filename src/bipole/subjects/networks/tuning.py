"""Making a frozen network fast. Each change is kept only if the tapped layers stay the same."""

import copy
import platform
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from bipole.subjects.networks.integers import in_integers
from bipole.subjects.networks.taps import module_of, seeded, submodules, tap

# The change allowed in a layer, as a share of how much it varies from image to image.
EXACT, ROUNDED = 1e-2, 0.2


class Variant(NamedTuple):
    """A form of a network, how to cast its input, and the kind of number that it multiplies."""

    module: nn.Module
    cast: Callable[[Tensor], Tensor]
    precision: str


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 instructions. Emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fastest_precision(device: torch.device) -> str:
    """What `auto` tries on a device."""
    if has_bfloat16(device):
        return "bfloat16"
    x86 = platform.machine().lower() in ("x86_64", "amd64")
    return "int8" if device.type == "cpu" and x86 else "float32"


def fold_batch_norm(network: nn.Module, images: Tensor, layers: Collection[str]) -> nn.Module:
    """Merge, in place, each batch norm into the untapped convolution that feeds it.

    The pairs are found by watching a pass, so the network need not be traceable.
    """
    from timm.layers import BatchNormAct2d  # Slow to import, and not needed to refuse bad input.

    modules = submodules(network)
    latest: list[Any] = [None, None]
    feeders: dict[str, set[str | None]] = {}

    def watch(name: str, module: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        if type(module) is nn.Conv2d:
            latest[:] = name, output
        else:
            feeders.setdefault(name, set()).add(latest[0] if inputs[0] is latest[1] else None)

    with ExitStack() as hooks, torch.no_grad(), seeded(0, images.device):
        for name, module in modules.items():
            if type(module) in (nn.Conv2d, nn.BatchNorm2d, BatchNormAct2d):
                hooks.enter_context(module.register_forward_hook(partial(watch, name)))
        network(images.clone())
    tapped = {module_of(layer) for layer in layers}
    for name, (feeder, *others) in feeders.items():
        norm: Any = modules[name]
        if feeder and not others and feeder not in tapped and norm.running_mean is not None:
            convolution: Any = modules[feeder]
            network.set_submodule(feeder, fuse_conv_bn_eval(convolution, norm))
            rest = {"drop": norm.drop, "act": norm.act} if isinstance(norm, BatchNormAct2d) else {}
            network.set_submodule(name, replacement := nn.Sequential())
            for part in rest.items():
                replacement.add_module(*part)
    return network


def tune(
    network: nn.Module, images: Tensor, layers: Collection[str], precision: str, whole: bool
) -> Variant:
    """The fastest form of `network` that agrees with it on `images`."""

    def keep(_: str, activity: Tensor) -> Tensor:
        return activity.to(torch.float32, copy=True)

    def activities(module: nn.Module, cast: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
        return tap(module, cast(images.clone()), keep, layers, whole=whole)

    best = Variant(network, lambda images: images, "float32")
    expected = activities(*best[:2])
    other = activities(network, lambda images: images.roll(1, 0))
    spread = {name: (expected[name] - other[name]).norm() for name in layers}

    def attempt(change: Callable[[nn.Module], nn.Module], label: str, **form: Any) -> Variant:
        module, cast, _ = best
        tolerance = EXACT if label == "float32" else ROUNDED
        try:
            variant = change(copy.deepcopy(module)).to(**form), lambda x: cast(x).to(**form)
            found = activities(*variant)
            errors = {name: (found[name] - expected[name]).norm() for name in layers}
        except Exception:  # Whatever way the model breaks in, the form before still works.
            return best
        # A layer that ignores its input has nothing to lose.
        agrees = all(errors[n] <= tolerance * spread[n] or spread[n] == 0 for n in layers)
        return Variant(*variant, label) if agrees else best

    fold = partial(fold_batch_norm, images=images[:2], layers=layers)
    best = attempt(fold, "float32", dtype=torch.float32)
    best = attempt(lambda module: module, "float32", memory_format=torch.channels_last)
    if precision == "bfloat16":
        return attempt(lambda module: module, precision, dtype=torch.bfloat16)
    if precision == "int8":
        for kinds in ((nn.Conv2d, nn.Linear), (nn.Conv2d,)):
            rounded = attempt(partial(in_integers, kinds=kinds), precision, dtype=torch.float32)
            if rounded is not best:
                return rounded
    return best
