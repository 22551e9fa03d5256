"""Fig. 11: adaptation to skewed scenes, in five variants of the model.

The original protocols and human data are not available. The protocol here is ours.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from bipole.circuit import resize
from bipole.circuit.population import DIRECTIONS, compass
from bipole.errors import UserError
from bipole.io.images import to_grey
from bipole.io.video import Clip
from bipole.measure.effects import Criterion, Effect, at_least, at_most
from bipole.measure.intervals import range_of
from bipole.measure.psychometric import fit_cumulative_gaussian
from bipole.models.motion import MotionModel, MotionState
from bipole.models.motion.parameters import FAST_SYNAPSE, PRESETS, SLOW_SYNAPSE
from bipole.models.motion.readouts import prefers
from bipole.papers.experiment import Experiment, Outcome
from bipole.papers.motion import common
from bipole.papers.motion.exposure import ADAPTING_MS, rest
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving, scenes

SIZE, SCENES, DOTS, PROBE_FRAMES = 32, 4, 28, 4
SKEWS = {"up": 25.0, "none": 0.0, "down": -25.0}
EXPOSURES = {8: "1 s", 48: "6 s", 240: "30 s"}
DELAYS_S = (0.1, 5.0)
ANGLES = (-24.0, -8.0, 8.0, 24.0)
SIDES = {"right": 0.0, "left": 180.0}
VARIANTS = {
    "1: no feedback, fast": (FAST_SYNAPSE, None, ["feedback"]),
    "2: no feedback, slow": (SLOW_SYNAPSE, None, ["feedback"]),
    "3: fast feedforward": (FAST_SYNAPSE, None, []),
    "4: slow feedback": (None, SLOW_SYNAPSE, []),
    "5: both": (FAST_SYNAPSE, SLOW_SYNAPSE, []),
    "control: fixed synapses": (None, None, []),
}


def adapting_scenes(settings: Settings) -> list[Tensor]:
    """Grey films twice the display's size, in which no direction is favoured up or down."""
    frames, side = max(EXPOSURES) + 1, 2 * SIZE
    if settings.video:
        shown = [_square(frame.image, side) for frame in islice(Clip(settings.video), frames)]
        if len(shown) < 2:
            raise UserError(f"{settings.video} has fewer than two frames")
        there_and_back = torch.cat(shown + shown[-2:0:-1])
        film = there_and_back[torch.arange(frames) % len(there_and_back)]
        return [film, film.flip(-1), film.flip(-2), film.flip(-2, -1)]
    films = []
    for n in range(SCENES):
        picture = to_grey(scenes.dead_leaves(128, 128, 100 * settings.seed + n))
        steps = scenes.wandering(frames, 2.2, settings.seed)
        steps = torch.view_as_real(torch.view_as_complex(steps) * 1j**n)
        films.append(scenes.pan(picture, (side, side), steps))
    return films


def _square(image: Tensor, side: int) -> Tensor:
    """The middle square of a frame, in grey and shrunk to `side`."""
    short = min(image.shape[-2:])
    top, left = ((n - short) // 2 for n in image.shape[-2:])
    return resize(to_grey(image)[..., top : top + short, left : left + short], (side, side))


def _probes(settings: Settings) -> dict[tuple[str, float], Tensor]:
    """Dots whose directions scatter around each angle. Every skew gets the same ones."""
    random = np.random.default_rng(settings.seed)
    scatter = random.normal(0, 30, (SCENES, DOTS // 2))
    scatter = np.concatenate([scatter, -scatter], 1)
    probes = {}
    for side, turned in SIDES.items():
        for angle in ANGLES:
            films = []
            for n, offsets in enumerate(scatter):
                steps = torch.stack([moving.heading(turned + angle + o, 2.5) for o in offsets])
                steps = steps.expand(PROBE_FRAMES - 1, -1, -1)
                films.append(moving.dots(SIZE, steps, 100 * settings.seed + n))
            probes[side, angle] = torch.stack(films * len(SKEWS), 1).to(settings.device)
    return probes


def _answers(
    model: MotionModel, state: MotionState | None, probes: dict[tuple[str, float], Tensor]
) -> list[tuple[str, str, float, float]]:
    """How often each probe is judged to lie counter-clockwise of horizontal: up, on the right."""
    rows = []
    for (side, angle), film in probes.items():
        *_, last = model.watch(film, state)
        assert last.motion
        upward = prefers(last.motion.mt, moving.heading(SIDES[side] + 90))
        shares = upward.view(len(SKEWS), -1).mean(1).tolist()
        rows += [(skew, side, angle, share) for skew, share in zip(SKEWS, shares, strict=True)]
    return rows


def _statistics(adaptors: Tensor, settings: Settings) -> pd.DataFrame:
    """The share of each direction in the scenes, as a fixed feedforward model sees it."""
    lesions = ["feedback", "adaptation", "V1:layers", "surround:V1", "prior:V1", "junction:V1"]
    motions = list(common.watch(adaptors[:96].transpose(0, 1), settings, lesions))
    activity = torch.stack([motion.mt.activity.sum((2, 3)) for motion in motions]).sum(0).cpu()
    headings = normalize(motions[0].mt.velocities[0, :, :, 0, 0].cpu(), dim=1)
    cells = activity @ (headings @ compass().T).relu() ** 8
    cells = cells.view(len(SKEWS), -1, DIRECTIONS).sum(1)
    directions = np.arange(DIRECTIONS) * 360 / DIRECTIONS
    return pd.concat(
        pd.DataFrame({"skew": skew, "direction": directions, "share": (own / own.sum()).numpy()})
        for skew, own in zip(SKEWS, cells, strict=True)
    )


def run(settings: Settings) -> Outcome:
    """Adapt, show a blank for 0.1 s or 5 s, and probe. Shifts are relative to a fresh model."""
    middle = slice(SIZE // 2, SIZE // 2 + SIZE)
    films = adapting_scenes(settings)
    skewed = [scenes.skew(f, angle)[..., middle, middle] for angle in SKEWS.values() for f in films]
    adaptors, probes = torch.stack(skewed, 1).to(settings.device), _probes(settings)
    rows = []
    for name, (forward, back, lesions) in VARIANTS.items():
        parameters = replace(PRESETS["paper"], feedforward_synapse=forward, feedback_synapse=back)
        model = common.model(settings, [*lesions, "V1:layers"], parameters)
        rows += [(name, "none", 0.0, *row) for row in _answers(model, None, probes)]
        for count, state in enumerate(model.watch(adaptors, dt=ADAPTING_MS), 1):
            for delay in DELAYS_S if count in EXPOSURES else ():
                answers = _answers(model, rest(model, state, delay), probes)
                rows += [(name, EXPOSURES[count], delay, *row) for row in answers]
    keys = ["variant", "exposure", "delay_s", "skew", "side"]
    answers_table = pd.DataFrame(rows, columns=[*keys, "angle", "share_upward"])
    fits = [
        (
            *key,
            fit_cumulative_gaussian(part["angle"].to_numpy(), part["share_upward"].to_numpy())[0],
        )
        for key, part in answers_table.groupby(keys, sort=False)
    ]
    table = pd.DataFrame(fits, columns=[*keys, "pse"])
    fresh = table.groupby(["variant", "skew", "side"])["pse"].transform("first")
    table = table.assign(shift=table["pse"] - fresh)[table["exposure"] != "none"]
    statistics = _statistics(adaptors, settings)
    curves = answers_table.query("exposure == '30 s' and delay_s < 1 and side == 'right'")
    plots = [
        Plot("Directions in the scenes", "direction", "share", "skew", table=statistics),
        Plot("Answers after 30 s", "angle", "share_upward", "skew", "variant", table=curves),
        *(
            Plot(
                f"Shift of the point of subjective equality after a blank of {delay:g} s",
                *("exposure", "shift", "skew", "variant"),
                kind="bar",
                table=table[table["delay_s"] == delay],
            )
            for delay in DELAYS_S
        ),
    ]
    return Outcome(table, _effects(table, statistics), plots)


def _effects(table: pd.DataFrame, statistics: pd.DataFrame) -> list[Effect]:
    shifts = table.pivot_table("shift", ["variant", "exposure", "delay_s", "side"], "skew")
    size = (shifts["up"] - shifts["down"]) / 2
    both, (now, later) = size["5: both"], DELAYS_S
    brief, long = both["1 s"], both["30 s"]
    final = shifts.xs(("5: both", "30 s", now))
    diagonal = statistics["share"] * np.sin(np.radians(2 * statistics["direction"]))
    tilt = diagonal.groupby(statistics["skew"].to_numpy()).sum()
    kept = {name: own[later] / own[now] for name, own in (("brief", brief), ("long", long))}
    shifted = {
        "variant 5 shifts upwards after 30 s of up-skew": (final["up"], at_least(1.0)),
        "it shifts downwards after down-skew": (final["down"], at_most(-1.0)),
        "it shifts after 1 s": (brief[now], at_least(0.5)),
        "it shifts more after 30 s than after 1 s": (long[now] - brief[now], at_least(0.1)),
        "control: fixed synapses do not shift": (
            size["control: fixed synapses"],
            Criterion(-0.1, 0.1),
        ),
    }
    return [
        Effect(
            "each skew tilts a scene's directions towards its diagonal",
            range_of([tilt["up"] - tilt["none"], tilt["none"] - tilt["down"]]),
            "in the mean of sin 2θ",
            at_least(0.01),
        ),
        *(Effect(name, range_of(by), "degrees", rule) for name, (by, rule) in shifted.items()),
        Effect(
            "scenes without skew shift it much less",
            range_of(final["none"].abs() / long[now]),
            "of the shift with skew",
            Criterion(0, 0.5),
        ),
        Effect(
            "more of the shift is left after 5 s if the exposure was long",
            range_of(100 * (kept["long"] - kept["brief"])),
            "points",
            at_least(1.0),
        ),
    ]


EXPERIMENT = Experiment(
    "skew",
    "Schmid, Jarvers & Neumann 2023, Fig. 11",
    "Watching skewed scenes shifts the direction that looks horizontal. Fast feedforward synapses "
    "give a prompt shift, and slow feedback synapses a lasting one.",
    run,
)
