"""A crowding study in words."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bipole.paradigms.crowding.tables import Tables

CROWDING = {
    "present": "is crowded",
    "absent": "is not crowded",
    "inconclusive": "may or may not be crowded",
    "untestable": "cannot be tested for crowding",
}
UNCROWDING = {
    "present": "shows uncrowding",
    "absent": "shows no uncrowding",
    "inconclusive": "is inconclusive on uncrowding",
    "untestable": "cannot be tested for uncrowding",
}
OUTCOMES = ["reproduced", "reversed", "tied", "untestable"]


def headline(table: pd.DataFrame, model: str | None = None) -> pd.DataFrame:
    """The rows of the headline layers, or of one model's."""
    rows = table[table["headline"].astype(bool)].drop(columns="headline")
    return rows if model is None else rows[rows["model"] == model]


def pair_scores(pairs: pd.DataFrame, by: Sequence[str] = ("model", "group")) -> pd.DataFrame:
    """How many human pairs have each outcome at the headline layers."""
    rows = headline(pairs)
    counts = {outcome: rows["outcome"] == outcome for outcome in OUTCOMES}
    grouped = rows.assign(pairs=1, **counts).groupby(list(by), sort=False, dropna=False)
    return grouped[["pairs", *OUTCOMES]].sum().reset_index()


def _points(effects: pd.DataFrame, contrast: str, what: str) -> str:
    rows = effects[effects["contrast"] == contrast]
    if rows.empty:
        return ""
    value, low, high = 100 * rows[["difference", "ci_low", "ci_high"]].iloc[0]
    return f" {what} {value:+z.0f} points (95% interval {low:+z.0f} to {high:+z.0f})."


def _sentence(tables: Tables, verdict: Any) -> str:
    if not verdict.decodable:
        return (
            f"{verdict.model}: no verdict; the lone target is not decodable at {verdict.layer}. "
            "Try other --layers, or more --images."
        )
    effects = headline(tables.contrasts, verdict.model)
    text = (
        f"{verdict.model} {CROWDING[verdict.crowding]} and {UNCROWDING[verdict.uncrowding]}: at "
        f"{verdict.layer}, crowding is {verdict.crowding} and uncrowding is {verdict.uncrowding}."
        + _points(effects, "crowding", "Removing the flankers changes accuracy by")
        + _points(effects, "uncrowding", "Adding more changes it by")
        + _points(effects, "mixed grids", "Making a grid of mixed shapes regular changes it by")
    )
    scores = pair_scores(tables.pairs)
    for score in scores[scores["model"] == verdict.model].itertuples():
        text += f" Human pairs ({score.group}): {_pair_outcomes(score)}."
    return text


def _pair_outcomes(score: Any) -> str:
    if score.untestable == score.pairs:
        return f"all {score.pairs} are untestable, because the model is at chance on their displays"
    untestable = f", {score.untestable} untestable" if score.untestable else ""
    return f"{score.reproduced} of {score.pairs} reproduced, {score.reversed} reversed{untestable}"


def _unconverged(thresholds: pd.DataFrame) -> list[str]:
    if thresholds.empty:
        return []
    open_ = thresholds[~thresholds["converged"] | (thresholds["status"] == "not converged")]
    return [
        f"{model}: the threshold decoders have not converged, so its thresholds may be too high "
        "or missing. Try more --images, or other --layers."
        for model in open_["model"].unique()
    ]


def sentences(tables: Tables) -> list[str]:
    """Each model's verdict."""
    verdicts = [_sentence(tables, verdict) for verdict in headline(tables.verdicts).itertuples()]
    return verdicts + _unconverged(tables.thresholds)
