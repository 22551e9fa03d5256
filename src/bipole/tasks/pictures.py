"""`bipole stimuli`: the crowding displays as picture files, with a table that PsychoPy can run."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import pandas as pd
from torch import Tensor

from bipole.io.images import write_png
from bipole.io.results import ResultFolder
from bipole.paradigms.crowding.bench import by_vernier
from bipole.stimuli.crowding.canvas import smallest_canvas
from bipole.stimuli.crowding.display import Display
from bipole.stimuli.crowding.flankers import Configuration
from bipole.stimuli.crowding.geometry import Geometry
from bipole.tasks.configurations import Configs, read_configurations
from bipole.tasks.settings import ColourLike, input_files, make_design, recorded, settings_among


def _safe(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:50]


def _pictures(
    configurations: Sequence[Configuration], geometry: Geometry, sizes: int, seed: int
) -> Iterator[tuple[dict[str, Any], Tensor]]:
    """Each display with each answer at the first `sizes` offsets, and its row of the table."""
    target, number = geometry.target, 0
    keys = ascii_lowercase if target.pictures else target.answers
    for family in by_vernier(configurations):
        canvas = smallest_canvas(family, geometry)
        display = Display(geometry, canvas, large=family[0].large, seed=seed)
        trials = display.trials(display.answers * sizes)
        for configuration in family:
            ppd = configuration.within(geometry).screen.ppd
            (images,) = display.test(configuration, len(trials), len(trials))
            for trial, image in zip(trials.itertuples(), images, strict=True):
                answer = target.answers[trial.answer]
                size = f"_{abs(trial.offset):g}" if trial.level else ""
                key = f"_{keys[trial.answer]}" if target.pictures else ""
                stem = f"{number:03}_{_safe(configuration.name)}{key}_{_safe(answer)}{size}"
                yield (
                    {
                        "file": f"{stem}.png",
                        "config": configuration.name,
                        "offset": trial.offset,
                        "answer": answer,
                        "corrAns": keys[trial.answer],
                        "width_deg": round(canvas[1] / ppd, 4),
                        "height_deg": round(canvas[0] / ppd, 4),
                    },
                    image,
                )
            number += 1


def _for_psychopy(table: pd.DataFrame) -> pd.DataFrame:
    """PsychoPy runs a cell in brackets as Python, and takes one like `1,5` for a number."""
    names = table["config"].str.replace(r"^(?=[\[(]|[-+\d.,e]+$)", "'", regex=True)
    return (
        table.assign(config=names).drop(columns="answer").rename(columns={"file": "picture_file"})
    )


def save_stimuli(
    out: str | Path,
    configs: Configs = "shapes",
    *,
    display: str = "paper",
    target: str | Sequence[str | Path] = "vernier",
    cell: int | str | None = None,
    spacing: int | str | None = None,
    stroke: float | str | None = None,
    jitter: int | str | None = None,
    noise: float = 0.1,
    offsets: Sequence[float | str] | None = None,
    background: ColourLike | None = None,
    target_colour: ColourLike | None = None,
    flanker_colour: ColourLike | None = None,
    tilt: float | str = 0.0,
    ppd: float | None = None,
    eccentricity: float | str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Save each display with each answer, at every offset that is given, as a PNG file.

    The options are those of `crowding`. `conditions.csv` lists the files for PsychoPy.

    Returns:
        A row for each file, with its display, offset, answer and size in degrees.
    """
    design = make_design(seed, "cpu", settings_among(locals()))
    sizes = 1 if offsets is None else len(design.geometry.offsets)
    configurations = read_configurations(configs, design.geometry)
    options = {"configs": configs} | recorded(design)["geometry"]
    inputs = input_files(target, configs)
    rows = []
    with ResultFolder(
        out, "stimuli", options=options, seed=seed, device="cpu", inputs=inputs
    ) as folder:
        for row, image in _pictures(configurations, design.geometry, sizes, seed):
            write_png(folder.path(row["file"]), image.permute(1, 2, 0).numpy())
            rows.append(row)
        table = pd.DataFrame(rows)
        folder.table("stimuli.csv", table.drop(columns="corrAns"))
        folder.table("conditions.csv", _for_psychopy(table))
    return table.drop(columns="corrAns")
