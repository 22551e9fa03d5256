"""Contour integration: a path of Gabor patches in a field of randomly turned ones."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from scipy import special
from torch import Tensor

from bipole.circuit import convolve
from bipole.data import human_data
from bipole.measure.agreement import Agreement, correlation, noise_ceiling, rms
from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import mean_of
from bipole.measure.ridge import fit_differences
from bipole.paradigms.paradigm import Finding, Paradigm, Pictures, Plot, Settings, summarise
from bipole.progress import progress
from bipole.stimuli.contour_displays import CELL, CELLS, PATH_LENGTH, gabor_field
from bipole.stimuli.screen import Screen
from bipole.subjects.protocols import ContourSubject, FeatureSubject

SCREEN = Screen(ppd=32.0)
PATH_ANGLES, ELEMENT_ANGLES = (0, 15, 30, 45, 60, 75), (0, 15, 30, 90)
TRIALS = 24
NOISES = np.geomspace(0.5, 50, 60)
"""The levels of internal noise that are tried, in SDs of the evidence over pathless displays."""

Judge = Callable[[Tensor], np.ndarray]
"""From images to the evidence that each holds a path."""


def _trials(
    screen: Screen, key: Sequence[int], count: int, element_angles: Sequence[float]
) -> Iterator[tuple[int, int, Tensor]]:
    """A field without a path, and then the same field with each kind of path."""
    for trial in progress(range(count), label="path", unit="trial"):
        for angle in PATH_ANGLES:
            field = gabor_field(np.random.default_rng([*key, trial, angle]), angle)
            yield (
                trial,
                angle,
                torch.stack([field.draw(screen, e) for e in (None, *element_angles)]),
            )


def _by_strength(subject: ContourSubject) -> Judge:
    """The mean response in the strongest places of the map, as many as a path would cover.

    The map is blurred by only a quarter of the elements' spacing, so this joins nothing up.
    """

    def judge(images: Tensor) -> np.ndarray:
        local = convolve(subject.strength(images), SCREEN.ppd * CELL / 4)[..., ::4, ::4].flatten(1)
        return local.topk(local.shape[1] * PATH_LENGTH // CELLS**2).values.mean(1).numpy()

    return judge


def _by_decoder(subject: FeatureSubject, settings: Settings) -> tuple[Screen, Judge]:
    """A linear decoder of each channel's mean and peak, at the layer where that works best.

    It is trained on other fields, with paths of every bend and elements along the path. Nobody is
    told where the path is, so a grouping circuit has no target to attend to, and is left out.
    """
    side = SCREEN.side(CELLS * CELL) // (1 if settings.full else 2)
    network = subject.network((side, side), seed=settings.seed, background=SCREEN.background)
    screen = Screen(ppd=min(network.canvas) // 8 * 8 / (CELLS * CELL))

    def shown(images: Tensor) -> Tensor:
        height, width = (n - images.shape[-1] for n in network.canvas)
        padded = torch.nn.functional.pad(images, (0, width, 0, height), value=screen.background)
        return padded.expand(-1, network.channels, -1, -1).to(settings.device)

    def pooled(images: Tensor, layers: Sequence[str]) -> dict[str, np.ndarray]:
        def pool(_: str, features: Tensor) -> np.ndarray:
            return torch.cat([features.float().mean(1), features.amax(1)], 1).cpu().numpy()

        return network.read(shown(images), layers, pool)

    pairs = _trials(screen, (settings.seed, 1), TRIALS * (6 if settings.full else 2), (0,))
    network.prepare(shown(next(_trials(screen, (settings.seed, 2), 1, ELEMENT_ANGLES))[2]))
    seen = [pooled(images, list(network.layers)) for *_, images in pairs]
    fits = {name: fit_differences(np.stack([s[name] for s in seen])) for name in network.layers}
    best = max(fits, key=lambda name: fits[name].sensitivity)
    return screen, lambda images: pooled(images, [best])[best] @ fits[best].weights


def run(subject: ContourSubject | FeatureSubject, settings: Settings) -> Finding:
    """The model picks the image with more evidence, through Gaussian internal noise.

    The effects are measured with the least noise. The table's accuracy has the one level that
    brings the model nearest to people, for elements along the path.
    """
    if isinstance(subject, ContourSubject):
        screen, judge = SCREEN, _by_strength(subject)
    else:
        screen, judge = _by_decoder(subject, settings)
    rows = []
    count = TRIALS * (4 if settings.full else 1)
    for trial, angle, images in _trials(screen, (settings.seed, 0), count, ELEMENT_ANGLES):
        absent, *present = judge(images)
        rows += [(trial, angle, e, absent, p) for e, p in zip(ELEMENT_ANGLES, present, strict=True)]
    trials = pd.DataFrame(
        rows, columns=["trial", "path_angle", "element_angle", "absent", "present"]
    )
    spread = trials["absent"].std()
    flat = not spread > 1e-6 * trials["absent"].abs().mean()
    evidence = (trials["present"] - trials["absent"]) / (np.nan if flat else spread)

    people = human_data("path_angle_by_observer")
    people = people.pivot(index="observer", columns="path_angle_deg", values="accuracy")

    def curve(noise: float) -> pd.Series:
        along = special.ndtr(evidence / noise)[trials["element_angle"] == 0]
        return along.groupby(trials["path_angle"]).mean()[people.columns]

    noise = min(NOISES, key=lambda level: rms(curve(level) - people.mean()))
    table = summarise(
        trials.assign(accuracy=special.ndtr(evidence / noise)),
        ["element_angle", "path_angle"],
        "accuracy",
    )
    table["human"] = table["path_angle"].map(people.mean()).where(table["element_angle"] == 0)
    agreement = Agreement(
        correlation(curve(noise), people.mean()),
        noise_ceiling(people),
        rms(curve(noise) - people.mean()),
        "share correct",
    )
    effects = _effects(trials.assign(percent=100 * special.ndtr(evidence / NOISES[0])))
    return Finding(table.assign(internal_noise=noise), effects, {"": agreement})


def _effects(trials: pd.DataFrame) -> list[Effect]:
    def percent(element_angle: int, *path_angles: int) -> pd.Series:
        chosen = (trials["element_angle"] == element_angle) & trials["path_angle"].isin(path_angles)
        return trials[chosen].groupby("trial")["percent"].mean()

    easy = percent(0, 0, 15)
    found = Effect("a nearly straight path is found", mean_of(easy), "% correct", at_least(70.0))
    harder = {
        "a path is harder to find the more it bends": percent(0, 60, 75),
        "elements turned 30° off the path make it harder": percent(30, 0, 15),
    }
    return [
        found,
        *(
            Effect(name, mean_of(easy - other), "points", at_least(10.0)).given(easy.mean() >= 65)
            for name, other in harder.items()
        ),
    ]


def show() -> Pictures:
    field = gabor_field(np.random.default_rng(3), 15)
    return {"With a path": field.draw(SCREEN, 0), "Without one": field.draw(SCREEN, None)}


PARADIGM = Paradigm(
    "path",
    ("features", "contours"),
    "Twelve of 256 striped patches lie along a winding path. People find it easily if it turns by "
    "up to 30° from patch to patch, and not at all from 60° (78 observers of Doshi, Konkle & "
    "Alvarez 2025). Can the model tell which of two images holds the path?",
    run,
    show,
    [
        Plot(
            "The share of right answers. The element angle is how far patches are off the path.",
            *("path_angle", "accuracy", "model", "element_angle"),
            reference=0.5,
        )
    ],
)
