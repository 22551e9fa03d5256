"""The settings of a crowding run, from keywords or from text with units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageColor

from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError, look_up
from bipole.io.images import SUFFIXES, read_layer
from bipole.io.tables import keyword
from bipole.paradigms.crowding.design import Design
from bipole.stimuli.crowding.geometry import GREY, LAYOUTS, Colour, Geometry
from bipole.stimuli.crowding.shapes import Shape
from bipole.stimuli.crowding.targets import Target

COLOURS = ("background", "target_colour", "flanker_colour")
LENGTHS, WHOLE = ("cell", "spacing", "stroke", "jitter"), ("cell", "spacing", "jitter")
DEGREES = {
    **dict.fromkeys(("deg", "degree", "degrees", "°"), 1.0),
    **dict.fromkeys(("arcmin", "′", "'"), 1 / 60),
    "arcsec": 1 / 3600,
}
SETTING_TYPES: dict[str, list[Any]] = {
    **{name: [Integral] for name in ("trials", "repeats", "images")},
    **{name: [Real] for name in ("learning_rate", "memory", "noise", "ppd")},
    **{name: [Real, str] for name in (*LENGTHS, "tilt", "eccentricity")},
    **{name: [Real, str, [Real]] for name in COLOURS},
    **{name: [str] for name in ("protocol", "precision", "display")},
    "canvas": [[Integral]],
    "offsets": [[Real | str]],
    "input_sd": [Real, [Real]],
    "layers": [str, [str]],
    "target": [str, [str | Path]],
    "finetune": [bool],
}
"""What each setting may be, where `[kind]` is a sequence of that kind."""
SETTINGS = sorted(SETTING_TYPES)


ColourLike = float | str | Sequence[float]
"""A grey level from 0 to 1, `"#rrggbb"`, a colour's name, or red, green and blue from 0 to 1."""


def settings_among(arguments: Mapping[str, object]) -> dict[str, object]:
    """Those of a function's arguments that shape the decoders and the displays."""
    return {name: arguments[name] for name in SETTINGS if name in arguments}


def _is_a(value: object, kind: Any) -> bool:
    if isinstance(kind, list):
        return isinstance(value, list | tuple) and all(_is_a(item, kind[0]) for item in value)
    return isinstance(value, kind) and (kind is bool or not isinstance(value, bool))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def quantity(name: str, value: float | str, unit: str, ppd: float | None) -> float:
    """A number in `unit`, which is `px` or `deg`. Text such as `40arcmin` may name another."""
    if not isinstance(value, str):
        return value
    found = re.fullmatch(
        r"([-+]?(?:\d+[.,]?\d*|[.,]\d+))\s*(\D*)", keyword(value).replace("−", "-")
    )
    if not found:
        raise UserError(f"{name} must be a number, with or without a unit, not {value!r}")
    sizes = DEGREES | ({} if ppd is None else {"px": 1 / ppd})
    number, given = float(found[1].replace(",", ".")), found[2] or unit
    return (
        number if given == unit else number * look_up(f"unit of {name}", given, sizes) / sizes[unit]
    )


def colour(name: str, value: ColourLike) -> Colour:
    """The red, green and blue of the setting `name`."""
    try:
        if isinstance(value, str) and re.fullmatch(r"[-+\d.,\s]+", value):
            value = float(value.replace(",", "."))
        if isinstance(value, str):
            value = [part / 255 for part in ImageColor.getrgb(value.strip())[:3]]
        red, green, blue = np.broadcast_to(value, 3).astype(float).tolist()
        if all(0 <= part <= 1 for part in (red, green, blue)):
            return red, green, blue
    except ValueError:
        pass
    raise UserError(f"{name} must be a grey level from 0 to 1, or #rrggbb, not {value!r}")


def picture_shape(path: Path, name: str, degrees: float = 0.0) -> Shape:
    """A picture in its own colours, through whose transparent parts the background shows."""
    layer = read_layer(path)
    if layer[0].max() < 0.01:
        raise UserError(f"{path} is wholly transparent")
    return Shape(name, degrees, layer)


def target_files(value: object) -> list[Path]:
    """The pictures that a `target` setting names."""
    parts: Any = value.split(",") if isinstance(value, str) else value or ()
    paths = [Path(str(part).strip()).expanduser() for part in parts]
    return paths if any(path.suffix.lower() in SUFFIXES for path in paths) else []


def input_files(target: object, *others: object) -> list[str | Path]:
    """The target's pictures, and those of the other settings that could name a file."""
    return [*target_files(target), *(value for value in others if isinstance(value, str | Path))]


def _target(value: str | Sequence[str | Path]) -> Target:
    if not (paths := target_files(value)):
        return Target.named(value if isinstance(value, str) else ",".join(map(str, value)))
    shapes = tuple(picture_shape(path, path.stem) for path in paths)
    if len({shape.digest for shape in shapes}) < len(shapes):
        raise UserError("two of the target's pictures are the same, so no observer could tell them")
    return Target("pictures", tuple(shape.name for shape in shapes), shapes)


def _geometry(given: dict[str, Any]) -> Geometry:
    given = look_up("display", given.get("display", "paper"), LAYOUTS) | given
    given["target"] = target = _target(given.get("target", "vernier"))
    if target.name == "gabor":
        given.setdefault("background", GREY)
    given |= {name: colour(name, given[name]) for name in COLOURS if name in given}
    ppd = Geometry(ppd=given.get("ppd")).screen.ppd
    cell = given.get("cell", Geometry.cell)
    if "ppd" not in given and (pixels := quantity("cell", cell, "px", ppd)) != quantity(
        "cell", cell, "px", 1
    ):
        given["ppd"] = ppd  # A cell in degrees must not rescale the degree in turn.
    elif "ppd" not in given:
        ppd *= pixels / Geometry.cell
    for name in given.keys() & {*LENGTHS, "eccentricity"}:
        given[name] = quantity(
            name, given[name], "deg" if name == "eccentricity" else "px", ppd or 1
        )
    given |= {name: round(given[name]) for name in WHOLE if name in given}
    given["tilt"] = quantity("tilt", given.get("tilt", 0.0), "deg", None)
    unit, scale = ("px", ppd) if target.unit == "px" else ("deg", None)
    given["offsets"] = tuple(quantity("offsets", v, unit, scale) for v in given.get("offsets", ()))
    return Geometry(**given)


def make_design(seed: int, device: DeviceLike, settings: Mapping[str, Any]) -> Design:
    """Sort keyword arguments into the fields of `Design` and `Geometry`."""
    given = {name: _plain(value) for name, value in settings.items() if value is not None}
    for name, value in given.items():
        allowed = any(_is_a(value, kind) for kind in look_up("setting", name, SETTING_TYPES))
        if not allowed or (name in WHOLE and isinstance(value, float) and not value.is_integer()):
            raise UserError(f"the setting {name} cannot be {value!r}")
    if isinstance(layers := given.get("layers", ()), str):
        layers = [name.strip() for name in layers.split(",") if name.strip()]
    given["layers"] = tuple(layers)
    given |= {n: tuple(np.ravel(given[n]).tolist()) for n in ("canvas", "input_sd") if n in given}
    drawing = {field.name for field in fields(Geometry)} & given.keys()
    geometry = _geometry({name: given.pop(name) for name in drawing})
    return Design(**given, geometry=geometry, seed=_plain(seed), device=str(pick_device(device)))


def recorded(design: Design) -> dict[str, Any]:
    """The design as plain values, for `run.json`."""
    target = design.geometry.target
    geometry = vars(design.geometry) | {"target": target.name, "answers": target.answers}
    return vars(design) | {"geometry": geometry}
