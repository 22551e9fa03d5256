"""A network's convolutions and linear layers in 8-bit integers. The rest of it runs unchanged."""

from typing import Any

from torch import Tensor, nn

from bipole.measure.rounding import IntegerFilters, rounding_pays


class _Integer(nn.Module):
    """Stands in for a layer. Networks may still read its `weight` and `bias`."""

    def __init__(self, layer: nn.Conv2d | nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        maps = isinstance(layer, nn.Conv2d)
        window = (layer.stride, layer.padding, layer.dilation) if maps else ()
        self.filters = IntegerFilters(layer.weight, layer.bias, window)

    def forward(self, x: Tensor) -> Tensor:
        return self.filters(x)


def in_integers(network: nn.Module, kinds: tuple[type[nn.Module], ...]) -> nn.Module:
    """Replace, in place, the large layers of those kinds. It is an error if there are none."""
    large = {
        name: layer
        for name, layer in network.named_modules()
        if name and type(layer) in kinds and _pays(layer)
    }
    if not large:
        raise ValueError("no layer is large enough")
    for name, layer in large.items():
        network.set_submodule(name, _Integer(layer))
    return network


def _pays(layer: Any) -> bool:
    plain = getattr(layer, "groups", 1) == 1 and getattr(layer, "padding_mode", "zeros") == "zeros"
    return plain and rounding_pays(layer.weight)
