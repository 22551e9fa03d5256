"""Experiments 1a and 1b: from models and displays to responses, and from those to tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bipole.measure.psychometric import fit_threshold
from bipole.paradigms.crowding import tables as make
from bipole.paradigms.crowding.bench import by_vernier, set_up
from bipole.paradigms.crowding.cost import announce
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.finetune import finetuned
from bipole.paradigms.crowding.headline import headline_layer
from bipole.paradigms.crowding.human import People
from bipole.paradigms.crowding.observer import Front, Hits, Observer
from bipole.paradigms.crowding.store import Store
from bipole.paradigms.crowding.tables import Tables
from bipole.stimuli.crowding.flankers import Configuration
from bipole.subjects.protocols import FeatureSubject


@dataclass
class Study:
    """One plain network on `configurations`, which include the lone target.

    It is trained once, however many front ends it is then tested behind.
    """

    subject: FeatureSubject
    configurations: Sequence[Configuration]
    design: Design

    def __post_init__(self) -> None:
        self.families = by_vernier(self.configurations)
        self.observers = self._observers(self.design)
        if self.design.finetune:
            self.subject = finetuned(self.subject, self.families[0], self.design)
            self.observers = self._observers(self.design)

    def _observers(self, design: Design) -> list[Observer]:
        """One for each size of vernier, all at the layers of the first."""
        observers = []
        for family in self.families:
            observers.append(Observer(Store(bench := set_up(self.subject, family, design))))
            design = replace(design, layers=tuple(bench.network.layers))
        return observers

    @cached_property
    def headline(self) -> str:
        return headline_layer(self.observers[0])

    def tables(self, name: str, front: Front | None, people: People, thresholds: bool) -> Tables:
        """Test the network behind `front`. It is reported at the plain network's headline layer."""
        tested = list(zip(self.observers, self.families, strict=True))
        for observer, family in tested:
            announce(observer.bench, len(family) * observer.bench.protocol.trials)
        headline, judge = self.headline, self.observers[0].judge
        hits: Hits = {layer: {} for layer in self.observers[0].layers}
        responses, decoders = [], []
        for observer, family in tested:
            found = observer.behind(front).respond(family)
            for layer in hits:
                hits[layer] |= found[layer]
            responses.append(make.responses(observer.bench, found))
            decoders.append(make.decoders(observer.store, family[0].lone))
        verdicts, contrasts = make.verdicts(judge, hits, self.configurations, people, headline)
        tables = {
            "accuracy": make.accuracies(hits),
            "verdicts": verdicts,
            "contrasts": contrasts,
            "pairs": make.pairs(judge, hits, self.configurations, people),
            "responses": pd.concat(responses, ignore_index=True),
            "decoders": pd.concat(decoders, ignore_index=True),
            "scores": make.scores(judge, hits, self.configurations, people),
        }
        if thresholds:
            tables["thresholds"] = pd.DataFrame(self._thresholds(front))
        for title, table in tables.items():
            table.insert(0, "model", name)
            if title != "responses":
                place = len(table.columns) if title == "accuracy" else 2
                table.insert(place, "headline", table["layer"] == headline)
        return Tables(**tables)

    @cached_property
    def _threshold_observers(self) -> list[Observer]:
        """Their decoders train across all the tested levels."""
        own = self.design.geometry
        geometry = replace(own, offsets=own.target.threshold_levels(own.cell))
        layers = self.design.layers or (self.headline,)
        return self._observers(replace(self.design, geometry=geometry, layers=layers))

    def _thresholds(self, front: Front | None) -> Iterator[dict[str, Any]]:
        for observer, family in zip(self._threshold_observers, self.families, strict=True):
            display = observer.bench.display
            levels, target = display.geometry.offsets, display.geometry.target
            each = max(2, observer.bench.protocol.trials // (4 * display.answers))
            shown = display.trials(display.answers * len(levels) * each)["offset"].abs()
            for layer, responses in observer.behind(front).respond(family, len(shown)).items():
                converged = observer.store.converged[layer]
                fits = {
                    name: fit_threshold(shown, hits, self.design.seed, target.chance)
                    for name, hits in responses.items()
                }
                for c in family:
                    fit = fits[c.name]
                    # Only decoders that have learnt all they can may call a threshold out of reach.
                    missing = (
                        "not reached" if converged and fits[c.lone].reached else "not converged"
                    )
                    status = "below range" if fit.value <= levels[0] else "fitted"
                    ppd = c.within(display.geometry).screen.ppd if target.unit == "px" else np.nan
                    yield {
                        "layer": layer,
                        "config": c.name,
                        "threshold": (value := fit.value if fit.reached else np.nan),
                        "ci_low": min(fit.low, levels[-1]),
                        "ci_high": fit.high,
                        "censored": not fit.reached,
                        "status": status if fit.reached else missing,
                        "largest_offset": levels[-1],
                        "converged": converged,
                        "unit": target.unit,
                        "threshold_arcsec": 3600 * value / ppd,
                    }
