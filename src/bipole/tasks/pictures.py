"""`bipole stimuli`: the crowding displays as picture files."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from bipole.io.images import write_png
from bipole.io.results import ResultFolder
from bipole.paradigms.crowding.study import by_vernier
from bipole.stimuli.crowding.display import Display, smallest_canvas
from bipole.tasks.crowding_inputs import Configs, make_design, read_configurations


def save_stimuli(
    out: str | Path, configs: Configs = "shapes", *, seed: int = 0, **geometry: Any
) -> pd.DataFrame:
    """Write each display with a left and a right vernier of each given offset; list the files."""
    drawing = make_design(seed, "cpu", geometry).geometry
    rows: list[tuple[str, str, float]] = []
    sizes = 1 if geometry.get("offsets") is None else len(drawing.offsets)
    options = {"configs": configs} | asdict(drawing)
    families = by_vernier(read_configurations(configs))
    with ResultFolder(out, "stimuli", options=options, seed=seed, device="cpu") as folder:
        for family in families:
            display = Display(
                drawing, smallest_canvas(family, drawing), large=family[0].large, seed=seed
            )
            offsets = display.trials(2 * sizes)["offset"]
            for configuration in family:
                safe = re.sub(r"[^\w-]+", "_", configuration.name)[:50]
                stem = f"{len(rows) // len(offsets):03}_{safe}"
                (images,) = display.test(configuration, len(offsets), len(offsets))
                for index, (offset, image) in enumerate(zip(offsets, images, strict=True)):
                    side = "right" if offset > 0 else "left"
                    size = f"_{abs(offset):g}px" if index > 1 else ""
                    rows.append((f"{stem}_{side}{size}.png", configuration.name, offset))
                    write_png(folder.path(rows[-1][0]), image.permute(1, 2, 0).numpy())
        table = pd.DataFrame(rows, columns=["file", "config", "offset"])
        folder.table("stimuli.csv", table)
    return table
