"""A recurrent circuit that finds groups of contours and sets them apart from the rest of an image.

It is the motion circuit run across space in place of time, with a second loop for closed figures:

    V1   thin bright contours, in four orientations
    MT   how well the patch at x repeats at x + d, for displacements d along rows and columns
    MST  how many times each displacement repeats in the whole image; it modulates MT
    V2   places that contours enclose
    V4   wide surfaces among those; it modulates V2 around itself, so a figure fills in

Ink with a partner in MT, or on the rim of a surface in V2, is turned down in the output. The
circuit sees pixels only. All parameters were chosen by us.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bipole.circuit import Area, Circuit, Column, Projection, State, convolve, gabor
from bipole.errors import UserError
from bipole.models.coincidence import coincidence, shift_channels
from bipole.models.morphology import dilate, enclosed, erode

GRID = 2  # Pixels per V1 and V2 cell. MT's cells are twice as far apart.


@dataclass(frozen=True)
class GroupingParameters:
    """Lengths are in pixels, and contrasts on a scale of 0 to 1."""

    passes: int = 8
    """Trips around both loops. By the eighth they have settled."""
    contrast: tuple[float, float] = (0.15, 0.45)
    """V1's response starts at the first line response and is full at the second."""
    tuning: tuple[float, float] = (0.5, 0.95)
    """The same for an orientation's share of the strongest response at its place."""
    opponency: float = 1.0
    """How much of the mean over orientations is taken from each before patches are compared."""
    partner: tuple[float, float] = (0.15, 0.55)
    """The likeness of a pixel's partner at which it starts to join the group, and fully joins."""
    tolerance: float = 1.4
    """The blur of V1's output, which lets repetitions be a little out of place."""
    displacements: tuple[int, int] = (4, 40)
    patch: float = 8.0
    """The SD of the patch that MT compares."""
    energy_floor: float = 0.0003
    similarity: tuple[float, float] = (0.42, 0.85)
    """The coincidence at which MT's drive starts, and that at which it is full."""
    clutter: tuple[float, float] = (3.3, 2.7)
    """Partners must be neighbours: the contours per period at which the drive starts, and is full.
    Counting contours, not pixels, makes proximity independent of the size of the shapes."""
    least_period: float = 14.0
    """Shorter periods are counted as this long: they are texture, not separate figures."""
    weak_drive: float = 0.04
    """The drive of MT and V2, which alone changes the image very little."""
    repetition_gain: float = 52.0
    """The strength of MST's feedback, which sets how complete the release can be."""
    count_gain: float = 0.11
    """MST's drive per element that repeats."""
    end_stop: tuple[float, float] = (0.25, 0.45)
    """How much a difference in length from its partners starts to bar a line, and fully bars it."""
    end_reach: int = 18
    """How far along the line that difference is felt."""
    surface_gain: float = 250.0
    wall: float = 0.45
    """The contrast of a contour that stops the background."""
    surface_radius: int = 8
    """The free space that a V4 cell needs around it. A figure with something inside has none."""


class Contours(NamedTuple):
    """V1's view of each pixel: its thin bright ink, and its response in each orientation."""

    ink: Tensor
    oriented: Tensor


class Groups(NamedTuple):
    """How much of each pixel's ink belongs to a repeating group, and to a closed figure."""

    repeating: Tensor
    closed: Tensor


def _ramp(value: Tensor, ends: tuple[float, float]) -> Tensor:
    return ((value - ends[0]) / (ends[1] - ends[0])).clamp(0, 1)


def _coarser(sheet: Tensor) -> Tensor:
    return functional.avg_pool2d(sheet, 2, ceil_mode=True)


def _finer(sheet: Tensor, factor: int, like: Tensor) -> Tensor:
    height, width = like.shape[-2:]
    return functional.interpolate(sheet, scale_factor=factor)[..., :height, :width]


def _either_side(sheet: Tensor, steps: Tensor, axis: int) -> Iterator[Tensor]:
    """`sheet` at each place's own number of `steps` ahead and behind; 0 beyond the border."""
    size = sheet.shape[axis]
    origin = torch.arange(size, device=sheet.device).view(-1, *[1] * (-1 - axis))
    for places in (origin + steps.long(), origin - steps.long()):
        inside = places.clamp(0, size - 1)
        yield sheet.gather(axis, inside.expand_as(sheet)) * (inside == places)


class Grouping(nn.Module):
    """Images `(B, C, H, W)` in, the same images out with their grouped contours turned down.

    Put it in front of any network, before that network's own input scaling.
    """

    lines: Tensor
    periods: Tensor
    stretch: Tensor

    def __init__(
        self, parameters: GroupingParameters | None = None, lesions: str | Iterable[str] = ()
    ) -> None:
        super().__init__()
        p = self.settings = parameters or GroupingParameters()
        steps = range(p.displacements[0] // GRID, p.displacements[1] // GRID + 1)
        self.rows, self.columns = [(step, 0) for step in steps], [(0, step) for step in steps]
        periods = GRID * torch.tensor([*steps, *steps]).float().view(-1, 1, 1)
        self.register_buffer("periods", periods, persistent=False)
        lines = gabor(4, wavelength=5.0, sigma=1.3).float()
        lines = lines / lines[0, lines.shape[1] // 2].sum()  # A line of contrast 1 gives 1.
        self.register_buffer("lines", lines[:, None], persistent=False)
        span = 2 * (p.displacements[1] // (2 * GRID)) + 1
        self.register_buffer("stretch", torch.full((1, span), 1 / span), persistent=False)
        reach = p.surface_radius // GRID
        self.circuit = Circuit(
            {
                "MT": Area(Column(feedback_gain=p.repetition_gain)),
                "MST": Area(),
                "V2": Area(Column(feedback_gain=p.surface_gain)),
                "V4": Area(),
            },
            [
                Projection("matches", "MT"),
                Projection("MT", "MST", _Count(periods, p)),
                Projection("MST", "MT", modulates=True),
                Projection("enclosure", "V2"),
                Projection("V2", "V4", partial(erode, radius=reach)),
                Projection("V4", "V2", partial(dilate, radius=reach + 1), modulates=True),
            ],
            lesions=lesions,
        )

    def extra_repr(self) -> str:
        return f"{self.settings}, lesions={sorted(self.circuit.lesions)}"

    def steps(
        self, images: Tensor, at: Tensor | None = None, eccentricity: float | None = None
    ) -> Iterator[Tensor]:
        """The output after each pass."""
        return (images - torch.maximum(*groups) for groups in self.history(images))

    def forward(
        self, images: Tensor, at: Tensor | None = None, eccentricity: float | None = None
    ) -> Tensor:
        contours = self.contours(images)
        *_, last = self._states(contours)
        groups = self._groups(contours, last)
        return images - contours.ink * groups.repeating.maximum(groups.closed)

    def history(self, images: Tensor) -> Iterator[Groups]:
        """The ink in each kind of group, `(B, 1, H, W)`, after each pass."""
        contours = self.contours(images)
        for state in self._states(contours):
            yield Groups(*(contours.ink * share for share in self._groups(contours, state)))

    def contours(self, images: Tensor) -> Contours:
        """V1. Ink is what stands out from the image once all thin structure is taken away."""
        if images.ndim != 4 or not images.is_floating_point():
            raise UserError(f"grouping takes float (B, C, H, W) images, not {tuple(images.shape)}")
        p, grey = self.settings, images.mean(1, keepdim=True)
        background = convolve(dilate(erode(grey, 2), 2), 2.0)
        responses = convolve(grey, self.lines).relu()
        strongest = responses.amax(1, keepdim=True)
        tuning = _ramp(responses / (strongest + 1e-3), p.tuning)
        return Contours((grey - background).relu(), tuning * _ramp(strongest, p.contrast))

    def _matches(self, contours: Contours) -> Tensor:
        """MT's drive. A contour matches itself along its own length, so that orientation is left
        out, as a moving line says nothing about motion along it."""
        p = self.settings

        def patch(sheet: Tensor) -> Tensor:
            return convolve(_coarser(sheet), p.patch / (2 * GRID), "zero")

        features = convolve(_coarser(contours.oriented), p.tolerance / GRID)
        present = contours.oriented.amax(1, keepdim=True)
        matches, densities = [], []
        for axis, crossing, steps in ((-1, [1, 2, 3], self.rows), (-2, [0, 1, 3], self.columns)):
            opposed = features[:, crossing]
            opposed = opposed - p.opponency * opposed.mean(1, keepdim=True)
            matches.append(coincidence(opposed, opposed, steps, patch, p.energy_floor))
            # Contours met per pixel along the axis, on the lines of sight that meet any.
            onsets = _coarser((present - present.roll(1, axis)).relu())
            met = convolve(onsets, self.stretch if axis == -1 else self.stretch.T, "zero")
            densities.append((patch(met**2) / (patch(met) + 1e-3)).expand_as(matches[-1]))
        clutter = self.periods * torch.cat(densities, 1)
        return _ramp(torch.cat(matches, 1), p.similarity) * _ramp(clutter, p.clutter)

    def _states(self, contours: Contours) -> Iterator[State]:
        p = self.settings
        walls = functional.max_pool2d(contours.ink, GRID, ceil_mode=True) > p.wall
        drives = {"matches": self._matches(contours), "enclosure": enclosed(walls)}
        states = self.circuit.evolve({k: p.weak_drive * v for k, v in drives.items()}, dt=math.inf)
        return islice(states, p.passes)

    def _groups(self, contours: Contours, state: State) -> Groups:
        """Ink repeats if a like contour lies ahead or behind, at MT's best displacement."""
        ink, oriented = contours
        steps = [(round(dx / 2), round(dy / 2)) for dx, dy in (*self.rows, *self.columns)]
        support = state["MT"].maximum(shift_channels(state["MT"], steps))
        partners, shares = dilate(oriented, 1), []
        for axis, across, cells in zip((-1, -2), (2, 0), support.chunk(2, dim=1), strict=True):
            strength, choice = cells.max(1, keepdim=True)
            period = self.periods.flatten()[choice]
            partner = torch.maximum(*_either_side(partners, _finer(period, 2 * GRID, ink), axis))
            alike = (oriented * partner).sum(1, keepdim=True)
            line = oriented[:, [across]]
            alike = alike - line * partner[:, [across]] * self._unequal(
                line, strength, period, axis
            )
            alike = _ramp(alike / (oriented.sum(1, keepdim=True) + 0.05), self.settings.partner)
            shares.append(_finer(strength, 2 * GRID, ink) * alike)
        return Groups(torch.maximum(*shares), _finer(dilate(state["V2"], 1), GRID, ink))

    def _unequal(self, line: Tensor, strength: Tensor, period: Tensor, axis: int) -> Tensor:
        """End-stopping: 1 along a line that ends where its partners run on, or the reverse."""
        p, here = self.settings, functional.max_pool2d(line, GRID, ceil_mode=True)
        steps, near = _finer(period // GRID, 2, here), dilate(here, 1)
        missing = torch.minimum(*_either_side(here, steps, axis)) * (1 - near)
        extra = here * (1 - torch.maximum(*_either_side(near, steps, axis)))
        ends = _ramp(missing.maximum(extra) * _finer(strength, 2, here), p.end_stop)
        along = dilate(dilate(ends, 1, (axis,)), p.end_reach // GRID, (-3 - axis,))
        return _finer(along, GRID, line)


class _Count(nn.Module):
    """MT to MST: the matched area in units of one period squared, shared with nearby periods."""

    weights: Tensor

    def __init__(self, periods: Tensor, p: GroupingParameters) -> None:
        super().__init__()
        periods = periods.flatten()
        axis = torch.arange(len(periods)) >= len(periods) // 2
        near = ((periods[:, None] - periods).abs() <= GRID) & (axis[:, None] == axis)
        cells = (2 * GRID / periods.clamp(min=p.least_period)) ** 2
        self.register_buffer("weights", p.count_gain * near * cells, persistent=False)

    def forward(self, activity: Tensor) -> Tensor:
        return (activity.sum((2, 3)) @ self.weights.T)[..., None, None]
