"""Section 5.1.2: two sheets of dots in one place."""

import pandas as pd
import torch

from bipole.measure.effects import Effect, at_least, at_most
from bipole.measure.flow import direction, turn
from bipole.measure.intervals import range_of
from bipole.models.motion import Population, Preset
from bipole.models.motion.readouts import two_velocities
from bipole.papers.experiment import Experiment, Outcome
from bipole.papers.motion import common
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving

SIZE, FRAMES, DOTS, SPEED = 64, 7, 100, 3.0
ANGLES = (0, 10, 20, 30, 45, 60, 90, 180)
DIAMETERS = (4, 8, 16, 32)


def _read(films: torch.Tensor, settings: Settings, preset: Preset) -> torch.Tensor:
    """The two velocities `(B, 2, 2)` of the MT cells in the middle of the display."""
    *_, last = common.watch(films, settings, preset)
    middle = last.mt.activity[..., 3:5, 3:5].mean((2, 3), keepdim=True)
    return two_velocities(Population(middle, last.mt.velocities))[..., 0, 0].cpu()


def run(settings: Settings, preset: Preset = "layers") -> Outcome:
    """A trial is separated if it has two velocities, and right if both are within 15° and 30%."""
    means = [turned + 45 * n for turned in common.turns(settings) for n in range(4)]
    distance = torch.hypot(*moving.axes(SIZE))
    cases = [("angle", angle, SIZE, 1.0) for angle in ANGLES]
    cases += [("patch", 90, diameter, 1.0) for diameter in DIAMETERS] + [
        ("incoherent", 90, SIZE, 0.0)
    ]
    rows = []
    for series, angle, diameter, coherence in cases:
        truth = torch.tensor([[mean - angle / 2, mean + angle / 2] for mean in means])
        films = []
        for n, pair in enumerate(truth.tolist()):
            steps = torch.stack([moving.heading(way, SPEED) for way in pair])
            steps = steps.repeat(FRAMES - 1, DOTS // 2, 1)
            films.append(moving.dots(SIZE, steps, 100 * settings.seed + n, coherence))
        window = (diameter / 2 - distance + 0.5).clamp(0, 1)
        found = _read(torch.stack(films) * window, settings, preset)
        misses = turn(direction(found, 2)[:, :, None], truth[:, None]).abs().nan_to_num(180)
        two = found.isfinite().all(2).all(1)
        right = two & (misses.amin(1).amax(1) < 15) & (misses.amin(2).amax(1) < 15)
        right &= ((found.norm(dim=2) / SPEED - 1).abs() < 0.3).all(1)
        trials = zip(means, two.tolist(), right.tolist(), strict=True)
        rows += [(series, angle, diameter, mean % 360, *verdict) for mean, *verdict in trials]
    columns = ["series", "angle", "diameter", "direction", "separated", "both_right"]
    table = pd.DataFrame(rows, columns=columns)
    by_angle, by_size = (table[table["series"] == name] for name in ("angle", "patch"))
    merged = 1 - by_angle[by_angle["angle"].between(10, 20)]["separated"].mean()
    apart = by_angle[by_angle["angle"] >= 60]["both_right"].mean()
    sizes = by_size.groupby("diameter")["both_right"].mean()
    single = by_angle[by_angle["angle"] == 0]["separated"].mean()
    chance = table[table["series"] == "incoherent"]["both_right"].mean()
    shares = {
        "sheets 10 to 20° apart merge": (merged, at_least(90)),
        "sheets 60° or more apart separate, with both directions right": (apart, at_least(90)),
        "in the smallest patch they seldom do": (sizes.iloc[0], at_most(49)),
        "in the largest patch they do": (sizes.iloc[-1], at_least(90)),
        "control: one sheet is not read as two": (single, at_most(10)),
        "control: incoherent dots give no true pair": (chance, at_most(10)),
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
