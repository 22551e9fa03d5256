"""The page of `bipole reproduce`."""

from collections.abc import Mapping

import pandas as pd

from bipole.papers.experiment import Experiment, Outcome
from bipole.report.charts import Figure, colour, figure_of, literal, panels
from bipole.report.page import Block, Section, chart, picture, render


def summary(effects: pd.DataFrame, not_run: Mapping[str, str]) -> list[str]:
    """How many effects hold, which do not, and what was not run."""
    failing = effects[~effects["holds"]]
    return [
        f"{len(effects) - len(failing)} of {len(effects)} effects hold.",
        *(
            f"Does not hold, in {row.experiment}: {row.effect} (measured: {row.measured})."
            for row in failing.itertuples()
        ),
        *(f"Not run, {name}: {reason}." for name, reason in not_run.items()),
    ]


def tally(effects: pd.DataFrame) -> Figure:
    """For each experiment, how many of its effects hold and how many do not."""
    counts = effects.groupby("experiment", sort=False)["holds"].agg(["sum", "size"])
    figure, (ax,) = panels(1, 1, (6.5, 1.2 + 0.28 * len(counts)))
    names = [literal(name) for name in counts.index]
    ax.barh(names, counts["size"], color=colour(1), label="does not hold")
    ax.barh(names, counts["sum"], color=colour(0), label="holds")
    ax.set_xlabel("number of effects")
    ax.locator_params("x", integer=True)
    ax.invert_yaxis()
    figure.legend(loc="outside upper right", ncols=2, frameon=False, reverse=True)
    return figure


def _section(experiment: Experiment, outcome: Outcome, effects: pd.DataFrame) -> Section:
    own = effects[effects["experiment"] == experiment.name]
    own = own[["effect", "holds", "measured", "expected", "verdict", "status"]]
    blocks: list[Block] = [experiment.claim, own]
    blocks += [chart(plot.title, figure_of(plot, outcome.table)) for plot in outcome.plots]
    blocks += [picture(caption, pixels) for caption, pixels in outcome.pictures.items()]
    return Section(f"{experiment.name} ({experiment.source})", blocks)


def page(
    outcomes: Mapping[Experiment, Outcome], effects: pd.DataFrame, not_run: Mapping[str, str]
) -> str:
    """Every experiment's claim, effects and figures, under the summary."""
    sections = [_section(experiment, outcome, effects) for experiment, outcome in outcomes.items()]
    return render("The papers' experiments, reproduced", summary(effects, not_run), sections)
