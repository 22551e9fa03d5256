"""Uncrowding: a grouping circuit gives ResNet-50 what Doerig et al. found it to lack."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import pandas as pd
import torch

from bipole.measure.verdicts import Responses, pooled, score_pair
from bipole.models.grouping import Grouping
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.human import human_pairs, published
from bipole.paradigms.crowding.observer import Observer, Subject
from bipole.paradigms.crowding.study import by_vernier
from bipole.stimuli.crowding.display import Display
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import named, row
from bipole.subjects.networks.zoo import load_module

# A layer at which plain ResNet-50 is crowded by one square, yet off the floor.
LAYER = "layer2.3"
ANGLES = (0, 15, 25, 45)
PLAIN, GROUPED, LESIONED = "resnet50", "grouping+resnet50", "without feedback"


def design_for(settings: Settings) -> Design:
    """One layer, and at the reduced size few trials and decoders."""
    size = {} if settings.full else {"trials": 64, "repeats": 3, "images": 1280}
    return Design(layers=(LAYER,), seed=settings.seed, device=str(settings.device), **size)  # type: ignore[arg-type]


def turned_neighbours(degrees: float) -> Configuration:
    """Seven squares, all but the central one turned."""
    side = [f"square@{degrees}"] * 3
    return Configuration(f"turned_{degrees}", Grid.parse(" ".join([*side, "square", *side])))


def ink_outcomes(pairs: pd.DataFrame, geometry: Geometry) -> pd.Series:
    """The pairs as scored by a baseline for which more flanker pixels always mean more crowding."""

    def ink(names: pd.Series) -> pd.Series:
        drawn = (c.flankers.draw(geometry) for c in named(*names) if c.flankers)
        return pd.Series([round(float(picture.sum())) for picture in drawn], names.index)

    better, worse = ink(pairs["better"]), ink(pairs["worse"])
    return (
        pd.Series("tied", pairs.index)
        .mask(better < worse, "reproduced")
        .mask(better > worse, "reversed")
    )


def _respond(subject: Subject, displays: Sequence[Configuration], design: Design) -> Responses:
    hits = (Observer(subject, f, design).respond(f)[LAYER] for f in by_vernier(displays))
    return {name: correct for family in hits for name, correct in family.items()}


def _pair_effects(hits: dict[str, Responses], pairs: pd.DataFrame) -> list[Effect]:
    effects = []
    for group, rows in pairs.groupby("group", sort=False):
        lone = "vernier" if group == "shapes" else "vernier_large"
        outcomes = {
            name: [
                score_pair(*(hits[name][n] for n in (lone, *pair)))
                for pair in rows[["better", "worse"]].to_numpy()
            ]
            for name in (GROUPED, PLAIN)
        } | {"counting pixels": list(ink_outcomes(rows, Geometry()))}
        counts = {
            name: (o.count("reproduced"), o.count("reversed")) for name, o in outcomes.items()
        }
        least = {"shapes": 27, "gestalts": 8, "lines": 6}[group]
        effects.append(
            Effect(
                f"the circuit orders the {group} as people do",
                f"at least {least} of {len(rows)} pairs reproduced, none reversed",
                "; ".join(
                    f"{name}: {a} reproduced, {b} reversed" for name, (a, b) in counts.items()
                ),
                counts[GROUPED][0] >= least and counts[GROUPED][1] == 0,
            )
        )
    return effects


def _effects(hits: dict[str, Responses]) -> list[Effect]:
    grouped = hits[GROUPED]
    gain = {name: pooled(found, [("7_square", "1_square")]) for name, found in hits.items()}
    loss = pooled(grouped, [("vernier", "1_square")])
    growth = [grouped[f"{count}_square"].mean() for count in (1, 3, 5, 7)]
    graded = [grouped[f"turned_{angle}" if angle else "7_square"].mean() for angle in ANGLES]

    def listed(values: Sequence[float]) -> str:
        return ", ".join(f"{value:.2f}" for value in values)

    return [
        Effect("one square still crowds", "a reliable loss", f"{loss.value:.2f}", loss.low > 0),
        Effect(
            "seven squares uncrowd, through feedback",
            "a reliable gain, and none without the circuit or its feedback",
            "; ".join(f"{name} {found.value:+.2f}" for name, found in gain.items()),
            gain[GROUPED].low > 0 and gain[PLAIN].low <= 0 and gain[LESIONED].low <= 0,
        ),
        Effect(
            "release grows over 1, 3, 5 and 7 squares",
            "rising accuracy",
            listed(growth),
            all(a <= b for a, b in pairwise(growth)) and growth[0] < growth[2],
        ),
        Effect(
            f"release falls as the neighbours turn by {', '.join(map(str, ANGLES))} degrees",
            "accuracy falling, by way of a partial release",
            listed(graded),
            graded[0] > graded[1] > max(graded[2:]),
        ),
    ]


def _film(settings: Settings) -> torch.Tensor:
    """Three displays over time: repeating groups in orange, closed figures in blue."""
    display, frames = Display(Geometry(), (80, 200), seed=settings.seed), []
    for configuration in named("7_square", "3x7_star_irregular", "2_cuboids"):
        (image,) = replace(display, large=configuration.large).test(configuration, 1, 1)
        orange, blue = torch.tensor([[0.0, 0.6, 1.4], [1.2, 0.5, 0.0]])[..., None, None]
        history = Grouping().history(image)
        frames.append(torch.cat([image - g.repeating * orange - g.closed * blue for g in history]))
    return torch.cat(frames, dim=2).permute(0, 2, 3, 1)


def run(settings: Settings) -> Outcome:
    """Test the network alone, behind the circuit, and behind the circuit without its feedback."""
    module, design, human = load_module("resnet50"), design_for(settings), published()
    human = human if settings.full else human[human["group"] == "shapes"]
    displays = named(*human["config"].unique())
    probes = [row("square", 3), row("square", 5), *map(turned_neighbours, ANGLES[1:])]
    lesioned = Subject(LESIONED, module, Grouping(lesions="feedback"))
    hits = {
        PLAIN: _respond(Subject(PLAIN, module), displays, design),
        GROUPED: _respond(Subject(GROUPED, module, Grouping()), [*displays, *probes], design),
        LESIONED: _respond(lesioned, named("vernier", "1_square", "7_square"), design),
    }
    rows = [(m, name, c.mean()) for m, found in hits.items() for name, c in found.items()]
    table = pd.DataFrame(rows, columns=["model", "config", "accuracy"])
    pairs = human_pairs(human, [display.name for display in displays if display.flankers])
    return Outcome(
        table,
        [*_pair_effects(hits, pairs), *_effects(hits)],
        [Plot(f"Accuracy at {LAYER}", "config", "accuracy", "model", kind="bar", reference=0.5)],
        films={
            "Groups, pass by pass: repeating in orange, closed in blue": _film(settings).numpy()
        },
    )


EXPERIMENT = Experiment(
    "uncrowding",
    "Doerig et al., Figs. 1a and 3",
    "More flankers help people and hurt feedforward networks. Recurrent grouping closes that gap.",
    run,
)
