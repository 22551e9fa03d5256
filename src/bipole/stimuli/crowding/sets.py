"""The built-in configurations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise, permutations
from typing import Any

from bipole.errors import UserError, look_up
from bipole.stimuli.crowding.flankers import Changes, Configuration, Drawing, Grid, Segment
from bipole.stimuli.crowding.shapes import POLYGONS

VERNIER = Configuration("vernier")
LARGE_VERNIER = Configuration("vernier_large", large=True, lone="vernier_large")
PAPER_SHAPES = ("square", "circle", "hexagon", "octagon", "diamond")

# S is a square, O the other shape and X the odd one out.
GRIDS = {
    "columns": "OSOSOSO/OSOSOSO/OSOSOSO",
    "checker": "SOSOSOS/OSOSOSO/SOSOSOS",
    "irregular": "SOSOOSS/OSOSOSO/SSOOSOS",
    "centre_column_removed": "OSO.OSO/OSOSOSO/OSO.OSO",
    "cross": "...S.../OSOSOSO/...S...",
}
ODDBALL_GRIDS = {"star": "SOSOSOS/OSOSOSO/SOXOSOS", "circle": "SOSOSOS/OSOSOSO/SOSOXOS"}


def row(shape: str, count: int, other: str | None = None) -> Configuration:
    """A row with `shape` at its centre, alternating with `other` if one is given."""
    words = [other if other and (i - count // 2) % 2 else shape for i in range(count)]
    name = f"{count}_alt_{shape}_{other}" if other else f"{count}_{shape}"
    return Configuration(name, Grid.parse(" ".join(words)))


def _grid(other: str, name: str, letters: str) -> Configuration:
    words = {"S": "square", "O": other, "X": "circle" if other == "star" else "star"}
    text = " ".join(words.get(letter, letter) for letter in letters)
    return Configuration(f"3x7_{other}_{name}", Grid.parse(text))


def _shapes(
    shapes: Iterable[str] = POLYGONS, counts: Sequence[int] = (1, 3, 5, 7)
) -> list[Configuration]:
    rows = [row(shape, count) for shape in shapes for count in counts]
    return [*rows, row("square", 7, "star"), *(_grid("star", *grid) for grid in GRIDS.items())]


def _demo() -> list[Configuration]:
    return _shapes(("square", "circle", "hexagon", "star"), (1, 7))


def _more_human() -> list[Configuration]:
    rows = [row(shape, count) for shape in ("octagon", "star4", "hexagon@90") for count in (1, 7)]
    grids = GRIDS | {"checker_oddball": ODDBALL_GRIDS["circle"]}
    return [*rows, row("square", 7, "circle"), *(_grid("circle", *grid) for grid in grids.items())]


def _paper() -> list[Configuration]:
    found = []
    for count in (1, 3, 5, 7):
        found += [row(shape, count) for shape in PAPER_SHAPES]
        found += [row(a, count, b) for a, b in permutations(PAPER_SHAPES, 2) if count >= 5]
    for other, oddball in ODDBALL_GRIDS.items():
        found += [_grid(other, *grid) for grid in (GRIDS | {"checker_oddball": oddball}).items()]
    return found


def _path(*points: tuple[float, float]) -> tuple[Segment, ...]:
    return tuple(pairwise(points))


def _upright(x: float, length: float = 1.0) -> tuple[Segment, ...]:
    return _path((x, -length / 2), (x, length / 2))


def _gestalts() -> list[Configuration]:
    near, far, depth = 0.2, 2.3, 0.7
    line, sides = _upright(near), _upright(near) + _upright(far)
    rectangle = sides + _path((near, 0.5), (far, 0.5)) + _path((near, -0.5), (far, -0.5))
    cross = _path((0.75, -0.5), (1.75, 0.5)) + _path((0.75, 0.5), (1.75, -0.5))
    corner = (far + depth, 0.5 + depth)
    box = _path((near, 0.5), (near + depth, 0.5 + depth), corner, (far + depth, depth - 0.5))
    box += _path((far, -0.5), (far + depth, depth - 0.5)) + _path((far, 0.5), corner)
    # The cuboid's other eight edges, each moved so that no face closes.
    moves = [(-0.6, -0.3), (0.35, 0.4), (0.5, -0.45), (0.45, -1.1)]
    moves += [(-0.55, 0.0), (-0.1, -0.35), (-0.5, -0.2), (-1.6, -0.45)]
    scrambled = tuple(
        ((a[0] + dx, a[1] + dy), (b[0] + dx, b[1] + dy))
        for (a, b), (dx, dy) in zip((rectangle + box)[1:], moves, strict=True)
    )
    drawings = {
        "2_lines": line,
        "2_rectangles": rectangle,
        "lines_crosses": sides + cross,
        "rectangles_crosses": rectangle + cross,
        "2_cuboids": rectangle + box,
        "2_scrambled_cuboids": line + scrambled,
    }
    closing = ("2_rectangles", "rectangles_crosses", "2_cuboids")
    return [
        Configuration(name, Drawing(segments), "2_lines" if name in closing else None, large=True)
        for name, segments in drawings.items()
    ]


def _lines() -> list[Configuration]:
    """More lines help people unless they equal the vernier, so those are no test of uncrowding."""
    pitch = 5 / 31  # 0.16 of the vernier's height, and a whole 5 px at the default size.
    return [
        Configuration(
            f"{2 * count}_{name}_lines",
            Drawing(sum((_upright(pitch * (i + 1), length) for i in range(count)), ())),
            f"2_{name}_lines" if count > 1 and name != "equal" else None,
            large=True,
        )
        for name, length in (("short", 0.5), ("equal", 1.0), ("long", 2.0))
        for count in (1, 8)
    ]


SETS: dict[str, tuple[Callable[[], list[Configuration]], ...]] = {
    "shapes": (_shapes,),
    "human": (_demo, _more_human),
    "demo": (_demo,),
    "paper": (_paper,),
    "gestalts": (_gestalts,),
    "lines": (_lines,),
    "all": (_shapes, _more_human, _paper, _gestalts, _lines),
}


def built_in(name: str) -> list[Configuration]:
    """A named set, with the displays that are always measured."""
    makers = look_up("set of configurations", name, SETS)
    return complete({c.name: c for make in makers for c in make()}.values())


def named(*names: str) -> list[Configuration]:
    """Built-in configurations, by name."""
    known = {configuration.name: configuration for configuration in built_in("all")}
    return [look_up("configuration", name, known) for name in names]


def _describe(changes: Changes) -> str:
    def text(value: Any) -> str:
        if isinstance(value, tuple):
            return "#" + "".join(f"{round(255 * part):02x}" for part in value)
        return f"{value:g}"

    return "".join(f"_{name}_{text(value)}" for name, value in changes)


def complete(
    configurations: Iterable[Configuration], target: str = "vernier"
) -> list[Configuration]:
    """Add the lone target and each central shape alone, and link every display to them.

    Each comes in every colour and at every eccentricity in which it is flanked.
    """
    given = [c for c in configurations if c.flankers or c.changes or c.name not in (target, c.lone)]
    lones = {target: Configuration(target, lone=target)}
    found: list[Configuration] = []
    taken = {c.name for c in given} | {target}
    names = {(c.flankers, c.changes): c.name for c in reversed(given)}

    def free(name: str) -> str:
        while name in taken:
            name += "_alone"
        taken.add(name)
        return name

    for configuration in given:
        grid, changes, large = configuration.flankers, configuration.changes, configuration.large
        own = tuple(change for change in changes if change[0] != "tilt")
        lone = LARGE_VERNIER.name if large else target + _describe(own)
        if lone in taken - {target}:
            raise UserError(f"the name {lone} is kept for the lone target")
        lones.setdefault(lone, Configuration(lone, large=large, changes=own, lone=lone))
        configuration = replace(configuration, lone=lone)
        if isinstance(grid, Grid) and grid.centre and len(grid.shapes) > 1:
            alone = Grid(((grid.centre,),))
            if (alone, changes) not in names:
                names[alone, changes] = name = free(f"1_{grid.centre}{_describe(changes)}")
                found.append(Configuration(name, alone, changes=changes, lone=lone))
            configuration = replace(configuration, base=names[alone, changes])
        found.append(configuration)
    return [*lones.values(), *found]
