"""CSV tables, as spreadsheets save and open them."""

from pathlib import Path

import numpy as np
import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _inert(value: object) -> object:
    """A cell that a spreadsheet will not run as a formula."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        return f"'{value}"
    return value


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which yes/no is true/false and text stays text."""
    table = table.copy()
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(object).map(_inert)
    table.rename(columns=_inert).to_csv(path, index=False, lineterminator="\n")
