"""Events in text files."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bipole.errors import UserError
from bipole.io.events.columns import (
    CHUNK,
    Layout,
    Source,
    Table,
    find_columns,
    from_tables,
    stated_unit,
)

_MOST_TITLE_LINES = 1000
_COMMENT = re.compile(r"\s*(%|#(?![A-Z/0]+[!?]|N/A))")  # #DIV/0! is a spoilt cell, not a comment.
_UNITS = re.compile(r"(?i)(?!.*(true|false|nan))([-\[\]() ]|[^\W\d])+")
"""A row of units under the header."""


def open_text(path: Path, layout: Layout) -> Source:
    """Rows of numbers, below any comments, a header and its units, or the sensor's size."""
    headings: list[str] = []
    size = None
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(iter(lambda: file.readline(4096), ""), _MOST_TITLE_LINES))
    for line in lines:
        separator = next((mark for mark in ";\t," if mark in line), r"\s+")
        cells = [cell.strip(' "\n') for cell in re.split(separator, line.strip(" #%\n"))]
        is_comment = _COMMENT.match(line) or not any(cells)
        if len(cells) == 2 and all(cell.isdecimal() for cell in cells):
            size = (int(cells[0]), int(cells[1]))
        elif find_columns(cells):
            headings = cells
        elif headings and not is_comment and _UNITS.fullmatch("".join(cells)):
            headings = [
                f"{name} {unit}" if stated_unit(f"{name} {unit}") else name
                for name, unit in zip_longest(headings, cells, fillvalue="")
            ]
        elif not is_comment and (headings or sum(map(_is_value, cells)) >= max(3, len(cells) / 2)):
            break
    else:
        if headings or size:
            return Source(lambda: iter(()), size)
        raise UserError("it is not a known event format, and no line holds t, x, y and p")

    def tables() -> Iterator[Table]:
        import pandas as pd  # Other formats start sooner without it.

        with pd.read_csv(
            path,
            sep=separator,
            header=None,
            skiprows=lines.index(line),
            skipinitialspace=True,
            decimal="," if separator != "," and "," in line else ".",
            encoding="utf-8-sig",
            chunksize=CHUNK,
            low_memory=False,
        ) as reader:
            for frame in reader:
                yield [_numbers(column, separator) for _, column in frame.dropna(how="all").items()]

    return Source(lambda: from_tables(tables(), headings, layout), size)


def _is_value(text: str) -> bool:
    """Whether a cell holds a number or a truth value."""
    return bool(re.fullmatch(r"(?i)[-+−]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|true|false", text))


def _numbers(column: Any, separator: str) -> NDArray[Any]:
    """A column as numbers, also if a spreadsheet has spelled them. Other text stays as it is."""
    import pandas as pd

    if column.dtype.kind in "buif":
        return column.to_numpy()
    text = column.fillna("nan").astype(str).str.normalize("NFKC").str.strip()
    text = text.replace({"(?i)^true$": "1", "(?i)^false$": "0"}, regex=True).str.replace("−", "-")
    text = text.str.replace(r"(?<=\d)[ '](?=\d{3}\b)", "", regex=True)
    if separator != ",":  # Otherwise "2,999" could be a decimal or thousands.
        text = text.str.replace(",", ".")
    try:
        return pd.to_numeric(text.mask(text == "nan")).to_numpy()
    except ValueError:
        return text.to_numpy(object)
