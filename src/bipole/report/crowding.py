"""The figures and the page of `bipole crowding`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bipole.paradigms.crowding.contrasts import contrasts
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.study import Tables
from bipole.report import crowding_plots as plots
from bipole.report.charts import colour, literal, panels
from bipole.report.page import Block, Folded, Picture, Section, chart, render
from bipole.report.verdicts import headline, methods, pair_scores, sentences
from bipole.stimuli.crowding.display import thumbnail
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry

WIDTH = 11.0  # Inches.
MOST_BARS = 120
FIGURES = {
    "fig3a.svg": "As the paper's Fig. 3a: accuracy with more and more identical flankers, at the "
    "headline layer, with 95% intervals. People improve as flankers are added.",
    "fig3b.svg": f"As the paper's Fig. 3b: the displays (at most {MOST_BARS}) by number of cells. "
    "An asterisk marks mixed shapes, and the dashed lines are the means.",
    "layers.svg": "Accuracy by layer. The headline layer is shaded.",
    "people.svg": "The models beside people: taller is harder. Compare bars only within an "
    "experiment, between two thin lines.",
}

Thumbnails = Mapping[str, NDArray[Any]]


def _per_model(
    accuracy: pd.DataFrame,
    draw: Callable[[Axes, pd.DataFrame, Sequence[Configuration]], Axes],
    shown: Sequence[Configuration],
    pictures: Thumbnails,
) -> Figure:
    models = list(headline(accuracy).groupby("model", sort=False))
    width = min(WIDTH, 2.5 + 0.6 * len(shown))
    figure, axes = panels(len(models), 1, (width, 2.1 + 0.9 / len(models)))
    for ax, (model, rows) in zip(axes, models, strict=True):
        draw(ax, rows.set_index("config"), shown)
        ax.set_title(literal(f"{model}, {rows['layer'].iloc[0]}"), fontsize=10, loc="left")
    plots.thumbnails(axes[-1], [pictures[c.name] for c in shown], 62 * width / len(shown))
    return figure


def _layers(accuracy: pd.DataFrame, configurations: Sequence[Configuration]) -> Figure:
    compared = contrasts(configurations)
    series = {
        "vernier alone": ["vernier"],
        "fewest flankers": [name for _, name in compared["crowding"]],
        "most flankers": [name for name, _ in compared["uncrowding"]],
    }
    models = list(accuracy.groupby("model", sort=False))
    columns = min(len(models), 2)
    figure, axes = panels(-(-len(models) // columns), columns, (WIDTH / 2 + 1 / columns, 3.4))
    for ax, (model, rows) in zip(axes, models, strict=False):
        plots.by_layer(ax, rows, {label: names for label, names in series.items() if names})
        ax.set_title(literal(model), fontsize=10, loc="left")
    axes[-1].set_visible(len(axes) == len(models))
    handles = axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=3, frameon=False)
    return figure


def beside_people(accuracy: pd.DataFrame, human: pd.DataFrame, pictures: Thumbnails) -> Figure:
    """People's thresholds over each model's error rate, on the displays that have both."""
    human = human.sort_values(["group", "experiment"], ascending=False, kind="stable")[:MOST_BARS]
    ends = list(human.groupby(["group", "experiment"], sort=False).size().cumsum())
    models = list(headline(accuracy).groupby("model", sort=False))
    width = min(WIDTH, 2.5 + 0.6 * len(human))
    figure, axes = panels(len(models) + 1, 1, (width, 1.45 + 0.9 / len(models)), share=False)
    plots.difficulty(axes[0], human["threshold"], None, "0.35", ends)
    axes[0].set_title("people", fontsize=10, loc="left")
    axes[0].set_ylabel("threshold")
    for index, (ax, (model, rows)) in enumerate(zip(axes[1:], models, strict=True)):
        found = (
            100 * rows.set_index("config").loc[human["config"], ["accuracy", "ci_low", "ci_high"]]
        )
        errors = np.abs(found[["ci_high", "ci_low"]].T - found["accuracy"])
        plots.difficulty(ax, 100 - found["accuracy"], errors, colour(index), ends)
        ax.set_title(literal(model), fontsize=10, loc="left")
        ax.set(ylabel="errors (%)", ylim=(0, 70))
    shown = [pictures[name] for name in human["config"]]
    plots.thumbnails(axes[-1], shown, 62 * width / len(shown), upright=len(shown) <= 10)
    return figure


def figures(
    tables: Tables, configurations: Sequence[Configuration], geometry: Geometry, human: pd.DataFrame
) -> dict[str, Picture]:
    """The charts, by file name."""
    pictures = {c.name: thumbnail(c, geometry).numpy() for c in configurations}
    rows = [c for c in configurations if isinstance(c.flankers, Grid) and c.flankers.is_uniform_row]
    families = list(dict.fromkeys(c.base or c.name for c in rows))
    rows.sort(key=lambda c: (families.index(c.base or c.name), plots.size_of(c)))
    rows = [configurations[0], *rows][:MOST_BARS]
    by_size = sorted(configurations, key=plots.size_of)[:MOST_BARS]
    drawn = (
        _per_model(tables.accuracy, plots.by_shape, rows, pictures),
        _per_model(tables.accuracy, plots.by_size, by_size, pictures),
        _layers(tables.accuracy, configurations),
        beside_people(tables.accuracy, human, pictures),
    )
    return {name: chart(FIGURES[name], figure) for name, figure in zip(FIGURES, drawn, strict=True)}


def page(
    tables: Tables, charts: Mapping[str, Picture], design: Design, notes: Sequence[str]
) -> str:
    """The verdicts first, then the evidence, then the methods."""
    people: list[Block] = [charts["people.svg"]]
    if not tables.pairs.empty:
        people += [pair_scores(tables.pairs), Folded("Every pair", headline(tables.pairs))]
    if not tables.thresholds.empty:
        people += ["Offsets in pixels for 75% correct:", headline(tables.thresholds)]
    people.append(
        "A human pair is two flanked displays of one experiment whose thresholds differ 1.5-fold "
        "or more. The built-in thresholds, in seconds of arc, were measured at the Laboratory of "
        "Psychophysics, EPFL, and published by Doerig et al. (2019), PLoS Comput Biol 15(5)."
    )
    flankers: list[Block] = [
        charts["fig3a.svg"],
        charts["fig3b.svg"],
        "Differences in accuracy. Crowding: alone less flanked. Uncrowding: most flankers less "
        "fewest. Number: every larger display less its central shape alone. Arrangement: identical "
        "less mixed flankers.",
        headline(tables.contrasts),
        Folded("Accuracy at the headline layer", headline(tables.accuracy)),
    ]
    sections = [
        Section("More flankers", flankers),
        Section("Layer by layer", [charts["layers.svg"], Folded("Verdicts", tables.verdicts)]),
        Section("Beside people", people),
        Section("Methods", [methods(tables, design)]),
    ]
    return render("Crowding test", [*sentences(tables), *notes], sections)
