"""`bipole crowding`: test vision networks against people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from bipole.allocator import reusing_memory
from bipole.devices import DeviceLike
from bipole.errors import look_up
from bipole.io.results import ResultFolder, optional_folder
from bipole.paradigms.crowding.bench import by_vernier
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.human import PAIR_RATIO, People, published
from bipole.paradigms.crowding.study import Study
from bipole.paradigms.crowding.tables import Tables
from bipole.report.charts import Figure
from bipole.report.crowding import FIGURES, figures, page
from bipole.report.page import chart, pdf
from bipole.report.verdicts import sentences
from bipole.stimuli.crowding.canvas import smallest_canvas
from bipole.stimuli.crowding.flankers import Configuration
from bipole.subjects.names import Models, load_networks, weights_of
from bipole.tasks.configurations import Configs, read_configurations
from bipole.tasks.own_observers import read_observers
from bipole.tasks.result import Result
from bipole.tasks.settings import ColourLike, input_files, make_design, recorded, settings_among


@dataclass(frozen=True, repr=False, kw_only=True)
class Crowding(Tables, Result):
    """What `crowding` found. Each table has the columns of the CSV file of its name.

    Attributes:
        accuracy: The share of right answers for each model, layer and display.
        verdicts: Whether each layer shows crowding and uncrowding.
        contrasts: The differences in accuracy behind those verdicts.
        pairs: How each layer orders each pair of displays that people order clearly.
        responses: Every trial, with a hit or a miss for each decoder.
        decoders: How each layer's decoders were trained.
        scores: Each layer's agreement with people.
        thresholds: The thresholds, if they were asked for.
        human: Your own observers' thresholds, if you gave any.
        notes: Remarks on the input.
    """

    notes: tuple[str, ...]
    _charts: Callable[[Tables], dict[str, tuple[Figure, pd.DataFrame]]]

    def plot(self, chart: str | None = None) -> Figure:
        """Draw the models beside people or, without human data, their accuracy on each display.

        Args:
            chart: `people`; `fig3a` for accuracy against the number of like flankers; `fig3b` for
                accuracy on each display; or `layers` for accuracy at each layer.
        """
        drawn = self._charts(self)
        return look_up("chart", chart or ("people" if "people" in drawn else "fig3b"), drawn)[0]

    def __str__(self) -> str:
        return "\n".join([*sentences(self), *self.notes])


def _unpaired(own: People | None, configurations: Sequence[Configuration]) -> tuple[str, ...]:
    if own is None or not own.pairs(configurations).empty:
        return ()
    return (
        "Your human data yield no pair: that needs two flanked displays of one experiment whose "
        f"thresholds differ {PAIR_RATIO}-fold or more.",
    )


def _write(
    folder: ResultFolder,
    result: Crowding,
    configurations: Sequence[Configuration],
    design: Design,
) -> None:
    for name, table in result.by_name().items():
        folder.table(f"{name}.csv", table)
    charts = {}
    for name, (figure, table) in result._charts(result).items():
        charts[name] = chart(FIGURES[name], figure)
        folder.path(f"{name}.svg").write_bytes(charts[name].content)
        folder.path(f"{name}.pdf").write_bytes(pdf(figure))
        folder.table(f"{name}.csv", table)
    folder.text("report.html", page(result, charts, design, configurations, result.notes))


@reusing_memory()
@torch.inference_mode(False)  # The decoders need gradients, whatever the caller's mode.
def crowding(
    models: Models = "resnet50",
    *,
    configs: Configs = "shapes",
    thresholds: bool = False,
    human: str | Path | None = None,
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
) -> Crowding:
    """Measure crowding and uncrowding in each layer of each model, and score it against people.

    The networks stay frozen. Small decoders learn to name the target from each layer's activity,
    and are then tested on targets among flankers. A size is in pixels, or is text with a unit, such
    as `"2deg"`. A colour is a grey level from 0 to 1, `"#rrggbb"`, or red, green and blue.

    Args:
        models: A model's name, or a module or function that takes images `(B, C, H, W)`; a list of
            those; or a dict that names them. Your modules are left as they were.
        configs: The displays: a built-in set, a CSV file, or a dict from names to flankers.
        thresholds: Also find the offset at which each display is read halfway from chance.
        human: A CSV file or a folder with your own observers' thresholds or trials.
        layers: The layers to read. The default is up to 16 blocks.
        trials: Test trials for each display. The default is 256, and 6,400 in the paper's protocol.
        repeats: Decoders for each layer, which differ in their initial weights.
        protocol: `fast`, or `paper` for the authors' decoder and training.
        images: The most training images. The default is 7,680 in the fast protocol.
        learning_rate: The decoders' learning rate, if not the protocol's.
        canvas: The images' height and width. The default is the smallest that fits the displays.
        precision: `float32`, `bfloat16`, `int8`, or `auto` for the fastest that the device has. A
            rounded form is used only if it leaves the layers nearly as they are.
        memory: Gigabytes that the decoders may take. The default is half of the device's.
        input_sd: What the images are divided by, if not the SD that the network's library uses.
        finetune: First train a copy of the network itself on the task.
        display: `paper` for the layout that networks saw, or `people` for the one that people saw.
        target: `vernier`, `gabor`, `t`, `c`, `letters`, `letters:DHK`, or paths of pictures.
        cell: The size of each flanker. The default is 18 pixels.
        spacing: The gap between flankers. The default is none.
        stroke: The width of lines. The default is 1 pixel.
        jitter: How far each outer flanker may move at random. The default is not at all.
        noise: The SD of the pixel noise, where black is 0 and white is 1.
        offsets: The vernier's offsets, the Gabor's tilts in degrees, or other targets' contrasts.
        background: The default is black, and grey for a Gabor.
        target_colour: The default is white.
        flanker_colour: The default is white.
        tilt: Degrees by which the flankers turn about the target, counter-clockwise.
        ppd: Pixels per degree of visual angle. By default a cell is 2.25°.
        eccentricity: Degrees by which the target lies to the right of the image's centre.
        weights: A checkpoint to load into the one network among the models.
        weights_key: Which set of weights to take, if the checkpoint holds several.
        lesions: Pathways to cut in the grouping circuit of a `grouping+MODEL`.
        seed: The seed of every random draw.
        device: Where to compute. The default is a GPU if there is one.
        out: A folder for the tables, charts and report. Without it, nothing is written.

    Returns:
        The tables of all models. Printing them gives the verdicts.

    Examples:
        >>> import bipole
        >>> from torch import nn
        >>> net = nn.Sequential(nn.Conv2d(3, 8, 7, stride=2), nn.ReLU())
        >>> rows = {"three": "square square square"}
        >>> result = bipole.crowding(net, configs=rows, trials=16, images=64)
        >>> len(result.accuracy)  # The lone target, one square, and three.
        3
    """
    design = make_design(seed, device, settings_among(locals()))
    task = design.geometry.target
    configurations = read_configurations(configs, design.geometry)
    own = None if human is None else read_observers(human, configurations, task.chance)
    people = published(configurations if task.name == "vernier" else [])
    people = own + people if own else people
    canvas = design.canvas or smallest_canvas(by_vernier(configurations)[0], design.geometry)
    subjects = load_networks(models, weights_of(weights, weights_key), lesions)
    for subject in subjects[1:]:  # A layer that a later model lacks should not waste a run.
        if subject.module is not subjects[0].module:
            subject.network(canvas, design.layers)
    options: dict[str, Any] = {"models": [subject.name for subject in subjects], "configs": configs}
    options |= {"thresholds": thresholds, "human": human}
    options |= {"weights": weights, "weights_key": weights_key}
    wanted = {"thresholds": thresholds, "human": own}
    tables = [name for name in Tables.__dataclass_fields__ if wanted.get(name, True)]
    drawn = [f"{name}.{kind}" for name in FIGURES for kind in ("svg", "pdf", "csv")]
    with optional_folder(
        out,
        "crowding",
        options=options | recorded(design),
        lesions=lesions,
        seed=seed,
        device=design.device,
        inputs=input_files(target, configs, human, weights),
        expect=["report.html", *drawn, *(f"{name}.csv" for name in tables)],
    ) as folder:
        studies: dict[torch.nn.Module, Study] = {}
        runs = []
        for subject in subjects:
            if subject.module not in studies:
                studies[subject.module] = Study(subject, configurations, design)
            study = studies[subject.module]
            runs.append(study.tables(subject.name, subject.front, people, thresholds).by_name())
        joined = {
            name: pd.concat([run[name] for run in runs], ignore_index=True) for name in runs[0]
        }
        if own:
            means = own.thresholds.assign(observer="all")
            each = own.by_observer[own.by_observer["observer"] != ""]
            joined["human"] = pd.concat([means, each], ignore_index=True).drop(columns="group")
        result = Crowding(
            **joined,
            notes=_unpaired(own, configurations),
            _charts=partial(
                figures, configurations=configurations, geometry=design.geometry, people=people
            ),
        )
        if folder:
            _write(folder, result, configurations, design)
    return result
