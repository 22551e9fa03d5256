"""The displays of a crowding run: a built-in set, a CSV file or a dict."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from bipole.errors import UserError
from bipole.io.images import SUFFIXES
from bipole.io.tables import Row, read_rows
from bipole.stimuli.crowding.flankers import VARIED, Changes, Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import LARGE_VERNIER, SETS, built_in, complete
from bipole.stimuli.crowding.shapes import Shape
from bipole.tasks.settings import COLOURS, colour, picture_shape, quantity

Configs = str | Path | Mapping[str, str | Mapping[str, Any]]

MAX_CONFIGURATIONS = 1000
_IN_DEGREES = r"[ _]?[(\[]?(deg|degrees|°)[)\]]?"
HEADINGS = {
    "background": r"background([ _-]colou?r)?",
    "target_colour": r"target[ _-]?colou?r",
    "flanker_colour": r"flankers?[ _-]?colou?r",
    "tilt": rf"tilt({_IN_DEGREES})?",
    "ppd": r"ppd|pixels[ _]per[ _]degree",
    "eccentricity": rf"eccentricity({_IN_DEGREES})?",
    "unknown unit": rf"(tilt|eccentricity)(?!{_IN_DEGREES}$)[ _(\[].+",
}


def _shape_beside(folder: Path, name: str, degrees: float) -> Shape:
    if (path := folder / name).suffix.lower() in SUFFIXES:
        return picture_shape(path, name, degrees)
    return Shape(name.lower(), degrees)


def _changes(row: Row, geometry: Geometry) -> Changes:
    """The row's own values, where they differ from the run's."""
    if row["unknown unit"]:
        raise UserError("a heading names an unknown unit; give tilt and eccentricity in degrees")
    own: dict[str, Any] = {name: colour(name, row[name]) for name in COLOURS if row.has(name)}
    own |= {"ppd": row.number("ppd")} if row.has("ppd") else {}
    ppd = replace(geometry, ppd=own.get("ppd", geometry.ppd)).screen.ppd
    for name, scale in (("tilt", None), ("eccentricity", ppd)):
        own |= {name: quantity(name, row[name], "deg", scale)} if row.has(name) else {}
    replace(geometry, **own)
    return tuple((n, own[n]) for n in VARIED if n in own and own[n] != getattr(geometry, n))


def _row_of(name: str, given: object) -> Row:
    cells = given if isinstance(given, Mapping) else {"flankers": given}
    if not isinstance(cells.get("flankers", ""), str) or cells.keys() - {"flankers", *VARIED}:
        raise UserError(
            f"configuration {name!r} takes its flankers as text, and {', '.join(VARIED)}"
        )
    return Row("configuration", {key: str(v) for key, v in cells.items()} | {"name": name}, ",")


def read_configurations(configs: Configs, geometry: Geometry | None = None) -> list[Configuration]:
    """The displays and their lone targets. A dict maps names to flankers, or to columns."""
    geometry = geometry or Geometry()
    target = geometry.target.lone_name
    if isinstance(configs, Mapping):
        folder, rows = Path(), [_row_of(*item) for item in configs.items()]
    elif not isinstance(configs, str | Path):
        raise UserError("configs is a set's name, a CSV file, or a dict from names to flankers")
    elif str(configs) in SETS and not Path(configs).is_file():
        flanked = [c for c in built_in(str(configs)) if c.flankers]
        if target != "vernier" and any(c.large for c in flanked):
            raise UserError(f"the set {configs} has displays that are made for the vernier alone")
        return complete(flanked, target)
    elif (path := Path(configs).expanduser()).is_file():
        folder, rows = (
            path.parent,
            read_rows(path, {"name": "name", "flankers": "flankers"}, HEADINGS),
        )
    else:
        raise UserError(f"{configs} is neither a file nor one of the sets {', '.join(SETS)}")
    if len(rows) > MAX_CONFIGURATIONS:
        raise UserError(f"a run takes up to {MAX_CONFIGURATIONS} configurations, not {len(rows)}")
    shape = cache(partial(_shape_beside, folder))
    found: dict[str, Configuration] = {}
    for row in rows:
        name = row["name"]
        try:
            grid = Grid.parse(row["flankers"], shape) if row["flankers"].strip() else None
            changes = _changes(row, geometry)
        except UserError as error:
            raise UserError(f"{row.place} ({name}): {error}") from error
        grid = grid if grid and grid.shapes else None
        if not name or name in found:
            raise UserError(
                f"{row.place}: each configuration needs a name of its own, not {name!r}"
            )
        if (grid or changes) and name in (target, LARGE_VERNIER.name):
            raise UserError(f"{row.place}: the name {name} is kept for the lone target")
        found[name] = Configuration(name, grid, changes=changes)
    return complete(found.values(), target)
