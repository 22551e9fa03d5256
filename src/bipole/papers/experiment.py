"""What an experiment of `bipole reproduce` is given, and what it returns.

A module anywhere under `bipole.papers` joins the command by defining `EXPERIMENT`.
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import torch
from numpy.typing import NDArray


@dataclass(frozen=True)
class Settings:
    """`full` asks for the complete sizes; `video` is a user's scene for adaptation."""

    seed: int = 0
    full: bool = False
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    video: Path | None = None


@dataclass(frozen=True)
class Effect:
    """A claim, the outcome that would bear it out, and the one that was measured.

    `fitted` says that the effect was in view when the parameters were chosen.
    """

    effect: str
    expected: str
    measured: str
    holds: bool
    fitted: bool = True


@dataclass(frozen=True)
class Plot:
    """A chart of `y` against `x`, one colour per value of `hue` and one panel per `panel`.

    Rows that share all three are averaged. `table` defaults to the experiment's own, and
    `reference` is a height to mark. Column names, less their underscores, label the axes.
    """

    title: str
    x: str
    y: str
    hue: str | None = None
    panel: str | None = None
    kind: Literal["line", "bar", "scatter"] = "line"
    reference: float | None = None
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class Outcome:
    """A tidy table, the effects read from it, and what to show.

    Pictures are (H, W) or (H, W, 3) and films (T, H, W) or (T, H, W, 3), as floats in 0..1 or
    uint8. Both are keyed by their captions.
    """

    table: pd.DataFrame
    effects: Sequence[Effect]
    plots: Sequence[Plot] = ()
    pictures: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    films: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """`source` names the paper's figure, and `claim` says in a sentence what it shows."""

    name: str
    source: str
    claim: str
    run: Callable[[Settings], Outcome]


def experiments() -> dict[str, Experiment]:
    """Every experiment, by name."""
    package = import_module("bipole.papers")
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    found = (getattr(import_module(module.name), "EXPERIMENT", None) for module in modules)
    return {experiment.name: experiment for experiment in found if experiment}
