"""The constants of the grouping circuit. All were chosen by us."""

from dataclasses import dataclass

from bipole.circuit.column import Column

ECCENTRICITY = 72.0
"""The eccentricity in pixels at which lengths are given: 9° at 8 pixels per degree."""
LINK_CELL = Column(feedback_gain=2000.0)


@dataclass(frozen=True)
class GroupingParameters:
    """Lengths are in pixels at `ECCENTRICITY`, and grow in proportion to it.

    A pair of numbers is a ramp: nothing at the first and everything at the second.
    """

    passes: int = 16
    """Steps of the spread in front of a network."""
    window: float = 21.0
    """The radius around the target within which attention cannot tell things apart."""
    step: int = 4
    """The length of a link along a contour or over a surface. It does not grow."""
    stroke: float = 6.0
    """Ink that is wider than this is a surface."""
    figure: float = 40.0
    """A contour that spans more than this is no small figure, and repeats nothing."""
    smooth_run: float = 18.0
    """A contour that curls within this length of a junction does not continue through it."""
    colour_step: float = 0.02
    """The change per pixel at which a surface half holds, as a share of the image's range."""
    colour_range: float = 0.08
    """The same for the difference from the colour at a cue."""
    proximity: tuple[float, float] = (25.5, 21.5)
    """The distance between a figure and its repeat."""
    precision: tuple[float, float] = (0.7, 15.0)
    """The distance across a contour, and the angle in degrees, at which two points half match."""
    likeness: tuple[float, float] = (0.66, 0.82)
    """The share of a contour that has a partner at one displacement."""
    context: tuple[float, float] = (0.55, 0.8)
    """The same for all the contours around it."""
    patch: float = 7.0
    """The SD of that neighbourhood."""
    pool: float = 40.0
    """The SD within which repeats at one displacement support each other."""
    half_support: float = 5.0
    """The support, in figures, that makes a repeat half as strong as it can be."""
    repeat_strength: float = 0.036
    """The drive of the strongest repeat, where that of a contour link is 1."""
    drive: float = 0.05
    """The drive of a link cell on a contour."""
    column: Column = LINK_CELL
    """The link cells."""
    dt: float = 1.5
    """The time by which the link cells advance in a pass, in the units of `column.tau`."""
