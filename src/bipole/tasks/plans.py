"""A sweep's plan: a TOML file that crosses models, seeds and settings into cells."""

import hashlib
import itertools
import json
import math
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bipole import __version__
from bipole.errors import UserError, unknown
from bipole.io.images import list_images
from bipole.io.results import digest
from bipole.io.tables import keyword, read_text
from bipole.papers.experiment import experiments
from bipole.stimuli.crowding.flankers import Grid
from bipole.subjects.names import model_file
from bipole.tasks.configurations import read_configurations
from bipole.tasks.settings import SETTINGS, make_design, target_files

MAX_CELLS = 10_000
KEYS = ("experiment", "models", "seeds", "settings", "slurm")
SUBJECT: dict[str, type] = {"weights": str, "weights_key": str, "lesions": list}
# What each task takes besides the fields of a design, and the type of each.
OWN_SETTINGS: dict[str, dict[str, type]] = {
    "crowding": {"configs": str, "thresholds": bool, "human": str} | SUBJECT,
    "occlusion": {"configs": str, "patch": int, "stride": int} | SUBJECT,
    "battery": {"kind": str, "paradigms": list, "full": bool} | SUBJECT,
    "reproduce": {"full": bool, "video": str},
}
FILES = ("configs", "human", "weights", "video")
# Settings whose one value is a list.
SEQUENCES = ("layers", "offsets", "canvas", "lesions", "input_sd", "paradigms")


@dataclass(frozen=True)
class Cell:
    """One run. `labels` are what sets it apart, and become columns of the merged tables."""

    task: str
    subject: str
    seed: int
    settings: dict[str, Any]
    labels: dict[str, Any]
    name: str


@dataclass(frozen=True)
class Plan:
    """The cells, and submitit's parameters if they are to run on Slurm."""

    cells: list[Cell]
    slurm: dict[str, Any] | None


def _listed(value: Any, key: str, kind: type) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    if not values or any(type(item) is not kind for item in values):
        raise UserError(f"{key} must be a list of one or more {kind.__name__} values")
    return list(dict.fromkeys(values))


def _choices(name: str, value: Any) -> list[Any]:
    """A list is swept, unless it is the single value of a setting that takes a list."""
    if not isinstance(value, list):
        return [value]
    if name in SEQUENCES and not any(isinstance(item, list) for item in value):
        return [value]
    if not value:
        raise UserError(f"the setting {name} has no values")
    return value


def _check(task: str, seed: int, settings: dict[str, Any]) -> None:
    own = OWN_SETTINGS[task]
    for name, value in settings.items():
        if name in own and not isinstance(value, own[name]):
            raise UserError(f"the setting {name} takes {own[name].__name__} values, not {value!r}")
    rest = {name: value for name, value in settings.items() if name not in own}
    known = [*own, *(SETTINGS if task in ("crowding", "occlusion") else ())]
    for name in rest:
        if name in ("seed", "device"):
            raise UserError("give seeds above [settings], and the device as --device")
        if name not in known:
            raise unknown("setting", name, known)
    if not target_files(rest.get("target")):  # Pictures count from the plan's folder.
        make_design(seed, "cpu", rest)


def _fingerprint(path: Path, setting: str) -> list[str]:
    """What a file holds. A folder holds its frames, and configurations hold their pictures."""
    try:
        if setting == "human" and path.is_dir():
            return [digest(file) for file in sorted(path.glob("*.csv"))]
        if not path.is_file():
            return [digest(frame) for frame in list_images(path)] if setting == "video" else []
        grids = [c.flankers for c in read_configurations(path)] if setting == "configs" else []
    except UserError:  # Its cells will fail with this cause, and the others can still run.
        return []
    shapes = (shape for grid in grids if isinstance(grid, Grid) for shape in grid.shapes)
    pictures = sorted({shape.name for shape in shapes if shape.picture is not None})
    return [digest(file) for file in (path, *(path.parent / name for name in pictures))]


def _cell(
    task: str,
    subject: str,
    seed: int,
    settings: dict[str, Any],
    swept: list[str],
    folder: Path,
    fingerprint: Callable[[Path, str], list[str]],
) -> Cell:
    """Paths count from the plan's folder, and a change to any file makes it another cell."""
    _check(task, seed, settings)
    labels = {"seed": seed} | {name: str(settings[name]) for name in swept}
    named = {n: folder / Path(v).expanduser() for n, v in settings.items() if n in FILES}
    files = {n: path for n, path in named.items() if path.is_file() or n != "configs"}
    located = settings | {name: str(path) for name, path in files.items()}
    source = folder / (model_file(subject) or "")
    contents = [fingerprint(path, name) for name, path in (files | {"model": source}).items()]
    contents += [
        fingerprint(folder / path, "target") for path in target_files(settings.get("target"))
    ]
    identity = json.dumps([__version__, task, subject, seed, settings, contents], sort_keys=True)
    stamp = hashlib.sha256(identity.encode()).hexdigest()[:10]
    name = re.sub(r"[^\w.+-]+", "_", subject).lstrip(".")[:60]
    return Cell(task, subject, seed, located, labels, f"{name}-seed{seed}-{stamp}")


def _parse(plan: dict[str, Any], folder: Path) -> Plan:
    for key in plan:
        if key not in KEYS:
            raise unknown("key", key, KEYS)
    settings, slurm = plan.get("settings", {}), plan.get("slurm")
    if not isinstance(settings, dict) or not isinstance(slurm, dict | None):
        raise UserError("settings and slurm must be tables, such as [settings]")
    if misplaced := [key for key in KEYS if key in settings]:
        raise UserError(f"{misplaced[0]} belongs above [settings]")
    names = [keyword(n) for n in _listed(plan.get("experiment", "crowding"), "experiment", str)]
    if names in (["battery"], ["crowding"], ["occlusion"]):
        task, subjects = names[0], _listed(plan.get("models"), "models", str)
    else:
        task, subjects, known = "reproduce", names, experiments()
        for name in names:
            if name not in known:
                raise unknown("experiment", name, ["battery", "crowding", "occlusion", *known])
        if "models" in plan:
            raise UserError(f"{names[0]} has its own model, so the plan takes no models")
    seeds = _listed(plan.get("seeds", 0), "seeds", int)
    choices = {name: _choices(name, value) for name, value in settings.items()}
    if (count := math.prod(map(len, (subjects, seeds, *choices.values())))) > MAX_CELLS:
        raise UserError(f"a plan has at most {MAX_CELLS:,} cells, not {count:,}")
    swept = [name for name, values in choices.items() if len(values) > 1]
    context = (swept, folder, cache(_fingerprint))
    cells = (
        _cell(task, subject, seed, dict(zip(choices, values, strict=True)), *context)
        for subject, seed, *values in itertools.product(subjects, seeds, *choices.values())
    )
    return Plan(list({cell.name: cell for cell in cells}.values()), slurm)


def read_plan(path: Path) -> Plan:
    """Read and check a plan, before anything runs."""
    # Text pasted from a page has no-break spaces, which TOML takes only within quotes.
    text = re.sub(r"""("[^"\n]*"|'[^'\n]*')|\xa0""", lambda m: m[1] or " ", read_text(path))
    try:
        return _parse(tomllib.loads(text), path.resolve().parent)
    except (tomllib.TOMLDecodeError, UserError) as error:
        raise UserError(f"{path}: {error}") from error
