"""The page of `bipole reproduce`."""

from collections.abc import Mapping

import pandas as pd

from bipole.papers.experiment import Experiment, Outcome
from bipole.report.charts import figure_of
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
