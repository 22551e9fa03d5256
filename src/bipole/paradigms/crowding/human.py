"""People's thresholds, in seconds of arc for 75% correct. Lower is better.

They were measured at the Laboratory of Psychophysics, EPFL, and published with Doerig, Bornet,
Rosenholtz, Francis, Clarke & Herzog (2019), PLoS Comput Biol 15(5), e1006580. The durations are
from Doerig et al. (2020), doi 10.1371/journal.pcbi.1008017. The match between conditions and our
displays is model-labelled from the published stimulus pictures.
"""

from collections.abc import Collection
from itertools import combinations

import pandas as pd

from bipole.data import human_data

PAIR_RATIO = 1.5
COLUMNS = ["group", "experiment", "config", "threshold"]

DURATIONS_MS = (20, 40, 80, 120, 160, 320, 640)
THRESHOLDS_BY_DURATION = {
    "2_cuboids": (1601, 1180, 1372, 750, 539, 364, 313),
    "2_lines": (1482, 1160, 1425, 1228, 1383, 1085, 981),
}


def published() -> pd.DataFrame:
    """The published thresholds, one row per experiment and display."""
    return human_data("vernier_thresholds")[COLUMNS]


def human_pairs(thresholds: pd.DataFrame, flanked: Collection[str]) -> pd.DataFrame:
    """Every two `flanked` displays of one experiment whose thresholds differ 1.5-fold or more."""
    rows = []
    known = thresholds[thresholds["config"].isin(flanked)]
    for key, experiment in known.groupby(["group", "experiment"], sort=False):
        ranked = sorted(zip(experiment["threshold"], experiment["config"], strict=True))
        for (low, better), (high, worse) in combinations(ranked, 2):
            if high >= PAIR_RATIO * low:
                rows.append((*key, better, worse, low, high))
    columns = ["group", "experiment", "better", "worse", "human_better", "human_worse"]
    return pd.DataFrame(rows, columns=columns)
