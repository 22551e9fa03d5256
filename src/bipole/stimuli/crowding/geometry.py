"""The sizes that a vernier display is drawn at."""

from dataclasses import dataclass

from bipole.errors import UserError

PAPER_CELL = 18


@dataclass(frozen=True)
class Geometry:
    """Lengths in pixels. The defaults are those of Doerig et al. (2020).

    `spacing` is the gap between cells, and each shape but the central one moves by up to `jitter`
    whole pixels. `noise` is the Gaussian noise's SD, on strokes of 1. `offsets` are the distances
    between the vernier's bars; they may be fractions, and default to 2 and 3 per 18 of cell.
    """

    cell: int = PAPER_CELL
    spacing: int = 0
    stroke: float = 1.0
    noise: float = 0.1
    jitter: int = 0
    offsets: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        limits = {
            "cell": (10, 128),
            "spacing": (0, 128),
            "stroke": (0.5, self.cell / 6),
            "noise": (0, 10),
            "jitter": (0, self.cell // 2),
        }
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise UserError(f"{name} must be from {low} to {high:g}, not {getattr(self, name)}")
        offsets = self.offsets or (round(2 * self.scale), round(3 * self.scale))
        if not all(0 < offset <= self.cell / 2 for offset in offsets):
            raise UserError(f"offsets must be above 0 and at most half a cell, not {offsets}")
        object.__setattr__(self, "offsets", tuple(dict.fromkeys(map(float, offsets))))

    @property
    def scale(self) -> float:
        """The size relative to the paper's."""
        return self.cell / PAPER_CELL

    def bar(self, large: bool) -> int:
        """The length of one bar of the vernier: the paper's, or that of the line displays."""
        return round((15 if large else 4) * self.scale)

    def height(self, large: bool) -> int:
        """The vernier's full height: two bars and a gap of one pixel."""
        return 2 * self.bar(large) + 1
