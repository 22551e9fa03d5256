"""People's thresholds, in seconds of arc for 75% correct. Lower is better.

They were measured at the Laboratory of Psychophysics, EPFL, and published with Doerig, Bornet,
Rosenholtz, Francis, Clarke & Herzog (2019), PLoS Comput Biol 15(5), e1006580. The durations are
from Doerig et al. (2020), doi 10.1371/journal.pcbi.1008017. The match between conditions and our
displays is model-labelled from the published stimulus pictures.
"""

from collections.abc import Collection
from itertools import combinations

import pandas as pd

PAIR_RATIO = 1.5
COLUMNS = ["group", "experiment", "config", "threshold"]

_THRESHOLDS = {
    ("shapes", "circles"): {"vernier": 162.1, "1_circle": 1324.8, "7_circle": 484.9},
    ("shapes", "hexagons"): {"vernier": 211.9, "1_hexagon": 1556.0, "7_hexagon": 863.1},
    ("shapes", "stars"): {"1_star": 1416.9, "7_star": 697.9},
    ("shapes", "square_star_grids"): {
        "vernier": 109.9,
        "1_square": 1653.0,
        "7_square": 607.6,
        "7_alt_square_star": 1815.2,
        "3x7_star_columns": 526.3,
        "3x7_star_checker": 1750.2,
        "3x7_star_irregular": 1907.7,
        "3x7_star_centre_column_removed": 1497.6,
        "3x7_star_cross": 1714.1,
    },
    ("gestalts", "gestalts"): {
        "vernier_large": 75.9,
        "2_lines": 900.49,
        "2_rectangles": 273.05,
        "lines_crosses": 1140.78,
        "rectangles_crosses": 391.82,
        "2_cuboids": 279.59,
        "2_scrambled_cuboids": 832.94,
    },
    ("lines", "lines"): {
        "vernier_large": 11.75,
        "2_short_lines": 31.78,
        "16_short_lines": 21.2,
        "2_equal_lines": 34.45,
        "16_equal_lines": 45.51,
        "2_long_lines": 20.79,
        "16_long_lines": 17.83,
    },
}

DURATIONS_MS = (20, 40, 80, 120, 160, 320, 640)
THRESHOLDS_BY_DURATION = {
    "2_cuboids": (1601, 1180, 1372, 750, 539, 364, 313),
    "2_lines": (1482, 1160, 1425, 1228, 1383, 1085, 981),
}


def published() -> pd.DataFrame:
    """The published thresholds, one row per experiment and display."""
    rows = [(*key, *item) for key, found in _THRESHOLDS.items() for item in found.items()]
    return pd.DataFrame(rows, columns=COLUMNS)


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
