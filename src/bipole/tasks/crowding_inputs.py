"""What users bring to the crowding bench: models, settings, configurations and human data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError, look_up, unknown
from bipole.io.images import SUFFIXES, read_image, to_grey
from bipole.io.tables import keyword, read_rows
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.human import COLUMNS, published
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import LARGE_VERNIER, SETS, VERNIER, built_in, complete
from bipole.stimuli.crowding.shapes import Shape

Configs = str | Path | Mapping[str, str]

MAX_CONFIGURATIONS = 1000
SETTING_TYPES: dict[str, Any] = {
    **dict.fromkeys(("trials", "repeats", "images", "cell", "spacing", "jitter"), Integral),
    **dict.fromkeys(("learning_rate", "memory", "stroke", "noise"), Real),
    "canvas": [Integral],
    "offsets": [Real],
    "input_sd": [Real],
    "layers": [str],
    "protocol": str,
    "precision": str,
}
SETTINGS = sorted(SETTING_TYPES)


def _is_a(value: object, kind: Any) -> bool:
    """`isinstance`, where `[kind]` is a sequence of that kind, and a truth value is no number."""
    if isinstance(kind, list):
        return isinstance(value, Sequence) and all(_is_a(item, kind[0]) for item in value)
    return isinstance(value, kind) and not isinstance(value, bool)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def make_design(seed: int, device: DeviceLike, settings: Mapping[str, Any]) -> Design:
    """Sort keyword arguments into the fields of `Design` and `Geometry`."""
    drawing = {field.name for field in fields(Geometry)}
    given = {name: _plain(value) for name, value in settings.items() if value is not None}
    if isinstance(given.get("input_sd"), Real):
        given["input_sd"] = [given["input_sd"]]
    for name, value in given.items():
        if not _is_a(value, look_up("setting", name, SETTING_TYPES)):
            raise UserError(f"the setting {name} cannot be {value!r}")
    if isinstance(layers := given.get("layers", ()), str):
        layers = [name.strip() for name in layers.split(",") if name.strip()]
    given["layers"] = tuple(layers)
    given |= {name: tuple(given[name]) for name in ("canvas", "input_sd") if name in given}
    geometry = Geometry(**{name: given.pop(name) for name in drawing & given.keys()})
    return Design(**given, geometry=geometry, seed=_plain(seed), device=str(pick_device(device)))


def _shape_beside(folder: Path, name: str, degrees: float) -> Shape:
    """A built-in shape, or a picture in its own tones."""
    path = folder / name
    if path.suffix.lower() not in SUFFIXES:
        return Shape(name.lower(), degrees)
    grey = to_grey(read_image(path))[0, 0]
    if grey.max() < 0.01:
        raise UserError(f"{path} is as black as the background")
    return Shape(name, degrees, grey)


def read_configurations(configs: Configs) -> list[Configuration]:
    """A built-in set, a `name,flankers` file, or a mapping from names to flankers."""
    if isinstance(configs, Mapping):
        folder, rows = Path(), [(f"configuration {n!r}", n, text) for n, text in configs.items()]
    elif not isinstance(configs, str | Path):
        raise UserError("configs is a set's name, a CSV file, or a dict from names to flankers")
    elif str(configs) in SETS and not Path(configs).is_file():
        return built_in(str(configs))
    elif (path := Path(configs).expanduser()).is_file():
        table = read_rows(path, {"name": "name", "flankers": "flankers"})
        folder, rows = path.parent, [(row.place, row["name"], row["flankers"]) for row in table]
    else:
        raise UserError(f"{configs} is neither a file nor one of the sets {', '.join(SETS)}")
    if len(rows) > MAX_CONFIGURATIONS:
        raise UserError(f"a run takes up to {MAX_CONFIGURATIONS} configurations, not {len(rows)}")
    shape = cache(partial(_shape_beside, folder))
    found: dict[str, Configuration] = {}
    for place, name, text in rows:
        try:
            grid = Grid.parse(text, shape) if text.strip() else None
        except UserError as error:
            raise UserError(f"{place} ({name}): {error}") from error
        grid = grid if grid and grid.shapes else None
        if not name or name in found:
            raise UserError(f"{place}: each configuration needs a name of its own, not {name!r}")
        if grid and name in (VERNIER.name, LARGE_VERNIER.name):
            raise UserError(f"{place}: the name {name} is kept for the lone vernier")
        found[name] = Configuration(name, grid)
    return complete(found.values())


def _same_display(configurations: Sequence[Configuration]) -> dict[str, str]:
    """For each built-in display that is also among `configurations`, its name there."""
    names = {(c.flankers, c.large): c.name for c in reversed(configurations)}
    own = {(c.name, c.flankers) for c in configurations}
    return {
        c.name: c.name if (c.name, c.flankers) in own else names[c.flankers, c.large]
        for c in built_in("all")
        if (c.flankers, c.large) in names
    }


def read_human(path: str | Path | None, configurations: Sequence[Configuration]) -> pd.DataFrame:
    """The published thresholds of these displays, whatever their names, and the user's own."""
    table = published()
    table = table.assign(config=table["config"].map(_same_display(configurations))).dropna()
    if path is None:
        return table
    if not isinstance(path, str | Path):
        raise UserError("human is the path of a CSV file with the columns name and threshold")
    names = {c.name: c.name for c in configurations} | {"vernier alone": VERNIER.name}
    folded = {keyword(name): name for name in reversed(names)}
    layouts = {str(c.flankers).lower(): c.name for c in configurations}
    required = {"name": "name|config|condition", "threshold": r"threshold\b.*|threshold_.*"}
    own: dict[tuple[str, str], float] = {}
    spellings: dict[str, str] = {}
    for row in read_rows(Path(path).expanduser(), required, ["experiment", "flankers"]):
        units = not row["name"] and not any(map(str.isdigit, row["threshold"]))
        if units or not row.has("threshold"):  # Or a display that people were not shown.
            continue
        typed = row["name"] if row["name"] in names else folded.get(keyword(row["name"]), "")
        name = names.get(typed) or layouts.get(row["flankers"].lower())
        if name is None:
            raise UserError(f"{row.place}: {unknown('configuration', row['name'], names)}")
        experiment = spellings.setdefault(keyword(row["experiment"]), row["experiment"])
        key, threshold = (experiment or "yours", name), row.number("threshold")
        if not (threshold > 0 and math.isfinite(threshold)):
            raise UserError(f"{row.place}: a threshold must be above 0, not {threshold}")
        if key in own:
            raise UserError(f"{row.place}: {name} has two thresholds in one experiment")
        own[key] = threshold
    rows = [("yours", *key, threshold) for key, threshold in own.items()]
    return pd.concat([pd.DataFrame(rows, columns=COLUMNS), table], ignore_index=True)
