"""Reading a network's layers while it runs.

A layer is one call of one module: `relu` is that module's first call and `relu#2` its second.
`output` is what the network returns.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

OUTPUT = "output"
T = TypeVar("T")


class _Finished(BaseException):
    """Leaves the forward pass after the last tap. A model's `except Exception` lets it through."""


def module_of(layer: str) -> str:
    """The name of the module whose call `layer` is."""
    return layer.partition("#")[0]


def first_tensor(value: Any) -> Tensor | None:
    """The activity in what a module returns, which may be a tuple or a mapping."""
    if isinstance(value, Tensor):
        return value if value.ndim and value.is_floating_point() else None
    parts = value.values() if isinstance(value, Mapping) else value
    if isinstance(value, Mapping | tuple | list):
        return next((found for part in parts if (found := first_tensor(part)) is not None), None)
    return None


def submodules(network: nn.Module) -> dict[str, nn.Module]:
    """The modules that can be tapped. TorchScript takes no hooks, so it is tapped as a whole."""
    return {
        name: module
        for name, module in network.named_modules()
        if name and not isinstance(module, torch.jit.ScriptModule)
    }


@torch.no_grad()
def tap(
    network: nn.Module,
    images: Tensor,
    read: Callable[[str, Tensor], T],
    layers: Collection[str] | None = None,
) -> dict[str, T]:
    """Call `read` on each layer's activity, and run nothing past the last one. None taps all.

    `read` runs before the next module does, so an in-place operation cannot alter what it sees;
    it must copy what it wants to keep.
    """
    results: dict[str, T] = {}
    calls: Counter[str] = Counter()

    def visit(name: str, _module: object, _input: object, output: object) -> None:
        calls[name] += 1
        layer = name if calls[name] == 1 else f"{name}#{calls[name]}"
        if (layers is None or layer in layers) and (activity := first_tensor(output)) is not None:
            results[layer] = read(layer, activity)
        if layers is not None and len(results) == len(layers):
            raise _Finished

    wanted = None if layers is None else {module_of(layer) for layer in layers}
    with ExitStack() as hooks, suppress(_Finished):
        for name, module in submodules(network).items():
            if wanted is None or name in wanted:
                hooks.enter_context(module.register_forward_hook(partial(visit, name)))
        visit(OUTPUT, network, images, network(images))
    return results
