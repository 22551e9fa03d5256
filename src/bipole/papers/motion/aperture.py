"""Fig. 8a: line ends correct the motion of a bar's centre."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bipole.measure.flow import direction, turn
from bipole.models.motion import FRAME_MS, Preset
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.stimuli import moving

SIZE, FRAMES = 88, 15
LENGTHS = (25, 32, 39, 46)
TRUE = 45.0
SOLVED = 0.8 * TRUE
PURSUIT_MS = 40.0


def velocity_at(flow: Tensor, turned: float, along: float) -> Tensor:
    """The decoded velocity `(T, 2)` of the place that lies `along` the bar from its centre."""
    x, y = moving.axes(SIZE, turned)
    travelled = 2 * (torch.arange(FRAMES - 1) - (FRAMES - 1) / 2).view(-1, 1, 1, 1)
    near = torch.exp(-((x - travelled) ** 2 + (y - travelled - along) ** 2) / 4)
    return common.mean_over(flow, near)


def angles_of(velocity: Tensor, turned: float) -> np.ndarray:
    return turn(direction(velocity, 1), turned).numpy()


def _solved_at(angles: np.ndarray) -> float:
    """The time at which the direction first comes 80% of the way, or infinity."""
    reached = np.maximum.accumulate(np.append(0, angles))
    if reached[-1] < SOLVED:
        return np.inf
    frame = int(np.argmax(reached >= SOLVED))
    return FRAME_MS * float(np.interp(SOLVED, reached[frame - 1 : frame + 1], [frame - 1, frame]))


def _pursue(velocity: Tensor) -> Tensor:
    """The velocity of an eye that follows the decoded one with some inertia."""
    eye = [torch.zeros(2)]
    for target in velocity:
        eye.append(eye[-1].lerp(target, 1 - float(np.exp(-FRAME_MS / PURSUIT_MS))))
    return torch.stack(eye[1:])


def run(settings: Settings, preset: Preset = "paper") -> Outcome:
    """Bars of four lengths move at 45 degrees to their normal."""
    turns = common.turns(settings)
    parts, times, near_ends = [], [], []
    for turned in turns:
        films = common.with_noise((moving.bar(SIZE, FRAMES, n, turned) for n in LENGTHS), settings)
        intact = common.flows(films, settings, preset)
        cut = common.flows(films[:1], settings, preset, ["feedback"])
        for name, flows in (("intact", intact), ("no feedback", cut)):
            for length, flow in zip(LENGTHS, flows, strict=False):
                centre = velocity_at(flow, turned, 0)
                part = {"model": name, "turned": turned, "length": length}
                course = {
                    "time_ms": FRAME_MS * np.arange(1, FRAMES),
                    "direction": angles_of(centre, turned),
                    "pursuit_direction": angles_of(_pursue(centre), turned),
                }
                parts.append(pd.DataFrame(part | course))
        times.append([_solved_at(angles_of(velocity_at(f, turned, 0), turned)) for f in intact])
        ends = (velocity_at(intact[-1], turned, side * LENGTHS[-1] / 3) for side in (-1, 1))
        near_ends.append(max(_solved_at(angles_of(end, turned)) for end in ends))
    table = pd.concat(parts, ignore_index=True)
    solved = pd.DataFrame({"length": LENGTHS, "time_to_solve_ms": np.mean(times, 0)})
    seen = table[table["model"] == "intact"]
    return Outcome(
        table,
        _effects(table, np.array(times), np.array(near_ends)),
        [
            Plot("The bar's centre", "time_ms", "direction", "length", "model", reference=TRUE),
            Plot("Time against length", "length", "time_to_solve_ms", table=solved),
            Plot("Pursuit", "time_ms", "pursuit_direction", "length", reference=TRUE, table=seen),
        ],
        films={"The longest bar and its decoded motion": common.animation(films[-1], intact[-1])},
    )


def _effects(table: pd.DataFrame, times: np.ndarray, near_ends: np.ndarray) -> list[Effect]:
    intact, cut = (table[table["model"] == name] for name in ("intact", "no feedback"))
    first, last = (
        intact[intact["time_ms"] == intact["time_ms"].agg(end)] for end in ("min", "max")
    )
    unaided = cut.groupby("turned")["direction"].mean()
    mean = times.mean(0)
    grows = bool(np.isfinite(times).all() and (np.diff(times) > 0).all())
    fit = np.corrcoef(LENGTHS, mean)[0, 1] ** 2 if grows else 0.0
    return [
        Effect(
            "the centre turns from normal to true motion",
            "under 15° at first, and within 8° of 45° at the end",
            f"{common.span(first['direction'])}°, then {common.span(last['direction'])}°",
            first["direction"].max() < 15 and (last["direction"] - TRUE).abs().max() < 8,
        ),
        Effect(
            "the correction spreads from the ends",
            "places near both ends are solved before the centre",
            f"{near_ends.mean():.0f} ms against {mean[-1]:.0f} ms",
            bool((near_ends < times[:, -1]).all()),
        ),
        Effect(
            "the time grows linearly with length",
            "longer for each longer bar, with R² above 0.95",
            f"{', '.join(f'{time:.0f}' for time in mean)} ms, R² {fit:.3f}",
            fit > 0.95,
        ),
        Effect(
            "a short bar takes 60-80 ms", "60 to 80 ms", f"{mean[0]:.0f} ms", 60 <= mean[0] <= 80
        ),
        Effect(
            "control: without feedback the centre keeps the normal motion",
            "under 22.5°, the halfway direction",
            f"{common.span(unaided)}°",
            unaided.max() < TRUE / 2,
        ),
    ]


EXPERIMENT = Experiment(
    "aperture",
    "Schmid, Jarvers & Neumann 2023, Fig. 8a",
    "The centre of a moving bar first signals motion along its normal. Feedback spreads the true "
    "motion from the ends, which takes longer on a longer bar.",
    run,
)
