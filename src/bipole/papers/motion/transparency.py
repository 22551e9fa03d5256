"""Section 5.1.2: two sheets of dots in one place."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor

from bipole.circuit.integration import gaussian_mean
from bipole.io.images import to_grey
from bipole.measure.effects import Effect, at_least, at_most
from bipole.measure.flow import direction, turn
from bipole.measure.intervals import range_of
from bipole.models.motion.layers import STAGE
from bipole.models.motion.readouts import two_velocities
from bipole.papers.experiment import Experiment, Outcome
from bipole.papers.motion import common
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving, scenes

SIZE, FRAMES, DOTS, SPEED = 64, 7, 100, 3.0
ANGLES = (0, 10, 20, 30, 45, 60, 90, 180)
DIAMETERS = (4, 8, 16, 32)


def _read(films: Tensor, settings: Settings, lesions: Sequence[str]) -> Tensor:
    """The two velocities `(B, 2, 2)` in the middle of the display.

    Without the wide cells they are read from MT, over a field of the same size.
    """
    *_, last = common.model(settings, lesions).watch(films.to(settings.device).unbind(1))
    assert last.motion
    mt = last.motion.mt
    wide = last.layers or mt._replace(
        activity=gaussian_mean(mt.activity, STAGE.field, STAGE.shrink)
    )
    middle = wide.activity[..., 3:5, 3:5].mean((2, 3), keepdim=True)
    return two_velocities(wide._replace(activity=middle))[..., 0, 0].cpu()


def _judge(found: Tensor, truth: Tensor) -> tuple[list[bool], list[bool]]:
    """A trial is separated if it has two velocities, and right if both are within 15° and 30%."""
    misses = turn(direction(found, 2)[:, :, None], truth[:, None]).abs().nan_to_num(180)
    two = found.isfinite().all(2).all(1)
    right = two & (misses.amin(1).amax(1) < 15) & (misses.amin(2).amax(1) < 15)
    return two.tolist(), (right & ((found.norm(dim=2) / SPEED - 1).abs() < 0.3).all(1)).tolist()


def _sheets(directions: Tensor, coherence: float, seed: int) -> Tensor:
    steps = torch.stack([moving.heading(way, SPEED) for way in directions.tolist()])
    return moving.dots(SIZE, steps.repeat(FRAMES - 1, DOTS // 2, 1), seed, coherence)


def _reflection(directions: Tensor, seed: int) -> Tensor:
    """Two textures, of which the second has a fifth of the contrast."""
    steps = [moving.heading(way, SPEED).expand(FRAMES - 1, 2) for way in directions.tolist()]
    strong, faint = (
        scenes.pan(to_grey(scenes.dead_leaves(96, 96, 2 * seed + n)), (SIZE, SIZE), own)
        for n, own in enumerate(steps)
    )
    return (5 * strong + faint) / 6


def run(settings: Settings) -> Outcome:
    """A series that is named after a lesion repeats another with that lesion."""
    means = [turned + 45 * n for turned in common.turns(settings) for n in range(4)]
    distance = torch.hypot(*moving.axes(SIZE))
    cases = [("angle", angle, SIZE) for angle in ANGLES]
    cases += [("no V1:layers", angle, SIZE) for angle in ANGLES if angle >= 60]
    cases += [("patch", 90, diameter) for diameter in DIAMETERS]
    cases += [(series, 90, SIZE) for series in ("incoherent", "faint", "no layers:V1")]
    rows = []
    for series, angle, diameter in cases:
        truth = torch.tensor([[mean - angle / 2, mean + angle / 2] for mean in means])
        shown = list(enumerate(truth, 100 * settings.seed))
        if series in ("faint", "no layers:V1"):
            films = torch.stack([_reflection(pair, seed) for seed, pair in shown])
        else:
            films = torch.stack(
                [_sheets(pair, series != "incoherent", seed) for seed, pair in shown]
            )
            films = films * (diameter / 2 - distance + 0.5).clamp(0, 1)
        lesions = [series.removeprefix("no ")] if series.startswith("no ") else []
        trials = zip(means, *_judge(_read(films, settings, lesions), truth), strict=True)
        rows += [(series, angle, diameter, mean % 360, *verdict) for mean, *verdict in trials]
    columns = ["series", "angle", "diameter", "direction", "separated", "both_right"]
    table = pd.DataFrame(rows, columns=columns)
    by_angle, by_size = (table[table["series"] == name] for name in ("angle", "patch"))
    merged = 1 - by_angle[by_angle["angle"].between(10, 20)]["separated"].mean()
    apart = by_angle[by_angle["angle"] >= 60]["both_right"].mean()
    sizes = by_size.groupby("diameter")["both_right"].mean()
    single = by_angle[by_angle["angle"] == 0]["separated"].mean()
    right = table.groupby("series")["both_right"].mean()
    shares = {
        "sheets 10 to 20° apart merge": (merged, at_least(90)),
        "sheets 60° or more apart separate, with both directions right": (apart, at_least(90)),
        "in the smallest patch they seldom do": (sizes.iloc[0], at_most(49)),
        "in the largest patch they do": (sizes.iloc[-1], at_least(90)),
        "control: one sheet is not read as two": (single, at_most(10)),
        "control: incoherent dots give no true pair": (right["incoherent"], at_most(10)),
        "control, no V1:layers: MT alone misses a sheet": (right["no V1:layers"], at_most(89)),
        "a faint texture is found under a strong one": (right["faint"], at_least(90)),
        "control, no layers:V1: the faint one is missed": (right["no layers:V1"], at_most(49)),
    }
    effects = [
        Effect(name, range_of(100 * share), "% of trials", criterion)
        for name, (share, criterion) in shares.items()
    ]
    plots = [
        Plot("Two velocities against the angle", "angle", "separated", table=by_angle),
        Plot("Both directions against the patch's size", "diameter", "both_right", table=by_size),
    ]
    return Outcome(table, effects, plots)


EXPERIMENT = Experiment(
    "transparency",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "Two sheets of dots merge into one motion at a small angle, and separate at a large one.",
    run,
)
