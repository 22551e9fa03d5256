"""The motion circuit or its twin on displays that were not fitted.

python -m benchmarks.motion_circuit paper|feedforward [battery] [gratings] [--seeds N]
"""

import argparse
import itertools
import random

import pandas as pd
import torch

from bipole.models.motion import PRESETS, MotionModel
from bipole.paradigms import flow_readout as read
from bipole.paradigms.flow_readout import SCREEN
from bipole.paradigms.paradigm import Settings
from bipole.paradigms.registry import paradigms
from bipole.stimuli import motion_displays as draw
from bipole.subjects.protocols import FlowSubject

FIRST_SEED, MS = 221, 300.0


def battery(subject, seeds):
    """On how many seeds each effect is present, and the measurements."""
    for name, paradigm in paradigms().items():
        if "flow" not in paradigm.kinds:
            continue
        findings = [paradigm.run(subject, Settings(FIRST_SEED + n)) for n in range(seeds)]
        for same in zip(*(finding.effects for finding in findings), strict=True):
            present = sum(effect.status == "present" for effect in same)
            values = [round(effect.estimate.value, 1) for effect in same]
            print(f"{name}: {present}/{seeds} {same[0].name} {values}", flush=True)
        for finding in findings:
            print(*finding.agreements.values(), end="\n" * len(finding.agreements))


def _displays(stripes, speed, rotation_deg):
    """Each with the region that is read. Slots are 16 to 32 px wide."""
    side = random.choice([-1, 1])
    for width in (16, 24, 32):
        shape = (width / SCREEN.ppd, speed, side * 45, rotation_deg, MS)
        yield f"slot of {width} px", draw.barberpole(SCREEN, stripes, *shape)
    size = random.choice([2.0, 3.0, 4.0])
    film = draw.drifting(SCREEN, stripes, size, speed, rotation_deg, MS)
    yield "circle", (film, draw.disc(SCREEN, size + 1, size))
    for name, normals in (("type I plaid", (-60, 45)), ("type II plaid", (20, 60))):
        yield (
            name,
            draw.plaid(SCREEN, [stripes] * 2, [side * n for n in normals], speed, rotation_deg, MS),
        )


def gratings(subject, seeds):
    """The error in degrees, for each wave, wavelength and speed, in a random direction."""
    random.seed(FIRST_SEED)
    rows = []
    for wave, pixels, step in itertools.product(("sine", "square"), (8, 13, 20, 24), (1, 2, 3)):
        contrast, rotation_deg = random.uniform(0.2, 1.0), random.uniform(0, 360)
        stripes = draw.Grating(wave, pixels / SCREEN.ppd, contrast, random.random())
        speed = step / SCREEN.per_frame(1.0)
        for name, (film, region) in _displays(stripes, speed, rotation_deg):
            velocity = read.velocities(subject.watch(film, read.LATE), region)
            rows.append(
                (name, wave, pixels, step, abs(read.settled(velocity, rotation_deg, speed)))
            )
    table = pd.DataFrame(rows, columns=["display", "wave", "wavelength", "speed", "error"])
    print(table.groupby("display")["error"].agg(["mean", "max", "count"]).round(1))
    print(table[~(table["error"] <= read.TOLERANCE)].round(1))


if __name__ == "__main__":
    parts = {"battery": battery, "gratings": gratings}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    with torch.inference_mode():
        for part in options.parts or parts:
            parts[part](FlowSubject("", MotionModel(options.preset), memory=True), options.seeds)
