"""Charts of tidy tables, and the look that all figures share."""

import io
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Figure  # Tasks name this type, and import no Matplotlib.

from bipole.paradigms.paradigm import Plot

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#f0e442")


def colour(index: int) -> str:
    """The colour of a chart's n-th series."""
    return COLOURS[index % len(COLOURS)]


def literal(text: object) -> str:
    """Text that Matplotlib will show as typed, and not parse as mathematics."""
    return str(text).replace("$", r"\$")


class Chart(Figure):
    """A figure of `size` inches, which a notebook shows without pyplot."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, layout="constrained")

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def message(text: str) -> Figure:
    """A figure that says why there is nothing to draw."""
    figure = Chart((5, 1))
    figure.text(0.5, 0.5, literal(text), ha="center", va="center", wrap=True)
    return figure


def image_panels(titles: Sequence[str], shape: Sequence[int], columns: int = 3) -> Figure:
    """A figure with a titled panel for each of several pictures of that height and width."""
    columns = min(columns, len(titles))
    height = float(np.clip(4.5 * shape[0] / shape[1], 0.8, 6))
    figure, axes = panels(-(-len(titles) // columns), columns, (4.5, height + 0.4), share=False)
    for ax, title in zip_longest(axes, titles, fillvalue=""):
        assert isinstance(ax, Axes)
        ax.set_title(literal(title), fontsize=10)
        ax.set_axis_off()
    return figure


def panels(
    rows: int, columns: int, size: tuple[float, float], share: bool = True
) -> tuple[Figure, list[Axes]]:
    """A figure of `size` inches per panel, whose panels may `share` their vertical scale."""
    figure = Chart((size[0] * columns, size[1] * rows))
    axes = list(figure.subplots(rows, columns, sharey=share, squeeze=False).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw(ax: Axes, plot: Plot, table: pd.DataFrame, series: list[object]) -> Axes:
    """One panel of `plot`. `series` lists every value of its hue, so that colours stay fixed."""
    categories = list(table[plot.x].unique())
    for index, name in enumerate(series):
        rows = table[table[plot.hue] == name] if plot.hue else table
        grouped, style = rows.groupby(plot.x, sort=False), dict[str, Any](color=colour(index))
        means = grouped[plot.y].mean()
        bounds = grouped[["ci_low", "ci_high"]].mean() if "ci_low" in rows else None
        if plot.kind == "scatter":
            ax.scatter(rows[plot.x], rows[plot.y], s=10, label=literal(name), **style)
        elif plot.kind == "line":
            marker = "o" if len(means) <= 25 else ""
            ax.plot(means, marker=marker, ms=3.5, label=literal(name), **style)
            if bounds is not None:
                ax.fill_between(means.index, *bounds.T.to_numpy(), alpha=0.15, lw=0, **style)
        else:
            width = 0.8 / len(series)
            places = np.arange(len(categories)) - 0.4 + (index + 0.5) * width
            heights = means.reindex(categories)
            errors = None if bounds is None else (bounds.reindex(categories).T - heights).abs()
            ax.bar(places, heights, width, yerr=errors, label=literal(name), **style)
    if "human" in table and table["human"].notna().any():
        people = table.groupby(plot.x, sort=False)["human"].mean()
        people = people.reset_index(drop=True) if plot.kind == "bar" else people.dropna()
        ax.plot(people, "kD" if plot.kind == "bar" else "k--D", ms=4.5, label="people", zorder=5)
    if plot.log_x:
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter="{x:g}", minor_formatter="")
    if plot.kind == "bar":
        labels = [literal(name) for name in categories]
        ax.set_xticks(range(len(labels)), labels)
        if max(map(len, labels)) * len(labels) > 36:
            ax.set_xticks(range(len(labels)), labels, rotation=35, ha="right")
    if plot.reference is not None:
        ax.axhline(plot.reference, color="0.5", lw=0.8, ls="--")
    ax.set_xlabel(plot.x.replace("_", " "))
    return ax


def figure_of(plot: Plot, default: pd.DataFrame) -> Figure:
    """The whole of `plot`, drawn from its own table or else from `default`."""
    table = default if plot.table is None else plot.table
    table = table.query(plot.where) if plot.where else table
    parts = list(table.groupby(plot.panel, sort=False)) if plot.panel else [("", table)]
    series: list[object] = list(table[plot.hue].unique()) if plot.hue else [plot.y]
    columns = 2 if len(parts) == 4 else min(len(parts), 3)
    rows = -(-len(parts) // columns)
    crowded = plot.kind == "bar" and columns == 1 and table[plot.x].nunique() > 10
    size = (11.0, 4.6) if crowded else ((6.5, 4.4, 3.4)[columns - 1], 3.4)
    figure, axes = panels(rows, columns, size)
    for ax, (name, part) in zip(axes, parts, strict=False):
        draw(ax, plot, part, series)
        if plot.panel:
            label = name if isinstance(name, str) else f"{plot.panel.replace('_', ' ')} {name}"
            ax.set_title(literal(label), fontsize=10)
    for ax in axes[len(parts) :]:
        ax.set_visible(False)
    for ax in axes[::columns]:
        ax.set_ylabel(plot.y.replace("_", " ") + (plot.unit and f" ({plot.unit})"))
    if plot.hue:
        found = (zip(*ax.get_legend_handles_labels(), strict=True) for ax in axes)
        handles = {label: handle for pairs in found for handle, label in pairs}
        figure.legend(
            handles.values(),
            handles.keys(),
            title=None if plot.hue == "model" else plot.hue.replace("_", " "),
            loc="outside right upper",
            frameon=False,
            fontsize=9,
        )
    return figure
