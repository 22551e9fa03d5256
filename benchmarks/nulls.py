"""Null models on five seeds. No effect may be present: `python -m benchmarks.nulls [SEED...]`."""

import sys
from pathlib import Path

import pandas as pd

import bipole

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/battery"))
import toy_observers as toys

FLOWS = {model.__name__: model for model in (toys.zero_flow, toys.constant_flow, toys.random_flow)}
NULLS = {
    "flow": FLOWS,
    "film": {f"{name} over a film": toys.over_film(model) for name, model in FLOWS.items()},
    "contours": {model.__name__: model for model in (toys.random_contours, toys.ink_density)},
}

if __name__ == "__main__":
    runs = [
        bipole.battery(models, kind=kind, seed=int(seed), device="cpu").effects
        for seed in sys.argv[1:] or range(1, 6)
        for kind, models in NULLS.items()
    ]
    effects = pd.concat(runs, ignore_index=True)
    print(pd.crosstab(effects["model"], effects["status"]))
    sys.exit(int((effects["status"] == "present").any()))
