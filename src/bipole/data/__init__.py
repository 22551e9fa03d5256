"""Published human data. `CREDITS.md` names the source of each table."""

from importlib.resources import files

import pandas as pd


def human_data(name: str) -> pd.DataFrame:
    """The packaged table `name.csv`."""
    with (files(__name__) / f"{name}.csv").open() as file:
        return pd.read_csv(file)
