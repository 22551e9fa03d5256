"""`bipole occlusion`: map what a network's vernier answers rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from bipole.allocator import reusing_memory
from bipole.devices import DeviceLike
from bipole.errors import UserError
from bipole.io.results import optional_folder
from bipole.paradigms.crowding.occlusion import occlusion_study, paper_stimuli
from bipole.report.charts import Figure
from bipole.report.occlusion import figure, page, summary
from bipole.stimuli.crowding.sets import complete
from bipole.subjects.names import Models, load_networks, weights_of
from bipole.tasks.configurations import Configs, read_configurations
from bipole.tasks.result import Result
from bipole.tasks.settings import ColourLike, input_files, make_design, recorded, settings_among


@dataclass(frozen=True, repr=False)
class OcclusionMaps(Result):
    """What `occlusion` found.

    Attributes:
        maps: The arrays of `maps.npz`. `CONFIG/OCCLUDER/logit` is `(layers, H, W)`, and is negative
            where hiding a place hurts. The last layer is the sum of those that decode the target.
        shares: For each map, the share of its weight that lies outside the central shape.
    """

    maps: dict[str, NDArray[np.generic]]
    shares: pd.DataFrame

    def plot(self) -> Figure:
        """Draw each display's summed map for the noise patch, over the display."""
        return figure(self.maps)

    def __str__(self) -> str:
        return "\n".join(summary(self.shares))


@reusing_memory()
@torch.inference_mode(False)  # The decoders need gradients, whatever the caller's mode.
def occlusion(
    model: Models = "resnet50",
    *,
    configs: Configs = "main",
    patch: int = 6,
    stride: int = 1,
    layers: str | Sequence[str] = (),
    trials: int | None = None,
    repeats: int = 5,
    protocol: str = "fast",
    images: int | None = None,
    learning_rate: float | None = None,
    canvas: tuple[int, int] | None = None,
    precision: str = "auto",
    memory: float | None = None,
    input_sd: float | Sequence[float] | None = None,
    finetune: bool = False,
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
    weights: str | Path | None = None,
    weights_key: str | None = None,
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
) -> OcclusionMaps:
    """Hide each part of each display in turn, and measure the change in every layer's answer.

    The options that are not listed here are those of `crowding`.

    Args:
        model: A model's name, or a module or function that takes images `(B, C, H, W)`.
        configs: `main` for the paper's four displays, `further` for all its twelve, or any
            displays that `crowding` takes.
        patch: The side of the patch of noise, in pixels.
        stride: The patch's step, in pixels.
        out: A folder for the maps and the report. Without it, nothing is written.

    Returns:
        The maps, and how local each one is.

    Examples:
        >>> import bipole
        >>> from torch import nn
        >>> net = nn.Sequential(nn.Conv2d(3, 8, 7, stride=2), nn.ReLU())  # Untrained, to be quick.
        >>> result = bipole.occlusion(net, configs={"one": "square"}, stride=6, images=64)
        >>> result.maps["one/patch/logit"].ndim
        3
    """
    design = make_design(seed, device, settings_among(locals()))
    if configs in ("main", "further"):
        lone = design.geometry.target.lone_name
        configurations = complete(paper_stimuli(further=configs == "further"), lone)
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
        inputs=input_files(target, configs, weights),
        expect=["maps.npz", "shares.csv", "report.html"],
    ) as folder:
        maps, shares = occlusion_study(subject, configurations, design, patch, stride)
        if folder:
            np.savez_compressed(folder.path("maps.npz"), **maps)  # type: ignore[arg-type]
            folder.table("shares.csv", shares)
            folder.text("report.html", page(maps, shares))
    return OcclusionMaps(maps, shares)
