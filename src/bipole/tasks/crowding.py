"""`bipole crowding`: test vision networks against people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
import torch

from bipole.devices import DeviceLike
from bipole.io.results import ResultFolder, optional_folder
from bipole.paradigms.crowding.bench import by_vernier
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.human import PAIR_RATIO, People, published
from bipole.paradigms.crowding.study import Study
from bipole.paradigms.crowding.tables import Tables
from bipole.report.crowding import FIGURES, figures, page
from bipole.report.page import chart, pdf
from bipole.report.verdicts import sentences
from bipole.stimuli.crowding.canvas import smallest_canvas
from bipole.stimuli.crowding.flankers import Configuration
from bipole.subjects.names import Models, load_networks, weights_of
from bipole.tasks.configurations import Configs, read_configurations
from bipole.tasks.own_observers import read_observers
from bipole.tasks.settings import Settings, make_design, recorded, target_files


@dataclass(frozen=True)
class Crowding(Tables):
    """Every model's tables, and `notes` on the input. Printing it gives the verdicts."""

    notes: tuple[str, ...] = ()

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
    people: People,
) -> None:
    for name, table in result.by_name().items():
        folder.table(f"{name}.csv", table)
    charts = {}
    for name, (figure, table) in figures(result, configurations, design.geometry, people).items():
        charts[name] = chart(FIGURES[name], figure)
        folder.path(f"{name}.svg").write_bytes(charts[name].content)
        folder.path(f"{name}.pdf").write_bytes(pdf(figure))
        folder.table(f"{name}.csv", table)
    folder.text("report.html", page(result, charts, design, configurations, result.notes))


@torch.inference_mode(False)  # The decoders need gradients, whatever the caller's mode.
def crowding(
    models: Models = "resnet50",
    *,
    configs: Configs = "shapes",
    thresholds: bool = False,
    human: str | Path | None = None,
    weights: str | Path | None = None,
    weights_key: str | None = None,
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
    **settings: Unpack[Settings],
) -> Crowding:
    """Measure crowding and uncrowding in each layer of each model, and score it against people.

    `models` is a name, an `nn.Module`, a function, a list of them, or a dict that names them; the
    caller's modules are left as they were. `configs` is a built-in set, a CSV file or a dict of
    flankers. `settings` are the fields of `Design` (such as `layers`, `trials` and `finetune`) and
    of `Geometry` (such as `cell`, `target`, `background` and `ppd`).
    """
    design = make_design(seed, device, settings)
    target = design.geometry.target
    configurations = read_configurations(configs, design.geometry)
    own = None if human is None else read_observers(human, configurations, target.chance)
    people = published(configurations if target.name == "vernier" else [])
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
    inputs = [path for path in (configs, human, weights) if isinstance(path, str | Path)]
    with optional_folder(
        out,
        "crowding",
        options=options | recorded(design),
        lesions=lesions,
        seed=seed,
        device=design.device,
        inputs=[*inputs, *target_files(settings.get("target"))],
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
        result = Crowding(**joined, notes=_unpaired(own, configurations))
        if folder:
            _write(folder, result, configurations, design, people)
    return result
