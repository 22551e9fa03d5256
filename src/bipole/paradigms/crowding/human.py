"""People's thresholds, of which lower is better, and how a model is set against them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from bipole.data import human_data
from bipole.measure.agreement import Agreement, correlation, error_after_fit, noise_ceiling
from bipole.stimuli.crowding.flankers import Configuration
from bipole.stimuli.crowding.sets import built_in

PAIR_RATIO = 1.5
OWN_GROUP = "yours"
"""The group of a user's own observers."""
KEYS = ["group", "experiment", "config"]


@dataclass(frozen=True)
class People:
    """A `threshold` for each of `KEYS`, and where they are known one for each `observer` too."""

    thresholds: pd.DataFrame
    by_observer: pd.DataFrame

    def __add__(self, other: "People") -> "People":
        tables = zip(
            (self.thresholds, self.by_observer), (other.thresholds, other.by_observer), strict=True
        )
        return People(*(pd.concat(both, ignore_index=True) for both in tables))

    def among(self, names: Collection[str], group: str | None = None) -> "People":
        """The data of some displays, in one group or in all."""
        return People(
            *(
                table[table["config"].isin(names) & (table["group"] == (group or table["group"]))]
                for table in (self.thresholds, self.by_observer)
            )
        )

    def pairs(self, configurations: Sequence[Configuration]) -> pd.DataFrame:
        """Every two flanked displays of one experiment whose thresholds differ 1.5-fold or more."""
        known, rows = self.among([c.name for c in configurations if c.flankers]).thresholds, []
        for key, experiment in known.groupby(["group", "experiment"], sort=False):
            ranked = sorted(zip(experiment["threshold"], experiment["config"], strict=True))
            for (low, better), (high, worse) in combinations(ranked, 2):
                if high >= PAIR_RATIO * low:
                    rows.append((*key, better, worse, low, high))
        columns = ["group", "experiment", "better", "worse", "human_better", "human_worse"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def ceiling(self) -> float:
        """The noise ceiling of the logarithms of the thresholds."""
        experiments = (own for _, own in self.by_observer.groupby(["group", "experiment"]))
        return noise_ceiling(
            *(np.log(own.pivot_table("threshold", "observer", "config")) for own in experiments)
        )

    def agreement(self, error_rates: Mapping[str, float]) -> Agreement:
        """How a model's error rates go with the logarithms of the thresholds."""
        model = self.thresholds["config"].map(error_rates)
        people = np.log10(self.thresholds["threshold"].astype(float))
        error = error_after_fit(model, people)
        return Agreement(correlation(model, people), self.ceiling, error, "log10 of the threshold")


def published(configurations: Sequence[Configuration] | None = None) -> People:
    """The published thresholds of these displays, whatever their names; see `data/CREDITS.md`."""
    every = built_in("all")
    given = [c for c in every if configurations is None] or list(configurations or ())
    names = {(c.flankers, c.large): c.name for c in reversed(given) if not c.changes}
    own = {(c.name, c.flankers) for c in given if not c.changes}
    renamed = {
        c.name: c.name if (c.name, c.flankers) in own else names.get((c.flankers, c.large))
        for c in every
    }
    thresholds = human_data("vernier_thresholds")
    observers = human_data("vernier_thresholds_by_observer").merge(thresholds[KEYS])
    return People(
        *(t.assign(config=t["config"].map(renamed)).dropna() for t in (thresholds, observers))
    )
