"""CSV tables, as spreadsheets save and open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bipole.errors import UserError
from bipole.io.paths import existing_file

MAX_BYTES = 2_000_000
MAX_TITLE_ROWS = 1000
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


def read_table(path: Path) -> pd.DataFrame:
    """A table that `write_table` wrote. Names stay text, also those like `1` or `NA`."""
    names = dict.fromkeys(
        ("model", "layer", "config", "better", "worse", "experiment", "observer"), str
    )
    try:
        table = pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise UserError(f"{path} is no longer the table that bipole wrote") from error
    return table.replace(r"^'(?= *[-=+@\t\r])", "", regex=True)


def keyword(text: str) -> str:
    """A name without what typing varies: case, the width of letters, and a final full stop."""
    return unicodedata.normalize("NFKC", text).casefold().strip().rstrip(".")


def read_text(path: Path, most_bytes: int = MAX_BYTES) -> str:
    """A small UTF-8 file that a person wrote, with or without a byte-order mark."""
    path = existing_file(path)
    if path.stat().st_size > most_bytes:
        raise UserError(f"{path} is larger than {most_bytes // 10**6} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8 (CSV UTF-8)") from error


@dataclass(frozen=True)
class Row:
    """A table's row: `place` names it in messages, and a column that is absent reads as empty."""

    place: str
    cells: Mapping[str, str]
    delimiter: str

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def has(self, column: str) -> bool:
        """Whether the cell holds a value, and not R's, pandas's or a person's mark for none."""
        return keyword(self[column]) not in ("", "na", "n/a", "#n/a", "nan", "-")

    def number(self, column: str) -> float:
        """A cell with a decimal point or comma, unless that could be a thousands separator."""
        text = unicodedata.normalize("NFKC", self[column])
        grouping = "[.,]" if self.delimiter == ";" else ","
        if re.fullmatch(rf"[1-9]\d{{0,2}}{grouping}\d{{3}}", text):
            raise UserError(
                f"{self.place}: {text} could be a decimal or thousands; "
                "drop the separator, or add a fourth decimal"
            )
        if grouped := re.fullmatch(r"(\d{1,3}([ ,.'])\d{3}(?:\2\d{3})*)(?!\2)([.,]\d+)", text):
            text = grouped[1].replace(grouped[2], "") + grouped[3]
        try:
            return float(text.replace(",", "."))
        except ValueError as error:
            raise UserError(f"{self.place}: {column} {text!r} is not a plain number") from error


def read_rows(
    path: Path,
    required: Mapping[str, str],
    optional: Mapping[str, str],
    repeated: Sequence[str] = (),
    most_bytes: int = MAX_BYTES,
) -> list[Row]:
    """The rows under the header, which is the first line that has every required column.

    Each column's name maps to a pattern for its headings. A `repeated` one may match several, which
    must then agree wherever they are filled. Commas, semicolons and tabs
    may separate cells. Case in headings, spaces around cells and blank rows do not matter.
    """
    text = read_text(path, most_bytes)
    patterns = {**required, **optional}
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [" ".join(c.split()) for c in cells]) for cells in reader]
        except csv.Error as error:
            raise UserError(f"{path}, row {reader.line_num}: {error}") from error
        for index, (_, header) in enumerate(lines[:MAX_TITLE_ROWS]):
            columns = {
                name: [i for i, cell in enumerate(header) if re.fullmatch(pattern, cell.lower())]
                for name, pattern in patterns.items()
            }
            if all(columns[name] for name in required):
                for name, found in columns.items():
                    if len(found) > 1 and name not in repeated:
                        raise UserError(
                            f"{path} has {len(found)} columns that could be {name}; keep one"
                        )
                return _rows(path, header, columns, lines[index + 1 :], delimiter)
    raise UserError(f"{path} needs a header with the columns {', '.join(required)}")


def _rows(
    path: Path,
    header: list[str],
    columns: Mapping[str, list[int]],
    lines: Sequence[tuple[int, list[str]]],
    delimiter: str,
) -> list[Row]:
    rows = []
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise UserError(f"{path}, row {number} has more cells than the header")
        if any(cells) and cells not in (header, ["```"]):
            if any(at[-1] >= len(cells) for at in columns.values() if at):
                raise UserError(f"{path}, row {number} has fewer cells than the header")
            filled = {name: {cells[i] for i in at} - {""} for name, at in columns.items() if at}
            if twice := next((name for name, found in filled.items() if len(found) > 1), None):
                headings = " and ".join(header[i] for i in columns[twice])
                raise UserError(f"{path}, row {number}: {headings} disagree on {twice}; keep one")
            values = {name: next(iter(found), "") for name, found in filled.items()}
            rows.append(Row(f"{path}, row {number}", values, delimiter))
    if not rows:
        raise UserError(f"{path} has no rows under its header")
    return rows
