"""Effects in words and in tables."""

import math
from collections.abc import Iterable

import pandas as pd

from bipole.measure.effects import Criterion, Effect

COLUMNS = ["effect", "measured", "ci_low", "ci_high", "unit", "expected", "status"]


def expected(criterion: Criterion) -> str:
    """A criterion in words, such as `at most 15`."""
    low, high = criterion.low, criterion.high
    if math.isinf(high):
        return f"{'under' if criterion.outside else 'at least'} {low:g}"
    if math.isinf(low):
        return f"{'over' if criterion.outside else 'at most'} {high:g}"
    return f"{'not ' * criterion.outside}from {low:g} to {high:g}"


def measured(value: float, low: float, high: float, unit: str) -> str:
    """A measurement in words, such as `12 degrees (9.5 to 14)`."""
    if math.isnan(value):
        return "no response to measure"
    number, first, last = (
        f"{n:z.0f}" if abs(n) >= 100 else f"{n:z.3g}" for n in (value, low, high)
    )
    spread = f" ({first} to {last})" if first != last else ""
    return f"{number}{'' if unit.startswith('%') else ' '}{unit}".rstrip() + spread


def effect_table(effects: Iterable[Effect]) -> pd.DataFrame:
    """A row for each effect."""
    rows = [
        (e.name, *vars(e.estimate).values(), e.unit, expected(e.criterion), e.status)
        for e in effects
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def in_words(table: pd.DataFrame) -> pd.Series:
    """Each row's measurement as text."""
    rows = table[["measured", "ci_low", "ci_high", "unit"]].itertuples(index=False)
    return pd.Series([measured(*row) for row in rows], table.index, dtype=object)
