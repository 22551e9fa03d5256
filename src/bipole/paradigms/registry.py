"""The battery's paradigms. Each is a module of this package that defines `PARADIGM`."""

from importlib import import_module

from bipole.paradigms.paradigm import Paradigm

MODULES = (
    "uncrowding",
    "spacing",
    "similarity",
    "duration",
    "path",
    "illusory_contour",
    "texture",
    "tracing",
    "aperture",
    "barberpole",
    "plaid",
    "chopsticks",
    "hysteresis",
    "aftereffect",
    "curveball",
    "speed_contrast",
)


def paradigms() -> dict[str, Paradigm]:
    """Every paradigm, by name."""
    found = (import_module(f"{__package__}.{module}").PARADIGM for module in MODULES)
    return {paradigm.name: paradigm for paradigm in found}
