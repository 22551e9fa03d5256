"""`bipole occlusion`: map what a network's vernier answers rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from bipole.devices import DeviceLike
from bipole.errors import UserError
from bipole.io.results import optional_folder
from bipole.paradigms.crowding.occlusion import occlusion_study, paper_stimuli
from bipole.report.occlusion import page, summary
from bipole.stimuli.crowding.sets import complete
from bipole.subjects.names import Models, load_networks, weights_of
from bipole.tasks.configurations import Configs, read_configurations
from bipole.tasks.settings import Settings, make_design, recorded, target_files


@dataclass(frozen=True)
class OcclusionMaps:
    """`maps` holds the arrays of `maps.npz`, and `shares` says how local each map is."""

    maps: dict[str, NDArray[Any]]
    shares: pd.DataFrame

    def __str__(self) -> str:
        return "\n".join(summary(self.shares))


@torch.inference_mode(False)  # The decoders need gradients, whatever the caller's mode.
def occlusion(
    model: Models = "resnet50",
    *,
    configs: Configs = "main",
    patch: int = 6,
    stride: int = 1,
    weights: str | Path | None = None,
    weights_key: str | None = None,
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
    **settings: Unpack[Settings],
) -> OcclusionMaps:
    """Hide each part of each display in turn, and measure the change in every layer's answer.

    `configs` is `main` (the paper's four stimuli), `further` (all its twelve), or anything that
    `crowding` takes, as are `settings`. Decoders that `crowding` has trained are reused.
    """
    design = make_design(seed, device, settings)
    if configs in ("main", "further"):
        target = "vernier" if design.geometry.target.name == "vernier" else "target"
        configurations = complete(paper_stimuli(further=configs == "further"), target)
    else:
        configurations = read_configurations(configs, design.geometry)
    subject, *others = load_networks(model, weights_of(weights, weights_key), lesions)
    if others:
        raise UserError("occlusion takes one model at a time")
    options = {"model": subject.name, "configs": configs, "patch": patch, "stride": stride}
    with optional_folder(
        out,
        "occlusion",
        options=options | {"weights": weights, "weights_key": weights_key} | recorded(design),
        lesions=lesions,
        seed=seed,
        device=design.device,
        inputs=[
            path
            for path in (configs, weights, *target_files(settings.get("target")))
            if isinstance(path, str | Path)
        ],
        expect=["maps.npz", "shares.csv", "report.html"],
    ) as folder:
        maps, shares = occlusion_study(subject, configurations, design, patch, stride)
        if folder:
            np.savez_compressed(folder.path("maps.npz"), **maps)  # type: ignore[arg-type]
            folder.table("shares.csv", shares)
            folder.text("report.html", page(maps, shares))
    return OcclusionMaps(maps, shares)
