"""The canonical circuit: one column, and the kernels and wiring that make models of it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bipole.circuit.area import Area, Operator, Sheet
    from bipole.circuit.blocks import blockwise
    from bipole.circuit.column import (
        Column,
        Synapse,
        depress,
        excite,
        pool_response,
        rectify,
        respond,
    )
    from bipole.circuit.convolution import convolve, resize, shrink
    from bipole.circuit.integration import Integration
    from bipole.circuit.kernels import (
        Bipole,
        FeatureKernel,
        FilterBank,
        Kernel,
        Pool,
        Shrink,
        bipole_lobes,
        circular_gaussian,
        gabor,
        oriented_gaussian,
        oriented_grid,
    )
    from bipole.circuit.lesions import resolve_lesions
    from bipole.circuit.population import Population
    from bipole.circuit.spiking import Spiking
    from bipole.circuit.wiring import Circuit, Projection, State

__all__ = [
    "Area",
    "Bipole",
    "Circuit",
    "Column",
    "FeatureKernel",
    "FilterBank",
    "Integration",
    "Kernel",
    "Operator",
    "Pool",
    "Population",
    "Projection",
    "Sheet",
    "Shrink",
    "Spiking",
    "State",
    "Synapse",
    "bipole_lobes",
    "blockwise",
    "circular_gaussian",
    "convolve",
    "depress",
    "excite",
    "gabor",
    "oriented_gaussian",
    "oriented_grid",
    "pool_response",
    "rectify",
    "resize",
    "resolve_lesions",
    "respond",
    "shrink",
]

_WITHOUT_TORCH = ("lesions", "population", "column")
_WITH_TORCH = ("area", "blocks", "convolution", "integration", "kernels", "spiking", "wiring")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a part on first use, so that a model made of Numba kernels does not load torch."""
        if name in __all__:
            for module in _WITHOUT_TORCH + _WITH_TORCH:
                if name in (parts := vars(import_module(f"{__name__}.{module}"))):
                    return parts[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
