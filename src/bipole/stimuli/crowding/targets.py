"""What the observer must name."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bipole.errors import UserError, look_up
from bipole.stimuli.crowding.figures import SLOAN
from bipole.stimuli.crowding.shapes import Shape

MAX_ANSWERS = 26
SIDES, WAYS = ("left", "right"), ("right", "up", "left", "down")
ALIASES = {"tumbling-t": "t", "landolt": "c", "landolt-c": "c"}


@dataclass(frozen=True)
class Target:
    """A kind of target, and the names of its answers.

    Its level is a vernier's offset in pixels, a Gabor's tilt in degrees, or any other's contrast.
    """

    name: str = "vernier"
    answers: tuple[str, ...] = SIDES
    pictures: tuple[Shape, ...] = ()

    def __post_init__(self) -> None:
        if not 2 <= len(set(self.answers)) == len(self.answers) <= MAX_ANSWERS:
            raise UserError(f"a target has 2 to {MAX_ANSWERS} different answers: {self.answers}")

    @classmethod
    def named(cls, text: str) -> "Target":
        """`vernier`, `gabor`, `t`, `c`, `letters`, or some of the letters, as in `letters:DHK`."""
        name, _, chosen = text.strip().lower().replace("_", "-").partition(":")
        known = {"vernier": SIDES, "gabor": SIDES, "t": WAYS, "c": WAYS, "letters": tuple(SLOAN)}
        name = ALIASES.get(name, name)
        answers = look_up("target", name, known | {"A.png,B.png": SIDES})
        for letter in chosen:
            look_up("Sloan letter", letter, SLOAN if name == "letters" else {})
        return cls(name, tuple(chosen) or answers)

    @property
    def chance(self) -> float:
        return 1 / len(self.answers)

    @property
    def lone_name(self) -> str:
        """What the display without flankers is called."""
        return "vernier" if self.name == "vernier" else "target"

    @property
    def unit(self) -> str:
        """The unit of its level."""
        return {"vernier": "px", "gabor": "degrees"}.get(self.name, "contrast")

    def levels(self, cell: int) -> tuple[tuple[float, ...], float]:
        """The usual levels in cells of that size, and the highest possible."""
        if self.name == "vernier":
            return (round(2 * cell / 18), round(3 * cell / 18)), cell / 2
        return ((20, 30), 45) if self.name == "gabor" else ((1,), 1)

    def threshold_levels(self, cell: int) -> tuple[float, ...]:
        """The levels at which a threshold is measured."""
        top = {"vernier": 4 * cell / 18, "gabor": 40.0}.get(self.name, 1.0)
        return tuple(top * share / 4 for share in (0.125, 0.25, 0.5, 1.0, 2.0, 3.0, 4.0))

    def planes(self, answer: int, level: float, size: int, stroke: float) -> Tensor:
        """One answer of any target but the vernier, as `Shape.planes` gives it."""
        if self.name == "gabor":
            return Shape("gabor", level * (1 - 2 * answer)).planes(size, stroke)
        if self.pictures:
            shape = self.pictures[answer]
        elif self.name == "letters":
            shape = Shape(f"letter_{self.answers[answer]}")
        else:  # The answer is where the C's gap lies, or where the T's stem points.
            shape = Shape(
                *{"c": ("letter_c", 90 * answer), "t": ("tee", 90 * answer + 90)}[self.name]
            )
        return torch.mul(shape.planes(size, stroke), level)
