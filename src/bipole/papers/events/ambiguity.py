"""Ambiguous and overlaid motion, seen by an event camera."""

import numpy as np
import pandas as pd
import torch

from bipole.measure.effects import Effect, at_least, at_most
from bipole.measure.intervals import range_of
from bipole.models.events import EventModel
from bipole.models.events.state import HEADINGS
from bipole.papers.experiment import Experiment, Outcome
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving
from bipole.stimuli.event_camera import EventCamera

_SIZE, _FRAMES, _STEP, _INTERVAL, _DOTS = 96, 140, 0.5, 4.0, 40
# Feedback sharpens tuning, so it is cut in both to show the pool's own effect.
_LESIONS = {"normalised": ("feedback",), "no pool": ("feedback", "V1:pool")}


def _dots(directions: list[float], seed: int) -> torch.Tensor:
    steps = torch.stack([moving.heading(d, _STEP) for d in directions]).repeat(_DOTS, 1)
    return moving.dots(_SIZE, steps.expand(_FRAMES - 1, -1, -1), seed)


def _off(vectors: np.ndarray, direction: float) -> np.ndarray:
    """Signed degrees from a direction to each (u, v)."""
    return np.angle(vectors @ [1, -1j] * np.exp(-1j * np.radians(direction)), deg=True)


def run(settings: Settings) -> Outcome:
    random = np.random.default_rng(settings.seed)
    rows = []
    for trial in range(12 if settings.full else 3):
        first, seed = random.uniform(0, 360), int(random.integers(2**31))
        second = first + random.uniform(110, 250)
        films = {
            "edge": moving.sweeping_bar(_SIZE, _FRAMES, first, _STEP, 2 * _SIZE),
            "dots": _dots([first], seed),
            "two motions": _dots([first, second], seed),
        }
        for display, film in films.items():
            events = EventCamera(seed=seed).record(0.2 + 0.6 * film, _INTERVAL)
            widths = []
            for lesions in _LESIONS.values():
                _, v1 = EventModel((_SIZE, _SIZE), lesions=lesions).record(events)
                # The pool also scales each event's response, so compare the shapes alone.
                tuning = (v1 / (v1.sum(1, keepdims=True) + 1e-9)).sum(0)
                ahead = abs(off := _off(HEADINGS, first)) < 90
                widths.append(np.sqrt(np.average(off[ahead] ** 2, weights=tuning[ahead])))
            flow = EventModel((_SIZE, _SIZE))(events)[events["t"] > 200_000]
            shares = [np.mean(abs(_off(flow, direction)) < 20) for direction in (first, second)]
            rows += [(trial, display, m, w, *shares) for m, w in zip(_LESIONS, widths, strict=True)]
    columns = ["trial", "display", "model", "tuning_width", "first_share", "second_share"]
    table = pd.DataFrame(rows, columns=columns)
    single = table[table["display"] != "two motions"]
    plot = Plot(
        "V1's tuning, SD in degrees", "display", "tuning_width", "model", kind="bar", table=single
    )
    return Outcome(table, _effects(table), [plot])


def _effects(table: pd.DataFrame) -> list[Effect]:
    width = table.pivot(index="trial", columns=["display", "model"], values="tuning_width")
    edge, dots = (width[d, "normalised"] - width[d, "no pool"] for d in ("edge", "dots"))
    overlaid = table.loc[table["display"] == "two motions", ["first_share", "second_share"]]
    phantom = table.loc[table["display"] == "dots", "second_share"]
    broadens = "normalisation broadens direction tuning at a straight edge"
    return [
        Effect(broadens, range_of(edge), "degrees", at_least(1)),
        Effect(f"{broadens} more than for dots", range_of(edge - dots), "degrees", at_least(0)),
        Effect(
            "two overlaid motions are both read",
            range_of(100 * overlaid),
            "% of events",
            at_least(20),
        ),
        Effect(
            "control: one that is not shown is not",
            range_of(100 * phantom),
            "% of events",
            at_most(2),
        ),
    ]


EXPERIMENT = Experiment(
    "event-ambiguity",
    "Schmid, Jarvers & Neumann 2023, section 5.2",
    "The pool keeps ambiguous motion open, and MT can hold two motions in one place.",
    run,
)
