"""`bipole.load`: open a result folder again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bipole.errors import UserError
from bipole.io.results import RECORD, read_record
from bipole.io.tables import read_table


@dataclass(frozen=True)
class Stored:
    """A run's `record`, its `tables` by name, and the path of each of its `files`."""

    record: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    files: dict[str, Path]

    def __str__(self) -> str:
        tables = ", ".join(self.tables) or "none"
        return f"{len(self.files)} files of bipole {self.record['command']}. Tables: {tables}."


def load(folder: str | Path) -> Stored:
    """Open the folder that a command of this or an earlier release wrote."""
    root = Path(folder).expanduser()
    record = read_record(root)
    if record is None:
        raise UserError(f"{root} is no result folder: it has no {RECORD}")
    if not record.get("complete"):
        raise UserError(f"the run that wrote {root} was killed; run the command again")
    files = {name: root / name for name in record["files"]}
    if missing := [name for name, path in files.items() if not path.is_file()]:
        raise UserError(f"{root} has lost {', '.join(missing[:5])}")
    tables = {name[:-4]: read_table(path) for name, path in files.items() if name.endswith(".csv")}
    return Stored(record, tables, files)
