"""Experiment 2: which parts of a display do a network's answers rest on?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipole.io.cache import cache_key
from bipole.measure.verdicts import decodable
from bipole.paradigms.crowding.cost import announce
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.observer import Observer, Series
from bipole.paradigms.crowding.study import SELECTION_TRIALS, by_vernier
from bipole.stimuli.crowding.display import Display, Stream
from bipole.stimuli.crowding.flankers import Configuration
from bipole.stimuli.crowding.occluders import Occluders, occluders
from bipole.stimuli.crowding.sets import named, row
from bipole.subjects.protocols import FeatureSubject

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


def frozen_images(display: Display, configuration: Configuration) -> tuple[Tensor, Tensor]:
    """The ink of the left and the right display, (2, 1, H, W), and the noise that both keep.

    With one noise for both, whatever a patch does regardless of the vernier cancels between the
    sides. The expected score is that of two separate noises, and it varies far less.
    """
    offset = display.geometry.offsets[-1]
    ink = torch.stack([display.picture(configuration, side * offset) for side in SIDES])
    return ink[:, None], display.noise(Stream.OCCLUDE, 0, 1)[0]


def _occluded(
    display: Display, image: Tensor, under: Tensor, placed: Occluders, batch: int
) -> Iterator[Tensor]:
    """Batches of one frozen `image`, each with `under` and fresh noise in one occluder's place."""
    for start in range(0, len(placed), batch):
        hidden = placed.masks(start, batch).to(image.device)[:, None]
        yield torch.where(hidden, under + display.noise(Stream.PATCH, start, len(hidden)), image)


def _series(
    display: Display, configuration: Configuration, kinds: dict[str, Occluders]
) -> Iterator[Series]:
    """Both sides as they are, and then each side under each kind of occluder."""
    inks, noise = frozen_images(display, configuration)
    yield Series(cache_key(inks), len(SIDES), (inks + noise).split)
    for kind, placed in kinds.items():
        for ink in inks:
            under = ink * (kind == "null")
            key = cache_key(ink, under, torch.from_numpy(placed.corners), placed.size)
            yield Series(key, len(placed), partial(_occluded, display, ink + noise, under, placed))


def _scores(before: Tensor, after: Tensor) -> Scores:
    """From the evidence for "right", (sides, layers, repeats, occluders)."""
    # The two outputs' probabilities differ by tanh of half their logits' difference.
    changes = torch.stack([(after / 2).tanh() - (before / 2).tanh(), after - before])
    return Scores(*(torch.tensor(SIDES)[:, None, None, None] * changes).mean((1, 3)).numpy())


def occlude(
    observer: Observer, configurations: Sequence[Configuration], patch: int = 6, stride: int = 1
) -> dict[str, Occlusion]:
    """Slide a noise patch over each display. All layers and repeats share each network pass."""
    display = observer.display
    masks = [(c, occluders(display, c, patch, stride)) for c in configurations]
    series = [one for c, kinds in masks for one in _series(display, c, kinds)]
    evidence = iter(observer.evidence(series, "occluding", similar=True))
    found = {}
    for c, kinds in masks:
        before = next(evidence).movedim(-1, 0)[..., None]
        scores = {k: _scores(before, torch.stack([next(evidence) for _ in SIDES])) for k in kinds}
        found[c.name] = Occlusion(display.picture(c).cpu().numpy(), kinds, scores)
    return found


def outside_share(scores: NDArray[Any], placed: Occluders) -> NDArray[Any]:
    """The share of each map's weight from occluders that miss the central shape.

    Weight is the squared score, so that a wide field of small scores does not outweigh a peak.
    """
    weight = scores.astype(float) ** 2
    total = weight.sum(-1)
    return weight[..., placed.outside].sum(-1) / np.where(total > 0, total, np.nan)


def occlusion_study(
    subject: FeatureSubject,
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
