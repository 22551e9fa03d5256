"""Experiments 1a and 1b for one model: from displays to tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from bipole.measure.intervals import accuracy
from bipole.measure.psychometric import fit_threshold
from bipole.measure.verdicts import choose_headline, judge, pooled, pooled_unbiased, score_pair
from bipole.paradigms.crowding.contrasts import contrasts, lone
from bipole.paradigms.crowding.cost import announce
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.human import human_pairs
from bipole.paradigms.crowding.observer import Hits, Observer
from bipole.stimuli.crowding.display import Stream
from bipole.stimuli.crowding.flankers import Configuration
from bipole.stimuli.crowding.sets import VERNIER, row
from bipole.subjects.protocols import FeatureSubject

ALPHA = 0.05
SELECTION_TRIALS = 256
THRESHOLD_OFFSETS = (0.125, 0.25, 0.5, 1.0, 2.0, 3.0, 4.0)  # Pixels, for cells of 18.


@dataclass(frozen=True)
class Tables:
    """A study's results. Each table is saved as the CSV file of its name."""

    accuracy: pd.DataFrame
    verdicts: pd.DataFrame
    contrasts: pd.DataFrame
    pairs: pd.DataFrame
    responses: pd.DataFrame
    decoders: pd.DataFrame
    thresholds: pd.DataFrame = field(default_factory=pd.DataFrame)

    def by_name(self) -> dict[str, pd.DataFrame]:
        """The tables that the study made."""
        tables = {table.name: getattr(self, table.name) for table in fields(Tables)}
        return {name: table for name, table in tables.items() if len(table.columns)}


def by_vernier(configurations: Sequence[Configuration]) -> list[list[Configuration]]:
    """The displays of each size of vernier, which has its own canvas and decoders."""
    families = ([c for c in configurations if c.large == large] for large in (False, True))
    return [family for family in families if family]


def headline_layer(observer: Observer) -> str:
    """Choose the layer to report, from the lone vernier and one square on trials of their own."""
    if len(observer.layers) == 1:
        return observer.layers[0]
    hits = observer.respond([VERNIER, row("square", 1)], SELECTION_TRIALS, Stream.SELECT)
    return choose_headline({layer: (h["vernier"], h["1_square"]) for layer, h in hits.items()})


def study(
    subject: FeatureSubject,
    configurations: Sequence[Configuration],
    design: Design,
    human: pd.DataFrame,
    thresholds: bool,
    headlines: dict[nn.Module, str],
) -> Tables:
    """Test `subject` on `configurations`, which include the lone vernier.

    A network behind a front end is reported at the headline layer of the plain network.
    `headlines` holds those found so far in this run, and gains this one.
    """
    families = by_vernier(configurations)
    first = Observer(subject, families[0], design)
    pinned = replace(design, layers=tuple(first.layers))
    observers = [first, *(Observer(subject, family, pinned) for family in families[1:])]
    for observer, family in zip(observers, families, strict=True):
        announce(observer, len(family) * observer.protocol.trials)
    if subject.module not in headlines:
        plain = FeatureSubject(f"{subject.name} without its circuit", subject.module)
        needed = subject.front is not None and len(first.layers) > 1
        chooser = Observer(plain, families[0], pinned) if needed else first
        headlines[subject.module] = headline_layer(chooser)
    headline = headlines[subject.module]

    hits: Hits = {layer: {} for layer in first.layers}
    responses, decoders = [], []
    for observer, family in zip(observers, families, strict=True):
        found = observer.respond(family)
        for layer in hits:
            hits[layer] |= found[layer]
        responses.append(_responses(observer, found))
        decoders.append(_decoders(observer, lone(family[0])))
    verdicts, effects = _verdicts(hits, configurations, headline)
    tables = {
        "accuracy": _accuracy(hits),
        "verdicts": verdicts,
        "contrasts": effects,
        "pairs": _pairs(hits, configurations, human),
        "responses": pd.concat(responses, ignore_index=True),
        "decoders": pd.concat(decoders, ignore_index=True),
    }
    if thresholds:
        measured = replace(design, layers=design.layers or (headline,))
        rows = (row for family in families for row in _thresholds(subject, family, measured))
        tables["thresholds"] = pd.DataFrame(rows)
    for name, table in tables.items():
        table.insert(0, "model", subject.name)
        if name != "responses":
            place = len(table.columns) if name == "accuracy" else 2
            table.insert(place, "headline", table["layer"] == headline)
    return Tables(**tables)


def _accuracy(hits: Hits) -> pd.DataFrame:
    rows = [
        (layer, config, correct.shape[1], *vars(accuracy(correct)).values())
        for layer, responses in hits.items()
        for config, correct in responses.items()
    ]
    return pd.DataFrame(
        rows, columns=["layer", "config", "trials", "accuracy", "ci_low", "ci_high"]
    )


def _verdicts(
    hits: Hits, configurations: Sequence[Configuration], headline: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The headline layer was named beforehand; the others share one error rate (Bonferroni)."""
    compared = contrasts(configurations)
    verdicts, effects = [], []
    for layer, responses in hits.items():
        alpha = ALPHA if layer == headline else ALPHA / (len(hits) - 1)
        verdict = judge(responses, compared["crowding"], compared["uncrowding"], alpha)
        verdicts.append((layer, verdict.decodable, verdict.crowding, verdict.uncrowding))
        effects += [
            (
                layer,
                name,
                len(pairs),
                *vars(pooled(responses, pairs, alpha)).values(),
                pooled_unbiased(responses, pairs),
            )
            for name, pairs in compared.items()
            if pairs and verdict.decodable
        ]
    columns = ["layer", "contrast", "pairs", "difference", "ci_low", "ci_high", "without_bias"]
    return (
        pd.DataFrame(verdicts, columns=["layer", "decodable", "crowding", "uncrowding"]),
        pd.DataFrame(effects, columns=columns),
    )


def _pairs(
    hits: Hits, configurations: Sequence[Configuration], human: pd.DataFrame
) -> pd.DataFrame:
    lones = {c.name: lone(c) for c in configurations if c.flankers}
    pairs = human_pairs(human, lones)
    rows = []
    for layer, responses in hits.items():
        for pair in pairs.itertuples(index=False):
            better, worse = responses[pair.better], responses[pair.worse]
            outcome = score_pair(responses[lones[pair.better]], better, worse)
            rows.append((layer, *pair, better.mean(), worse.mean(), outcome))
    columns = ["layer", *pairs.columns, "accuracy_better", "accuracy_worse", "outcome"]
    return pd.DataFrame(rows, columns=columns)


def _responses(observer: Observer, hits: Hits) -> pd.DataFrame:
    """One row per layer, display and trial, with a column of hits for each repeat."""
    trials = observer.display.trials(observer.protocol.trials)[["offset", "dx", "dy"]]
    displays = next(iter(hits.values()))
    index = pd.MultiIndex.from_product(
        [list(hits), list(displays), trials.index], names=["layer", "config", "trial"]
    )
    correct = np.concatenate([found.T for layer in hits.values() for found in layer.values()])
    columns = {f"correct_{i + 1}": column for i, column in enumerate(correct.T)}
    return index.to_frame(index=False).join(trials, on="trial").assign(**columns)


def _decoders(observer: Observer, vernier: str) -> pd.DataFrame:
    """How each layer was read out, for the methods."""
    protocol, (height, width) = observer.protocol, observer.display.canvas
    shared = {
        "vernier": vernier,
        "canvas": f"{height}x{width}",
        "precision": str(observer.network.dtype).removeprefix("torch."),
        "input_sd": " ".join(f"{deviation:g}" for deviation in observer.network.sd),
        "protocol": protocol.name,
        "hidden": protocol.hidden,
        "learning_rate": protocol.learning_rate,
        "repeats": observer.design.repeats,
    }
    return pd.DataFrame(
        {"layer": layer, "images": images} | shared | {"converged": observer.converged[layer]}
        for layer, images in observer.images_trained.items()
    )


def _thresholds(
    subject: FeatureSubject, family: Sequence[Configuration], design: Design
) -> Iterator[dict[str, Any]]:
    """Fit each display's threshold, with decoders that train across all the tested offsets."""
    offsets = tuple(offset * design.geometry.scale for offset in THRESHOLD_OFFSETS)
    design = replace(design, geometry=replace(design.geometry, offsets=offsets))
    observer = Observer(subject, family, design)
    trials = 2 * len(offsets) * max(2, observer.protocol.trials // 8)
    levels = observer.display.trials(trials)["offset"].abs()
    for layer, responses in observer.respond(family, trials).items():
        fits = {name: fit_threshold(levels, hits, design.seed) for name, hits in responses.items()}
        # A threshold can be called out of reach only by decoders that have learnt all they can.
        learnt = observer.converged[layer] and fits[lone(family[0])].reached
        for config, fit in fits.items():
            status = "below range" if fit.value <= offsets[0] else "fitted"
            yield {
                "layer": layer,
                "config": config,
                "threshold": fit.value if fit.reached else np.nan,
                "ci_low": min(fit.low, offsets[-1]),
                "ci_high": fit.high,
                "censored": not fit.reached,
                "status": status if fit.reached else "not reached" if learnt else "not converged",
                "largest_offset": offsets[-1],
                "converged": observer.converged[layer],
            }
