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
from bipole.paradigms.crowding.human import OWN_GROUP, People
from bipole.paradigms.crowding.tables import Tables
from bipole.report import crowding_plots as plots
from bipole.report.charts import colour, literal, panels
from bipole.report.methods import methods, sizes
from bipole.report.page import Block, Folded, Picture, Section, render
from bipole.report.verdicts import headline, pair_scores, sentences
from bipole.stimuli.crowding.display import thumbnail
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import BLACK, WHITE, Geometry

WIDTH = 11.0  # Inches.
MOST_BARS = 120
FIGURES = {
    "people": "Taller bars are harder displays, which are drawn underneath, on their sides if they "
    "are many. People's bars are thresholds: the smallest offset that they can read. Compare bars "
    "only within an experiment, between two thin lines.",
    "fig3a": "Accuracy as more and more identical flankers are added, with 95% intervals. Each "
    "colour is one shape. People get better from left to right within a colour.",
    "fig3b": f"Accuracy on each display (at most {MOST_BARS}), by its number of shapes. An "
    "asterisk marks mixed shapes, and the dashed lines are the means.",
    "layers": "Accuracy at each layer, from the image inwards. The headline layer is shaded.",
}
QUESTION = (
    "The question: does the model crowd as people do? In the corner of the eye, people read a "
    "small target badly when another shape, a flanker, surrounds it. That is crowding. When more "
    "such flankers are added, they read it well again. That is uncrowding."
)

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
        "target alone": [configurations[0].name],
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
    # A user's thresholds may be in any unit, so each group of data gets a scale of its own.
    several = human["group"].nunique() > 1 and (human["group"] == OWN_GROUP).any()
    scale = human.groupby("group")["threshold"].transform("max") if several else 1
    plots.difficulty(axes[0], human["threshold"] / scale, None, "0.35", ends)
    axes[0].set_title("people", fontsize=10, loc="left")
    axes[0].set_ylabel("relative threshold" if several else "threshold")
    for index, (ax, (model, rows)) in enumerate(zip(axes[1:], models, strict=True)):
        found = (
            100 * rows.set_index("config").loc[human["config"], ["accuracy", "ci_low", "ci_high"]]
        )
        errors = np.abs(found[["ci_high", "ci_low"]].T - found["accuracy"])
        plots.difficulty(ax, 100 - found["accuracy"], errors, colour(index), ends)
        ax.set_title(literal(model), fontsize=10, loc="left")
        ax.set(ylabel="errors (%)", ylim=(0, 120 - 100 * rows["chance"].iloc[0]))
    shown = [pictures[name] for name in human["config"]]
    plots.thumbnails(axes[-1], shown, 62 * width / len(shown), upright=len(shown) <= 10)
    return figure


def _thumbnail(configuration: Configuration, geometry: Geometry) -> NDArray[Any]:
    """White on black is printed as black on white, and other colours as they are."""
    pixels = thumbnail(configuration, geometry).clamp(0, 1).permute(1, 2, 0).numpy()
    return (
        1 - pixels**0.5
        if configuration.within(geometry).colours == (BLACK, WHITE, WHITE)
        else pixels
    )


def figures(
    tables: Tables, configurations: Sequence[Configuration], geometry: Geometry, people: People
) -> dict[str, tuple[Figure, pd.DataFrame]]:
    """Each chart, and the table that it draws. Without human data there is no chart of people."""
    pictures = {c.name: _thumbnail(c, geometry) for c in configurations}
    rows = [c for c in configurations if isinstance(c.flankers, Grid) and c.flankers.is_uniform_row]
    families = list(dict.fromkeys(c.base or c.name for c in rows))
    rows.sort(key=lambda c: (families.index(c.base or c.name), plots.size_of(c)))
    rows = [configurations[0], *rows][:MOST_BARS]
    by_size = sorted(configurations, key=plots.size_of)[:MOST_BARS]
    accuracy = tables.accuracy.assign(chance=geometry.target.chance)
    chosen = headline(accuracy)
    drawn = {
        name: (
            _per_model(accuracy, draw, shown, pictures),
            chosen[chosen["config"].isin([c.name for c in shown])],
        )
        for name, draw, shown in (
            ("fig3a", plots.by_shape, rows),
            ("fig3b", plots.by_size, by_size),
        )
    }
    drawn["layers"] = _layers(accuracy, configurations), accuracy
    human = people.thresholds[["group", "experiment", "config", "threshold"]]
    flanked = human["config"].isin([c.name for c in configurations if c.flankers])
    human = human[flanked.groupby([human["group"], human["experiment"]]).transform("any")]
    if len(human):
        drawn["people"] = beside_people(accuracy, human, pictures), chosen.merge(human)
    return drawn


def _beside_people(tables: Tables) -> list[Block]:
    blocks: list[Block] = []
    if not tables.pairs.empty:
        blocks += [
            "A human pair is two flanked displays of one experiment, of which people find one at "
            "least 1.5 times as hard. The model reproduces the pair if it reliably finds the same "
            "one harder, and reverses it if it reliably finds the other harder. The pair is "
            "untestable if the model can only guess on both.",
            pair_scores(tables.pairs),
            Folded("Every pair", headline(tables.pairs)),
        ]
    if not tables.scores.empty:
        blocks += [
            "Agreement is the correlation between the model's error rate and the logarithm of "
            "people's threshold. The ceiling is what one half of the observers reaches against the "
            "other, corrected for halving. The error is what a straight line between the two "
            "leaves.",
            headline(tables.scores),
        ]
    if not tables.thresholds.empty:
        blocks += [
            "The model's threshold is the offset at which it is halfway from guessing to perfect.",
            headline(tables.thresholds),
        ]
    if not tables.human.empty:
        blocks.append(Folded("Your observers' thresholds", tables.human))
    credit = (
        "The built-in thresholds, in seconds of arc, were measured at the Laboratory of "
        "Psychophysics, EPFL, and published by Doerig et al. (2019), PLoS Comput Biol 15(5)."
    )
    return [*blocks, credit] if blocks else ["No human thresholds are known for these displays."]


def page(
    tables: Tables,
    charts: Mapping[str, Picture],
    design: Design,
    configurations: Sequence[Configuration],
    notes: Sequence[str],
) -> str:
    """The question, the answer and one picture; then the evidence, the methods and the layers."""
    first = "people" if "people" in charts else "fig3a"
    flankers: list[Block] = [
        "The model's answers come from decoders: small networks that are trained to name the "
        "target from the activity of one layer. They never see a flanked target in training. The "
        "headline layer is the one that speaks for the model: on separate trials, one square "
        "crowded it, but not down to guessing.",
        *(charts[name] for name in ("fig3a", "fig3b") if name != first),
        "The table gives differences in accuracy, with 95% intervals. Crowding is the accuracy on "
        "the lone target minus that with one flanker. Uncrowding is the accuracy with the most "
        "flankers minus that with one. Number compares every larger display with its central shape "
        "alone, and arrangement compares identical with mixed flankers. Mixed grids compares the "
        "displays that people find easy with hard ones that have equally many shapes.",
        headline(tables.contrasts),
        Folded("Accuracy at the headline layer", headline(tables.accuracy)),
    ]
    shown = sizes(design.geometry, configurations)
    sections = [
        Section("In one picture", [charts[first]]),
        Section("More flankers", flankers),
        Section("Beside people", _beside_people(tables)),
        Section(
            "Methods", [methods(tables, design), Folded("Each display's sizes and colours", shown)]
        ),
        Section("Layer by layer", [charts["layers"], Folded("Verdicts", tables.verdicts)]),
    ]
    return render("Crowding test", [QUESTION, *sentences(tables), *notes], sections)
