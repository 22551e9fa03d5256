"""The sizes and colours that a crowding display is drawn in."""

from dataclasses import dataclass

from bipole.errors import UserError, unknown
from bipole.stimuli.crowding.targets import Target
from bipole.stimuli.screen import Screen

Colour = tuple[float, float, float]

PAPER_CELL = 18
CELL_DEGREES = 2.25
"""What a cell and its gap span in people's displays, and so where no `ppd` is given."""
USUAL_ECCENTRICITY = 9.0
"""Where people saw the shapes."""
LAYOUTS = {"paper": {}, "people": {"cell": 26, "spacing": 4, "ppd": 12.0}}
"""The networks' paper's display, and the sizes that make it the one that people saw."""
BLACK, GREY, WHITE = ((tone,) * 3 for tone in (0.0, 0.5, 1.0))


@dataclass(frozen=True)
class Geometry:
    """Lengths in pixels and angles in degrees. The defaults are those of Doerig et al. (2020).

    `spacing` is the gap between cells, and each shape but the central one moves by up to `jitter`
    whole pixels. `noise` is the Gaussian noise's SD. `offsets` say how much the answers differ: see
    `Target`. `tilt` turns the flankers about the target. With an `eccentricity`, the canvas's
    centre is the point of fixation and the target lies that far to its right.
    """

    cell: int = PAPER_CELL
    spacing: int = 0
    stroke: float = 1.0
    noise: float = 0.1
    jitter: int = 0
    offsets: tuple[float, ...] = ()
    display: str = "paper"
    target: Target = Target()  # noqa: RUF009 (immutable)
    background: Colour = BLACK
    target_colour: Colour = WHITE
    flanker_colour: Colour = WHITE
    tilt: float = 0.0
    ppd: float | None = None
    eccentricity: float | None = None

    def __post_init__(self) -> None:
        if self.display not in LAYOUTS:
            raise unknown("display", self.display, LAYOUTS)
        limits = {
            "cell": (10, 128),
            "spacing": (0, 128),
            "stroke": (0.5, self.cell / 6),
            "noise": (0, 10),
            "jitter": (0, self.cell // 2),
            "tilt": (-360, 360),
            "ppd": (0.1, 1000),
            "eccentricity": (0, 90),
        }
        for name, (low, high) in limits.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise UserError(f"{name} must be from {low} to {high:g}, not {value}")
        usual, most = self.target.levels(self.cell)
        offsets = self.offsets or usual
        if not all(0 < offset <= most for offset in offsets):
            raise UserError(f"offsets must be above 0 and at most {most:g}, not {offsets}")
        object.__setattr__(self, "offsets", tuple(dict.fromkeys(map(float, offsets))))
        for part in ("flanker", *["target"] * (not self.target.pictures)):
            colour = getattr(self, f"{part}_colour")
            if max(abs(a - b) for a, b in zip(colour, self.background, strict=True)) < 1 / 510:
                raise UserError(
                    f"the {part} has the background's colour, so it cannot be seen; "
                    f"change --{part}-colour or --background"
                )

    @property
    def scale(self) -> float:
        """The size relative to the paper's."""
        return self.cell / PAPER_CELL

    @property
    def screen(self) -> Screen:
        """The pixels per degree, and the background's mean tone."""
        return Screen(self.ppd or self.cell / CELL_DEGREES, background=sum(self.background) / 3)

    @property
    def shift(self) -> int:
        """How many pixels to the right of the canvas's centre the target lies."""
        return round((self.eccentricity or 0) * self.screen.ppd)

    @property
    def told_eccentricity(self) -> float:
        """The eccentricity in pixels that a model may be told, as people know theirs."""
        degrees = USUAL_ECCENTRICITY if self.eccentricity is None else self.eccentricity
        return degrees * self.screen.ppd

    @property
    def colours(self) -> tuple[Colour, Colour, Colour]:
        return self.background, self.target_colour, self.flanker_colour

    def bar(self, large: bool) -> int:
        """The length of one bar of the vernier. People's was 40′, or 8 px at 12 px per degree."""
        return round((15 if large else 5.5 if self.display == "people" else 4) * self.scale)

    def height(self, large: bool) -> int:
        """The target's full height: for a vernier, two bars and a gap of one pixel."""
        return 2 * self.bar(large) + 1

    def pointers(self, large: bool) -> tuple[int, int]:
        """How far above and below the target's centre the pointer lines start, and their length."""
        if self.display != "people":
            return 0, 0
        return round(1.15 * self.cell) + self.bar(large) - self.bar(False) - 4, self.bar(False)
