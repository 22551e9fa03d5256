"""The plots of a crowding study. `rows` are one model's accuracies, indexed by display."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from numpy.typing import NDArray

from bipole.report.charts import colour, literal
from bipole.stimuli.crowding.flankers import Configuration, Grid

THUMBNAIL_POINTS = 56.0


def size_of(configuration: Configuration) -> tuple[int, bool]:
    """The paper's classes of display: the number of shapes, and whether they are mixed."""
    grid = configuration.flankers
    if not isinstance(grid, Grid):
        return (0 if grid is None else 10_000), False
    return len(grid.rows) * len(grid.rows[0]), not grid.is_uniform_row


def thumbnails(
    ax: Axes, pictures: Sequence[NDArray[Any]], width: float, upright: bool = False
) -> Axes:
    """Put a picture under each bar, in at most `width` points, on its side unless `upright`."""
    pictures = [picture if upright else np.rot90(picture) for picture in pictures]
    tallest, widest = np.max([picture.shape[:2] for picture in pictures], axis=0)
    zoom = min(width / widest, THUMBNAIL_POINTS / tallest, 0.6)
    for place, picture in enumerate(pictures):
        image = OffsetImage(picture, zoom=zoom, interpolation="hanning")
        box = AnnotationBbox(
            image,
            (place, 0),
            (0, -4 - zoom * tallest / 2),
            xycoords=("data", "axes fraction"),
            boxcoords="offset points",
            frameon=False,
        )
        ax.add_artist(box)
    ax.set_xticks([])
    return ax


def bars(ax: Axes, rows: pd.DataFrame, colours: Sequence[Any] | str) -> Axes:
    """Percent correct with its interval, rising from chance."""
    value, low, high = (100 * rows[name] for name in ("accuracy", "ci_low", "ci_high"))
    errors = [value - low, high - value]
    chance = 100 * rows["chance"].iloc[0]
    style = {"color": colours, "error_kw": {"lw": 0.7}}
    ax.bar(range(len(rows)), value - chance, bottom=chance, yerr=errors, **style)  # type: ignore[arg-type]
    ax.axhline(chance, color="0.3", lw=0.8)
    ax.set(ylim=(chance - 25, 102), xlim=(-0.7, len(rows) - 0.3), xticks=[], ylabel="correct (%)")
    return ax


def by_shape(ax: Axes, rows: pd.DataFrame, shown: Sequence[Configuration]) -> Axes:
    """Fig. 3a: a colour for each shape, brighter with more flankers."""
    families = list(dict.fromkeys(c.base or c.name for c in shown))
    colours = [
        1 - (1 - np.array(to_rgb(colour(families.index(c.base or c.name))))) / (1 + size / 9)
        for c, (size, _) in zip(shown, map(size_of, shown), strict=True)
    ]
    return bars(ax, rows.loc[[c.name for c in shown]], colours)


def by_size(ax: Axes, rows: pd.DataFrame, shown: Sequence[Configuration]) -> Axes:
    """Fig. 3b: a colour for each class of display, and its mean dashed."""
    rows, colours = rows.loc[[c.name for c in shown]], list[str]()
    for index, ((size, mixed), members) in enumerate(groupby(shown, size_of)):
        start = len(colours)
        colours += [colour(index)] * len(list(members))
        mean = 100 * rows["accuracy"].iloc[start : len(colours)].mean()
        ax.hlines(mean, start - 0.5, len(colours) - 0.5, "k", "--", lw=1)
        label = "lines" if size == 10_000 else f"{size}{'*' * mixed}"
        ax.text(
            (start + len(colours) - 1) / 2,
            100 * rows["chance"].iloc[0] - 23,
            label,
            ha="center",
            fontsize=8,
        )
    return bars(ax, rows, colours)


def by_layer(ax: Axes, rows: pd.DataFrame, series: Mapping[str, Sequence[str]]) -> Axes:
    """Mean accuracy over each series' displays, layer by layer, with the headline layer shaded."""
    layers = list(rows["layer"].unique())
    for index, (label, displays) in enumerate(series.items()):
        means = rows[rows["config"].isin(displays)].groupby("layer", sort=False)["accuracy"].mean()
        ax.plot(100 * means.to_numpy(), marker="o", ms=3.5, color=colour(index), label=label)
    place = layers.index(rows.loc[rows["headline"], "layer"].iloc[0])
    ax.axvspan(place - 0.4, place + 0.4, color="0.9", zorder=0)
    ax.axhline(chance := 100 * rows["chance"].iloc[0], color="0.3", lw=0.8)
    labels = [literal(layer[-24:]) for layer in layers]
    ax.set_xticks(range(len(layers)), labels, rotation=60, ha="right", fontsize=8)
    ax.set(ylim=(chance - 25, 102), ylabel="correct (%)")
    return ax


def difficulty(ax: Axes, values: pd.Series, errors: Any, tint: str, ends: Sequence[int]) -> Axes:
    """Bars that are taller for harder displays, with a line at each experiment's end."""
    ax.bar(range(len(values)), values, yerr=errors, color=tint, error_kw={"lw": 0.7})
    for end in ends[:-1]:
        ax.axvline(end - 0.5, color="0.8", lw=0.8)
    ax.set(xlim=(-0.6, len(values) - 0.4), xticks=[])
    return ax
