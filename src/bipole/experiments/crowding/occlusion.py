"""Experiment 2: which parts of a display do a network's answers rest on?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipole.experiments.crowding.cost import announce
from bipole.experiments.crowding.design import Design
from bipole.experiments.crowding.observer import Observer, Subject
from bipole.experiments.crowding.study import SELECTION_TRIALS, by_vernier
from bipole.experiments.crowding.training import Readout
from bipole.measure.verdicts import decodable
from bipole.progress import progress
from bipole.stimuli.crowding.display import Stream
from bipole.stimuli.crowding.flankers import Configuration
from bipole.stimuli.crowding.occluders import Occluders, occluders
from bipole.stimuli.crowding.sets import named, row

CUT = 0.4  # The share of a map's peak below which the paper hides it.
SUM = "sum"
SIDES = (-1.0, 1.0)


def paper_stimuli(further: bool = False) -> list[Configuration]:
    """The four main stimuli, and if asked the eight of the supplement."""
    found = named("vernier", "1_square", "7_square", "7_alt_square_star")
    if further:
        for shape in ("circle", "hexagon"):
            found += [row(shape, 1), row(shape, 7), row(shape, 7, "star")]
        found += named("3x7_star_columns", "3x7_star_checker")
    return found


@dataclass(frozen=True)
class Scores:
    """The paper's score for each layer and occluder, averaged over both sides and the repeats.

    It is the change in the evidence for the correct side: negative where the occluder hurts.
    """

    probability: NDArray[Any]
    logit: NDArray[Any]


@dataclass(frozen=True)
class Occlusion:
    """One display's scores under noise patches, under the null, and with whole shapes hidden.

    The null's patches bring new noise and leave the ink, so it shows what noise alone would do.
    """

    picture: NDArray[Any]
    occluders: dict[str, Occluders]
    scores: dict[str, Scores]


def frozen_images(observer: Observer, configuration: Configuration) -> tuple[Tensor, Tensor]:
    """The ink of the left and the right display, (2, 1, H, W), and the noise that each keeps."""
    display = observer.display
    offset = display.geometry.offsets[-1]
    ink = torch.stack([display.picture(configuration, side * offset) for side in SIDES])
    return ink[:, None], display.noise(Stream.OCCLUDE, 0, len(SIDES))


def occluded(
    observer: Observer, ink: Tensor, noise: Tensor, masks: Occluders, keep_ink: bool = False
) -> Iterator[Tensor]:
    """Batches of one frozen image, each with fresh noise in one occluder's place."""
    for start in range(0, len(masks), observer.batch):
        hidden = masks.masks(start, observer.batch).to(ink.device)[:, None]
        fresh = observer.display.noise(Stream.PATCH, start, len(hidden))
        yield torch.where(hidden, fresh + ink * keep_ink, ink + noise)


def _changes(
    observer: Observer, group: Sequence[Readout], whole: Tensor, batches: Iterator[Tensor]
) -> Iterator[Tensor]:
    """The change in the evidence for "right", in probability and in logits, for each batch."""
    before = observer.margins(whole[None], group)
    for images in batches:
        after = observer.margins(images, group)
        # The two outputs' probabilities differ by tanh of half their logits' difference.
        yield torch.stack([(after / 2).tanh() - (before / 2).tanh(), after - before]).cpu()


def occlude(
    observer: Observer, configurations: Sequence[Configuration], patch: int = 6, stride: int = 1
) -> dict[str, Occlusion]:
    """Slide a noise patch over each display. All layers and repeats share each network pass."""
    masks = {c.name: occluders(observer.display, c, patch, stride) for c in configurations}
    parts: dict[tuple[str, str], list[Tensor]] = {}
    total = len(SIDES) * sum(len(kind) for kinds in masks.values() for kind in kinds.values())
    for group in observer.trained():
        with progress(label=f"{observer.name}: occluding", total=total, unit="image") as bar:
            for configuration in configurations:
                inks, noises = frozen_images(observer, configuration)
                for kind, placed in masks[configuration.name].items():
                    sides = []
                    for side, ink, noise in zip(SIDES, inks, noises, strict=True):
                        batches = occluded(observer, ink, noise, placed, keep_ink=kind == "null")
                        changes = _changes(observer, group, ink + noise, batches)
                        sides.append(side * torch.cat(list(changes), dim=-1))
                        bar.update(len(placed))
                    parts.setdefault((configuration.name, kind), []).append(
                        torch.stack(sides).mean(0)
                    )

    def scores(name: str, kind: str) -> Scores:
        joined = torch.cat(parts[name, kind], dim=1).unflatten(1, (len(observer.layers), -1))
        return Scores(*joined.mean(2).numpy())

    return {
        c.name: Occlusion(
            observer.display.picture(c).cpu().numpy(),
            masks[c.name],
            {kind: scores(c.name, kind) for kind in masks[c.name]},
        )
        for c in configurations
    }


def outside_share(scores: NDArray[Any], placed: Occluders) -> NDArray[Any]:
    """The share of each map's weight from occluders that miss the central shape.

    Weight is the squared score, so that a wide field of small scores does not outweigh a peak.
    """
    weight = scores.astype(float) ** 2
    total = weight.sum(-1)
    return weight[..., placed.outside].sum(-1) / np.where(total > 0, total, np.nan)


def occlusion_study(
    subject: Subject,
    configurations: Sequence[Configuration],
    design: Design,
    patch: int = 6,
    stride: int = 1,
) -> tuple[dict[str, NDArray[Any]], pd.DataFrame]:
    """The maps, and the share of each that lies outside the central shape.

    The arrays are named `CONFIG/picture` and `CONFIG/OCCLUDER/MEASURE`. The latter are (layers + 1,
    H, W), and their last map is the sum over the layers that decode the lone vernier.
    """
    maps: dict[str, NDArray[Any]] = {}
    rows = []
    for family in by_vernier(configurations):
        observer = Observer(subject, family, design)
        design = replace(design, layers=tuple(observer.layers))
        announce(observer, len(family) * observer.protocol.trials)
        found = occlude(observer, family, patch, stride)
        lone = observer.respond(family[:1], SELECTION_TRIALS, Stream.SELECT)
        useful = np.array([decodable(hits[family[0].name]) for hits in lone.values()])
        maps["layers"] = np.array([*observer.layers, SUM])
        for name, result in found.items():
            maps[f"{name}/picture"] = result.picture
            for measure in ("probability", "logit"):
                shares = {}
                for kind, placed in result.occluders.items():
                    scores = getattr(result.scores[kind], measure)
                    scores = np.vstack([scores, scores[useful].sum(0)])
                    maps[f"{name}/{kind}/{measure}"] = placed.paint(scores)
                    shares[kind] = outside_share(scores, placed)
                labels: dict[str, Any] = {"model": subject.name, "config": name, "measure": measure}
                labels |= {"layer": maps["layers"], "decodable": [*useful, useful.any()]}
                rows.append(pd.DataFrame(labels | {f"outside_{k}": v for k, v in shares.items()}))
    maps["configs"] = np.array([configuration.name for configuration in configurations])
    return maps, pd.concat(rows, ignore_index=True)
