"""A crowding study in words."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import pandas as pd

from bipole import __version__
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.study import SELECTION_TRIALS, Tables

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
    return f" {what} {value:+.0f} points (95% interval {low:+.0f} to {high:+.0f})."


def _sentence(tables: Tables, verdict: Any) -> str:
    if not verdict.decodable:
        return (
            f"{verdict.model}: no verdict; the lone vernier is not decodable at {verdict.layer}. "
            "Try other --layers, or more --images."
        )
    effects = headline(tables.contrasts, verdict.model)
    text = (
        f"{verdict.model} {CROWDING[verdict.crowding]} and {UNCROWDING[verdict.uncrowding]}: at "
        f"{verdict.layer}, crowding is {verdict.crowding} and uncrowding is {verdict.uncrowding}."
        + _points(effects, "crowding", "Removing the flankers changes accuracy by")
        + _points(effects, "uncrowding", "Adding more changes it by")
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


def methods(tables: Tables, design: Design) -> str:
    """A methods paragraph with this run's numbers."""
    geometry, decoders, accuracy = design.geometry, tables.decoders, tables.accuracy

    def values(column: pd.Series) -> str:
        return " or ".join(map(str, column.unique()))

    kind = (
        "standardised channels, hidden units shared by all positions and a maximum over positions"
        if design.protocol == "fast"
        else "flattening, batch normalisation and one dense hidden layer"
    )
    models = ", ".join(accuracy["model"].unique())
    scalings = "; ".join(
        f"{model}: {sd}" for model, sd in decoders[["model", "input_sd"]].drop_duplicates().values
    )
    offsets = " or ".join(f"{offset:g}" for offset in geometry.offsets)
    return (
        f"We tested {models} for crowding with bipole {__version__} (PyTorch {version('torch')}, "
        f"{values(decoders['precision'])}, seed {design.seed}), after Doerig, Bornet, Choung & "
        f"Herzog (2020). Images of {values(decoders['canvas'])} pixels held a vernier offset by "
        f"{offsets} px, in strokes {geometry.stroke:g} px wide and of intensity 1, with Gaussian "
        f"noise of SD {geometry.noise:g}. Shapes filled cells of {geometry.cell} px, "
        f"{geometry.spacing} px apart and jittered by up to {geometry.jitter} px. The networks "
        f"were frozen, and their input was divided by an SD per colour channel ({scalings}). "
        f"For each layer, {design.repeats} decoders ({kind}; "
        f"{values(decoders['hidden'])} ELU units) started from different weights and were trained "
        f"with Adam (rate {values(decoders['learning_rate'])}) on the same "
        f"{decoders['images'].min():,} to {decoders['images'].max():,} images, in which the "
        f"vernier lay outside the flankers. Each of {accuracy['config'].nunique()} displays was "
        f"then shown in {values(accuracy['trials'])} trials, with the same positions, offsets and "
        "noise for all. Intervals treat both trials and decoders as random effects. The headline "
        f"layer was chosen on {SELECTION_TRIALS} separate trials each of the lone vernier and one "
        "square, in the network without any grouping circuit; the other layers' verdicts are "
        "Bonferroni-corrected. An effect was called present if it was at least 5 points and its "
        "95% interval excluded 0, and absent if the interval lay below 5 points. In these "
        "contrasts, accuracy below chance counted as chance, and a gain counted as uncrowding "
        "only if at least half of it remained after correcting for response bias with d′."
    )
