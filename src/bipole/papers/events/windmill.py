"""A turning windmill, seen by a noisy event camera."""

import numpy as np
import pandas as pd
import torch

from bipole.io.wheel import colour_flow, with_legend
from bipole.measure.effects import Effect, at_most
from bipole.measure.intervals import range_of
from bipole.models.events import EventModel
from bipole.models.events.state import HEADINGS
from bipole.papers.experiment import Experiment, Outcome
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving
from bipole.stimuli.event_camera import EventCamera

_SIZE, _SURROUND, _INTERVAL = 96, 40, 3.0
_SIDE = _SIZE + 2 * _SURROUND
_LESIONS = {"intact": (), "no feedback": ("feedback",)}
_BANDS = np.arange(0, 181, 30)


def run(settings: Settings) -> Outcome:
    random = np.random.default_rng(settings.seed)
    rows, profile, pictures = [], [], {}
    for trial in range(8 if settings.full else 2):
        spin = (-1) ** trial * random.uniform(0.4, 0.6)
        film = moving.windmill(_SIZE, 240, spin, random.uniform(0, 90))
        film = 0.3 + 0.4 * torch.nn.functional.pad(film, (_SURROUND,) * 4)
        camera = EventCamera(mismatch=0.2, noise=3.0, jitter=2.0, seed=int(random.integers(2**32)))
        events = camera.record(film, _INTERVAL)
        place = events["x"] + 1j * events["y"] - (_SIDE - 1) / 2 * (1 + 1j)
        settled = events["t"] > 150_000
        on_arms = settled & (abs(place) > 12) & (abs(place) < _SIZE / 2 - 5)
        outside = settled & (abs(place) > _SIZE / 2 + 35)
        true = -1j * spin * place[on_arms, None]
        error = abs(np.angle(HEADINGS @ [1, 1j] / true, deg=True))
        for model, lesions in _LESIONS.items():
            flow, v1 = EventModel((_SIDE, _SIDE), lesions=lesions).record(events)
            arms = v1[on_arms]
            shares = np.histogram(error, _BANDS, weights=arms)[0] / arms.sum()
            profile += [(model, b + 15, s) for b, s in zip(_BANDS[:-1], shares, strict=True)]
            moving_outside = np.isfinite(flow[outside, 0]).mean()
            spurious, opposite = shares[2:].sum(), shares[4:].sum()
            rows.append((trial, model, spurious, opposite, (arms > 0).mean(), moving_outside))
            if trial == 0:
                pictures[f"V1's direction, {model}"] = _picture(events, v1)
    columns = ["trial", "model", "spurious", "opposite", "active", "background_with_flow"]
    table = pd.DataFrame(rows, columns=columns)
    bands = pd.DataFrame(profile, columns=["model", "degrees_from_true", "share_of_response"])
    plot = Plot("V1's response", "degrees_from_true", "share_of_response", "model", table=bands)
    return Outcome(table, _effects(table), [plot], pictures)


def _picture(events: np.ndarray, v1: np.ndarray) -> np.ndarray:
    late = (events["t"] > events["t"][-1] - 60_000) & v1.any(1)
    field = np.full((2, _SIDE, _SIDE), np.nan, np.float32)
    field[:, events["y"][late], events["x"][late]] = (v1[late] @ HEADINGS).T
    return with_legend(colour_flow(field, 0.5).repeat(2, 0).repeat(2, 1), 0.5, "activity")


def _effects(table: pd.DataFrame) -> list[Effect]:
    intact, cut = (table[table["model"] == model].set_index("trial") for model in _LESIONS)

    def removed(kind: str, meaning: str, most: float) -> Effect:
        name = f"feedback removes {kind} responses in V1, which are {meaning}"
        left = range_of(100 * intact[kind] / cut[kind])
        return Effect(name, left, "% of those without feedback", at_most(most))

    return [
        removed("spurious", "over 60° off", 70),
        removed("opposite", "over 120° off", 50),
        Effect(
            "V1 stays sparse",
            range_of(100 * intact["active"]),
            "% of the directions at an event's pixel",
            at_most(20),
        ),
        Effect(
            "the background stays silent",
            range_of(100 * intact["background_with_flow"]),
            "% of its noise events",
            at_most(2),
        ),
    ]


EXPERIMENT = Experiment(
    "event-windmill",
    "Schmid, Jarvers & Neumann 2023, Fig. 10",
    "Feedback from MT removes V1's spurious responses to events.",
    run,
)
