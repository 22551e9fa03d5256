"""Which displays are compared to answer which question."""

from collections.abc import Sequence

import pandas as pd

from bipole.measure.verdicts import Contrast
from bipole.stimuli.crowding.flankers import Configuration, Grid


def contrasts(configurations: Sequence[Configuration]) -> dict[str, Contrast]:
    """The pairs behind each effect, the display that people would find easier first.

    uncrowding: each shape's longest uniform row against that shape alone. A set without such rows
    compares every display with the one that it extends.
    crowding: the lone vernier against the smaller displays of those pairs.
    number: every grid against its central shape alone. The paper found this negative.
    arrangement: uniform against mixed rows of one length and centre. The paper found no effect.
    """
    by_name = {c.name: c for c in configurations}
    grids = {c.name: c.flankers for c in configurations if isinstance(c.flankers, Grid)}
    extending = [(c.name, c.base) for c in configurations if c.base and c.base in by_name]
    number = [pair for pair in extending if pair[0] in grids]
    rows = [(name, base) for name, base in number if grids[name].is_uniform_row]
    longest = {base: name for name, base in sorted(rows, key=lambda p: len(grids[p[0]].shapes))}
    uncrowding = [(name, base) for base, name in longest.items()] or number or extending
    smaller = [base for _, base in uncrowding] or [c.name for c in configurations if c.flankers]
    arrangement = [
        (name, other)
        for name, base in rows
        for other, other_base in number
        if other_base == base
        and not grids[other].is_uniform_row
        and [len(row) for row in grids[other].rows] == [len(grids[name].shapes)]
    ]
    return {
        "crowding": [(by_name[name].lone, name) for name in dict.fromkeys(smaller)],
        "uncrowding": uncrowding,
        "number": number,
        "arrangement": arrangement,
    }


def mixed_grids(configurations: Sequence[Configuration], human_pairs: pd.DataFrame) -> Contrast:
    """The human pairs whose displays have equally many shapes, in several rows.

    Only their arrangement differs, so a gain from sheer number cannot explain them.
    """
    grids = {c.name: c.flankers for c in configurations if isinstance(c.flankers, Grid)}
    counts = {name: len(grid.shapes) for name, grid in grids.items() if len(grid.rows) > 1}
    pairs = zip(human_pairs["better"], human_pairs["worse"], strict=True)
    return [(a, b) for a, b in pairs if counts.get(a, 0) == counts.get(b, -1)]
