"""What a paradigm is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from bipole.measure.agreement import Agreement
from bipole.measure.effects import Effect
from bipole.measure.intervals import mean_of

Pictures = Mapping[str, torch.Tensor | NDArray[Any]]
"""Stills and films by caption: tensors `(C, H, W)` or `(T, C, H, W)`, or arrays `(H, W)`,
`(H, W, C)` or `(T, H, W, C)`. They hold floats from 0 to 1, or uint8."""


@dataclass(frozen=True)
class Settings:
    """`full` asks for the complete sizes; `video` is a user's scene for adaptation."""

    seed: int = 0
    full: bool = False
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    video: Path | None = None


@dataclass(frozen=True)
class Plot:
    """A chart of `y` against `x`, one colour per value of `hue` and one panel per `panel`.

    Rows that share all three are averaged, and a column `human` is drawn beside them. `table`
    defaults to the experiment's own, or to the details named by `source`, and
    `where` selects its rows. `reference` is a height to
    mark. Column names, less their underscores, label the axes, and `unit` is that of `y`.
    """

    title: str
    x: str
    y: str
    hue: str | None = None
    panel: str | None = None
    kind: Literal["line", "bar", "scatter"] = "line"
    reference: float | None = None
    table: pd.DataFrame | None = None
    where: str | None = None
    log_x: bool = False
    source: str | None = None
    unit: str = ""


@dataclass(frozen=True)
class Finding:
    """One model's result: a row per condition, its effects, and its agreement with people.

    The agreement over all conditions has the key "", and that over a part of them its name.
    `details` are further tables, and `notes` are sentences about this model.
    """

    table: pd.DataFrame
    effects: Sequence[Effect]
    agreements: Mapping[str, Agreement] = field(default_factory=dict)
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Paradigm:
    """An experiment on behaviour, which `run` gives to a subject of one of its `kinds`.

    `question` says what it asks and what people do, and `show` draws examples of its stimuli.
    """

    name: str
    kinds: tuple[str, ...]
    question: str
    run: Callable[[Any, Settings], Finding]
    show: Callable[[], Pictures]
    plots: Sequence[Plot]


def displays(settings: Settings, count: int, **options: Sequence[Any]) -> list[dict[str, Any]]:
    """`count` displays, or three times as many in a full run, each with values for `options`.

    The values of each option come equally often, in an order of their own. `rotation_deg` is spread
    evenly around the circle from a random start, and `phase` and `seed` are random.
    """
    random, count = np.random.default_rng(settings.seed), count * (3 if settings.full else 1)
    columns = {
        "rotation_deg": ((random.random() + np.arange(count) / count) % 1 * 360).tolist(),
        "phase": random.random(count).tolist(),
        "seed": random.integers(2**31, size=count).tolist(),
    }
    for name, values in options.items():
        columns[name] = [values[index % len(values)] for index in random.permutation(count)]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def summarise(trials: pd.DataFrame, conditions: Sequence[str], measure: str) -> pd.DataFrame:
    """A row for each condition: the measure's mean over displays, its interval, and no `human`."""
    groups = trials.groupby(list(conditions), sort=False)[measure]
    rows = [(*key, *vars(mean_of(values)).values(), np.nan) for key, values in groups]
    return pd.DataFrame(rows, columns=[*conditions, measure, "ci_low", "ci_high", "human"])
