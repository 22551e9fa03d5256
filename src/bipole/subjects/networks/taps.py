"""Reading a network's layers while it runs.

A layer is one call of one module: `relu` is that module's first call and `relu#2` its second.
`output` is what the network returns, and if that is a dict, `output.KEY` is each of its entries.
"""

import random
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

OUTPUT = "output"


class _Finished(BaseException):
    """Leaves the forward pass after the last tap. A model's `except Exception` lets it through."""


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Fix the draws of torch, NumPy and Python within a block, and restore them after it."""
    states = random.getstate(), np.random.get_state()
    others = [] if device is None or device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=others[0].type if others else "cpu"):
        (torch if others else torch.default_generator).manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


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
    """The modules that can be tapped."""
    return {name: module for name, module in network.named_modules() if name}


def tap[T](
    network: nn.Module,
    images: Tensor,
    read: Callable[[str, Tensor], T],
    layers: Collection[str] | None = None,
    *,
    whole: bool = False,
    seed: int = 0,
    gradients: bool = False,
) -> dict[str, T]:
    """Call `read` on each layer's activity; None taps all. `seed` fixes the network's own draws.

    Nothing runs past the last layer, unless the pass must be `whole`.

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
        if layers is not None and len(results) == len(layers) and not whole:
            raise _Finished

    wanted = None if layers is None else {module_of(layer) for layer in layers}
    with ExitStack() as hooks, seeded(seed, images.device), suppress(_Finished):
        hooks.enter_context(torch.set_grad_enabled(gradients))
        for name, module in submodules(network).items():
            if wanted is None or name in wanted:
                hooks.enter_context(module.register_forward_hook(partial(visit, name)))
        output = network(images)
        for key, part in output.items() if isinstance(output, Mapping) else ():
            visit(f"{OUTPUT}.{key}", network, images, part)
        visit(OUTPUT, network, images, output)
    return results
