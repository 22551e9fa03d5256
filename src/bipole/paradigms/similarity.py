"""Similarity: flankers that differ from the target crowd it less."""

from typing import Any

import numpy as np
import pandas as pd

from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import accuracy
from bipole.paradigms.crowding.bench import set_up
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.headline import headline_layer
from bipole.paradigms.crowding.observer import Observer
from bipole.paradigms.crowding.store import Store
from bipole.paradigms.paradigm import Finding, Paradigm, Pictures, Plot, Settings
from bipole.stimuli.crowding.display import thumbnail
from bipole.stimuli.crowding.flankers import Configuration, Pair
from bipole.stimuli.crowding.geometry import BLACK, GREY, WHITE, Colour, Geometry
from bipole.stimuli.crowding.shapes import Shape
from bipole.subjects.protocols import FeatureSubject

GEOMETRY = Geometry(background=GREY, noise=0.05)
RED, GREEN = (1.0, 0.25, 0.5), (0.0, 0.75, 0.5)  # Opposite in colour, and about equal in luma.
TARGETS = {"polarity": (WHITE, BLACK), "colour": (RED, GREEN), "orientation": (WHITE, BLACK)}
"""The target takes both values of a feature, so that no colour marks it as the target."""


def _display(
    target: Colour, flanker: Colour | None = None, rotation_deg: float = 0.0
) -> Configuration:
    changes = (("target_colour", target), ("flanker_colour", flanker or target))
    pair = flanker and Pair(Shape("bars", rotation_deg), 8)
    return Configuration(f"{target} {flanker} {rotation_deg}", pair, changes=changes)


def _conditions() -> dict[tuple[str, str], list[Configuration]]:
    found = {}
    for feature, (first, second) in TARGETS.items():
        both = ((first, second), (second, first))
        found[feature, "none"] = [_display(own) for own, _ in both]
        found[feature, "same"] = [_display(own, own) for own, _ in both]
        found[feature, "different"] = [
            _display(own, own, 90) if feature == "orientation" else _display(own, other)
            for own, other in both
        ]
    return found


def run(subject: FeatureSubject, settings: Settings) -> Finding:
    conditions = _conditions()
    shown = list({c.name: c for own in conditions.values() for c in own}.values())
    sizes: dict[str, Any] = {"trials": 1024} if settings.full else {"trials": 256, "images": 5120}
    design = Design(geometry=GEOMETRY, seed=settings.seed, device=str(settings.device), **sizes)
    distractors = [Pair(Shape("bars", turn), d) for turn in (0, 90) for d in (0, 8, 16)]
    observer = Observer(
        Store(set_up(subject, shown, design, distractors, least=(48, 56))), subject.front
    )
    headline, judge = headline_layer(observer, _display(WHITE, WHITE)), observer.judge
    hits, rows = observer.respond(shown), []
    for layer, responses in hits.items():
        for key, own in conditions.items():
            found = accuracy(np.mean([responses[c.name] for c in own], 0))
            rows.append((layer, layer == headline, *key, *vars(found).values(), np.nan))
    columns = ["layer", "headline", "feature", "flankers", "accuracy", "ci_low", "ci_high", "human"]

    def effect(feature: str) -> Effect:
        lone, same, different = (
            [c.name for c in conditions[feature, kind]] for kind in ("none", "same", "different")
        )
        crowded, release = (list(zip(better, same, strict=True)) for better in (lone, different))
        gain = judge.pooled(hits[headline], release)
        return Effect(
            f"flankers of the other {feature} crowd less",
            gain.in_percent(),
            "points",
            at_least(5.0),
            judge.verdict(hits[headline], crowded, release).uncrowding,
        )

    return Finding(pd.DataFrame(rows, columns=columns), [effect(feature) for feature in TARGETS])


def show() -> Pictures:
    shown = {"Same": _display(WHITE, WHITE)} | {
        f"Other {feature}": _conditions()[feature, "different"][0] for feature in TARGETS
    }
    return {caption: thumbnail(display, GEOMETRY) for caption, display in shown.items()}


PARADIGM = Paradigm(
    "similarity",
    ("features",),
    "A vernier lies between two small gratings. People are crowded less when these are dark and "
    "the vernier is light or the reverse (the other polarity), and when they have another colour "
    "or orientation. Does the model gain in the same way? An effect here is present if it is 5 "
    "points or more and its interval excludes 0.",
    run,
    show,
    [
        Plot(
            "Accuracy at a layer that like flankers crowd, but not down to chance",
            *("flankers", "accuracy", "model", "feature"),
            kind="bar",
            reference=0.5,
            where="headline",
        )
    ],
)
