"""`bipole crowding`: test vision networks against people."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import nn

from bipole.devices import DeviceLike
from bipole.io.results import optional_folder
from bipole.paradigms.crowding.human import PAIR_RATIO, human_pairs
from bipole.paradigms.crowding.study import Tables, by_vernier, study
from bipole.report.crowding import FIGURES, figures, page
from bipole.report.verdicts import sentences
from bipole.stimuli.crowding.display import smallest_canvas
from bipole.stimuli.crowding.flankers import Configuration
from bipole.subjects.names import Models, load_networks, weights_of
from bipole.subjects.networks.network import Network
from bipole.tasks.crowding_inputs import (
    Configs,
    make_design,
    read_configurations,
    read_human,
)


@dataclass(frozen=True)
class Crowding(Tables):
    """Every model's tables, and `notes` on the input. Printing it gives the verdicts."""

    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([*sentences(self), *self.notes])


def _unpaired(people: pd.DataFrame, configurations: Sequence[Configuration]) -> tuple[str, ...]:
    flanked = [configuration.name for configuration in configurations if configuration.flankers]
    if "yours" in human_pairs(people, flanked)["group"].to_numpy():
        return ()
    return (
        "Your human data yield no pair: that needs two flanked displays of one experiment whose "
        f"thresholds differ {PAIR_RATIO}-fold or more.",
    )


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
    **settings: Any,
) -> Crowding:
    """Measure crowding and uncrowding in each layer of each model, and score it against people.

    `models` is a name, an `nn.Module`, a list of them, or a dict that names them; the caller's
    modules are left as they were. `configs` is a built-in set, a CSV file or a dict of flankers.
    `settings` are the fields of `Design` (such as `layers`, `trials`, `repeats` and `protocol`)
    and of `Geometry` (`cell`, `spacing`, `stroke`, `noise`, `jitter` and `offsets`).
    """
    design = make_design(seed, device, settings)
    configurations = read_configurations(configs)
    people = read_human(human, configurations)
    canvas = design.canvas or smallest_canvas(by_vernier(configurations)[0], design.geometry)
    subjects = load_networks(models, weights_of(weights, weights_key), lesions)
    for subject in subjects[1:]:  # A layer that a later model lacks should not waste a run.
        Network(subject.module, canvas, design.layers)
    options: dict[str, Any] = {"models": [subject.name for subject in subjects], "configs": configs}
    options |= {
        "thresholds": thresholds,
        "human": human,
        "weights": weights,
        "weights_key": weights_key,
    }
    tables = [name for name in Tables.__annotations__ if thresholds or name != "thresholds"]
    with optional_folder(
        out,
        "crowding",
        options=options | asdict(design),
        lesions=lesions,
        seed=seed,
        device=design.device,
        inputs=[path for path in (configs, human, weights) if isinstance(path, str | Path)],
        expect=["report.html", *FIGURES, *(f"{name}.csv" for name in tables)],
    ) as folder:
        shared = (configurations, design, people, thresholds, dict[nn.Module, str]())
        runs = [study(subject, *shared).by_name() for subject in subjects]
        result = Crowding(
            **{name: pd.concat([run[name] for run in runs], ignore_index=True) for name in tables},
            notes=() if human is None else _unpaired(people, configurations),
        )
        if folder:
            for name, table in result.by_name().items():
                folder.table(f"{name}.csv", table)
            charts = figures(result, configurations, design.geometry, people)
            for name, picture in charts.items():
                folder.path(name).write_bytes(picture.content)
            folder.text("report.html", page(result, charts, design, result.notes))
    return result
