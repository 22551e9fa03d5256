"""The page of `bipole sweep`."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from bipole.paradigms.crowding.occlusion import SUM
from bipole.paradigms.paradigm import Plot
from bipole.paradigms.registry import paradigms
from bipole.report import battery, reproduce
from bipole.report.charts import figure_of, message
from bipole.report.page import Section, chart, render
from bipole.report.verdicts import headline, pair_scores


def summary(cells: int, failed: Mapping[str, str]) -> list[str]:
    """How many cells are done, and which are not."""
    causes = [f"Failed, {name}: {cause}" for name, cause in failed.items()]
    return [f"{cells - len(failed)} of {cells} cells are done.", *causes]


def ranking(tables: Mapping[str, pd.DataFrame], settings: Sequence[str]) -> pd.DataFrame:
    """Models and settings by agreement with people: pairs reproduced minus reversed, per pair.

    The counts are means over the seeds, and a verdict that differs between seeds lists each.
    """
    verdicts = headline(tables["verdicts"])
    keys = ["model", *(name for name in settings if name in verdicts)]

    def each(values: pd.Series) -> str:
        return ", ".join(values.unique())

    table = verdicts.groupby(keys, sort=False).agg(
        seeds=("seed", "nunique"),
        layer=("layer", each),
        crowding=("crowding", each),
        uncrowding=("uncrowding", each),
    )
    totals = pair_scores(tables["pairs"], keys).set_index(keys).reindex(table.index, fill_value=0)
    table = table.join(totals.div(table["seeds"], axis=0).astype(float))
    table["agreement"] = (table["reproduced"] - table["reversed"]) / table["pairs"]
    return table.sort_values("agreement", ascending=False, kind="stable").reset_index()


def overview(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """One chart for the tables of a sweep, or of a single run of any experiment."""
    if "ranking" in tables:
        plot = Plot("", "model", "agreement", kind="bar", reference=0)
        return figure_of(plot, tables["ranking"])
    if "accuracy" in tables:
        shown = headline(tables["accuracy"])
        return figure_of(Plot("", "config", "accuracy", "model", kind="bar"), shown)
    if "shares" in tables:
        shown = tables["shares"].query("layer == @SUM and measure == 'logit'")
        return figure_of(Plot("", "config", "outside_patch", "model", kind="bar"), shown)
    if "effects" in tables and "scores" in tables:
        return battery.scoreboard(tables["effects"], tables["scores"], list(paradigms()))
    if "effects" in tables:
        return reproduce.tally(tables["effects"])
    return message("There is no table of an experiment to draw.")


def page(tables: Mapping[str, pd.DataFrame], cells: int, failed: Mapping[str, str]) -> str:
    """The merged results of whichever experiment was swept."""
    sections = []
    if "ranking" in tables:
        note = "Agreement is the share of human pairs reproduced minus the share reversed."
        figure = chart("Agreement with people", overview(tables))
        sections.append(Section("Models against people", [note, tables["ranking"], figure]))
    if "shares" in tables:
        summed = tables["shares"][tables["shares"]["layer"] == SUM]
        sections.append(Section("Weight outside the central shape", [summed]))
    if "scores" in tables and "effects" in tables:
        sections += battery.sections(tables, paradigms())
    elif "effects" in tables:
        sections.append(Section("Effects", [tables["effects"]]))
    return render("Sweep", summary(cells, failed), sections)
