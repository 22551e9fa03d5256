"""Uncrowding: more flankers can make a target easier to see, if they group with each other."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bipole.measure.effects import Effect, at_least
from bipole.measure.intervals import UNKNOWN, Estimate
from bipole.measure.verdicts import EFFECT, Contrast, Judge, Responses
from bipole.paradigms.crowding.bench import by_vernier, set_up
from bipole.paradigms.crowding.contrasts import contrasts, mixed_grids
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.headline import headline_layer
from bipole.paradigms.crowding.human import published
from bipole.paradigms.crowding.observer import Observer
from bipole.paradigms.crowding.store import Store
from bipole.paradigms.crowding.tables import accuracies
from bipole.paradigms.paradigm import Finding, Paradigm, Pictures, Plot, Settings
from bipole.stimuli.crowding.display import thumbnail
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import built_in, complete, named
from bipole.subjects.protocols import FeatureSubject

DISPLAYS = complete(
    c for name in ("human", "gestalts", "lines") for c in built_in(name) if c.flankers
)


def design_for(settings: Settings) -> Design:
    """The battery's size of the crowding bench."""
    return Design(
        trials=512 if settings.full else 128, seed=settings.seed, device=str(settings.device)
    )


def respond(
    subject: FeatureSubject, displays: Sequence[Configuration], design: Design
) -> tuple[str, Responses]:
    """The plain network's headline layer, and the subject's responses there."""
    responses: dict = {}
    for family in by_vernier(displays):
        observer = Observer(Store(set_up(subject, family, design)), subject.front)
        layer = headline_layer(observer)
        responses |= observer.only(layer).respond(family)[layer]
        design = replace(design, layers=(layer,))
    return layer, responses


def _effects(responses: Responses) -> list[Effect]:
    judge, people = Judge(), published().pairs(DISPLAYS)
    lones = {c.name: c.lone for c in DISPLAYS}

    def in_points(contrast: Contrast, testable: bool) -> Estimate:
        found = judge.pooled(responses, contrast) if testable else UNKNOWN
        return found.in_percent()

    def release(name: str, pairs: Contrast) -> Effect:
        crowded = [(lones[worse], worse) for _, worse in pairs]
        verdict = judge.verdict(responses, crowded, pairs)
        return Effect(
            name,
            in_points(pairs, verdict.decodable),
            "points",
            at_least(100 * EFFECT),
            verdict.uncrowding,
        )

    def human(group: str) -> Contrast:
        return list(people.query("group == @group")[["better", "worse"]].itertuples(index=False))

    shapes = contrasts([c for c in DISPLAYS if not c.large])
    verdict = judge.verdict(responses, shapes["crowding"], [])
    loss = in_points(shapes["crowding"], verdict.decodable)
    return [
        Effect(
            "one shape crowds the vernier", loss, "points", at_least(100 * EFFECT), verdict.crowding
        ),
        release("rows: seven like shapes crowd less than one", shapes["uncrowding"]),
        release(
            "mixed grids: of equally many shapes, the regular crowd less",
            mixed_grids(DISPLAYS, people),
        ),
        release("gestalts: closed figures crowd less than their lines", human("gestalts")),
        release("lines: those of another length crowd less", human("lines")),
    ]


def run(subject: FeatureSubject, settings: Settings, layer: str | None = None) -> Finding:
    design = replace(design_for(settings), layers=(layer,) if layer else ())
    layer, responses = respond(subject, DISPLAYS, design)
    people, judge = published(), Judge()
    table = people.thresholds.rename(columns={"threshold": "human"})
    table = table.merge(accuracies({layer: dict(responses)}).drop(columns="trials"))
    grids = {c.name: c.flankers for c in DISPLAYS if isinstance(c.flankers, Grid)}
    parts = {
        "": people.among(grids),
        "rows": people.among([name for name, grid in grids.items() if len(grid.rows) == 1]),
        "mixed grids": people.among([name for name, grid in grids.items() if len(grid.rows) > 1]),
    }
    errors = {name: 1 - judge.floored(hits).mean() for name, hits in responses.items()}
    decodable = judge.decodable(responses["vernier"])
    agreements = {name: own.agreement(errors) for name, own in parts.items()} if decodable else {}
    drawn = pd.DataFrame({"group": table["group"], "people's_threshold_arcsec": table["human"]})
    drawn["share_wrong"] = 1 - table["accuracy"]
    return Finding(table, _effects(responses), agreements, {"errors": drawn})


def show() -> Pictures:
    shown = named("1_square", "7_square", "3x7_star_columns", "3x7_star_checker", "2_cuboids")
    return {c.name.replace("_", " "): thumbnail(c, Geometry()) for c in shown}


PARADIGM = Paradigm(
    "uncrowding",
    ("features",),
    "A vernier is two bars, one above the other, and the task is to say on which side the lower "
    "one lies. Inside one square people do badly, which is called crowding. When the square is one "
    "of seven they do well again, which is called uncrowding. Do decoders that read the model's "
    "activity find the same displays hard? An effect here is present if it is 5 points or more and "
    "its interval excludes 0.",
    run,
    show,
    [
        Plot(
            "Each dot is a display. A model that sees as people do has dots that rise to the "
            "right.",
            *("people's_threshold_arcsec", "share_wrong", "model", "group"),
            kind="scatter",
            reference=0.5,
            source="errors",
            log_x=True,
        )
    ],
)
