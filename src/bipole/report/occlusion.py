"""The page of `bipole occlusion`: maps that the reader can switch and cut."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bipole.paradigms.crowding.occlusion import CUT, SUM
from bipole.report.charts import image_panels
from bipole.report.page import Folded, Section, render

VIEWS = {
    "patch/probability": "Noise patch, in probability (the paper's score)",
    "patch/logit": "Noise patch, in logits",
    "shapes/logit": "Whole shapes hidden, in logits",
    "null/logit": "Null: new noise, nothing hidden, in logits",
}
MARGIN = 4


def _summed(shares: pd.DataFrame) -> pd.DataFrame:
    return shares[shares["layer"] == SUM].drop(columns=["layer", "decodable"])


def _phrase(row: Any) -> str:
    whole = getattr(row, "outside_shapes", None)
    shapes = "" if pd.isna(whole) else f"; whole shapes {whole:.0%}"
    return f"{row.config} {row.outside_patch:.0%} (noise alone {row.outside_null:.0%}{shapes})"


def summary(shares: pd.DataFrame) -> list[str]:
    """Whether the maps are local, in a sentence."""
    model = shares["model"].iloc[0]
    if not shares["decodable"].any():
        return [f"{model}: no layer decodes the lone vernier, so the maps mean nothing."]
    rows = _summed(shares).query("measure == 'logit' and outside_null > 0")
    found = ", ".join(map(_phrase, rows.itertuples())) or "none, as no display reaches beyond it"
    return [f"{model}: the share of the summed map's weight outside the central shape is {found}."]


def _encoded(maps: NDArray[Any]) -> dict[str, Any]:
    """Signed bytes, each map scaled to its own peak, and those peaks."""
    peaks = np.abs(maps).max((-2, -1), keepdims=True)
    scaled = np.round(127 * maps / np.where(peaks > 0, peaks, 1)).astype(np.int8)
    return {"bytes": base64.b64encode(scaled.tobytes()).decode(), "peaks": peaks.ravel().tolist()}


def _around_ink(picture: NDArray[Any]) -> tuple[Any, ...]:
    inked = np.argwhere(picture > 0)
    low, high = (inked.min(0) - MARGIN).clip(0), inked.max(0) + MARGIN + 1
    return np.s_[..., low[0] : high[0], low[1] : high[1]]


def figure(maps: Mapping[str, NDArray[Any]]) -> Figure:
    """Each display in grey, under its summed map: in blue where the patch hurts."""
    names = [str(name) for name in maps["configs"]]
    crop = _around_ink(np.max([maps[f"{name}/picture"] for name in names], 0))
    drawn = image_panels(names, maps[f"{names[0]}/picture"][crop].shape, columns=2)
    for ax, name in zip(drawn.axes, names, strict=False):
        scores = maps[f"{name}/patch/logit"][-1][crop]
        peak = float(np.abs(scores).max()) or 1.0
        shown = ax.imshow(scores, cmap="RdBu_r", vmin=-peak, vmax=peak)
        drawn.colorbar(shown, ax=ax, label="change in logits")
        ink = maps[f"{name}/picture"][crop].clip(0, 1)
        ax.imshow(ink, cmap="gray_r", vmin=0, vmax=1, alpha=0.5 * ink)
    return drawn


def _display(name: str, maps: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    picture = maps[f"{name}/picture"]
    crop = _around_ink(picture)
    views = {view: _encoded(maps[key][crop]) for view in VIEWS if (key := f"{name}/{view}") in maps}
    height, width = picture[crop].shape
    ink = _encoded(picture[crop])["bytes"]
    return {"name": name, "height": height, "width": width, "ink": ink, "views": views}


def page(maps: Mapping[str, NDArray[Any]], shares: pd.DataFrame) -> str:
    """The maps over their stimuli, then the shares."""
    explanation = (
        "The share of a map's squared scores that comes from occluders which miss the central "
        "shape. A network is local where this is small. The null moves the same patch but only "
        "renews the noise, so it shows how much of that share needs no flanker to be hidden."
    )
    return render(
        "Occlusion maps",
        summary(shares),
        [Section("Local or global", [explanation, _summed(shares), Folded("Each layer", shares)])],
        "occlusion.html",
        displays=[_display(str(name), maps) for name in maps["configs"]],
        layers=maps["layers"].tolist(),
        views=VIEWS,
        cut=CUT,
    )
