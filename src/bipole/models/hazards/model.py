"""MT and MST cells that watch a crowd, and the zones that are read from them.

    local flow -> V1 -> MT -> MST        the crowd's density and speed
                          -> opposed     how much of it moves both ways in one place

V1 is no column: it is a measured flow, less the camera's part, spread over velocity channels. The
three areas are columns, and MT and MST are the stage that the motion circuit uses. Nothing feeds
back. A zone is a set of thresholds on the areas' activity.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from bipole.circuit import Circuit, Column, Integration, Population, Projection, Sheet, State
from bipole.circuit.integration import gaussian_mean, total
from bipole.circuit.lesions import resolve_lesions
from bipole.circuit.population import compass
from bipole.models.films import Motion
from bipole.models.flow import FlowParameters
from bipole.models.hazards.camera import Camera, camera_motion
from bipole.models.morphology import dilate

BODY = 10.0
"""A person's width in the frames that the model sees, in pixels."""
LOCAL_FLOW = FlowParameters(
    reaches=(8,),
    finest_reaches=(4,),
    last_reach=2,
    field=(1,),
    search=4,
    searched_places=1_500,
    rounds=(2, 5),
    unmatched=0.0,
    colour_weights=(3.0, 8.0, 8.0),
    tolerance=0.25,
    coupling=0.15,
    least_link=0.15,
    voters=(8, 4),
    noise=math.inf,
    memory_weight=0.0,
)
"""The video tool's parameters. They smooth little, or opposed neighbours would average to slow."""

_CELL, _SAMPLE = 8, 2
"""The spacing, in pixels, of the cells and of the flow that V1 takes."""
_DIRECTIONS = 8
_SPEEDS = torch.tensor([0.2, 0.6, 1.2, 2.4, 4.8, 9.6])
"""The channels' speeds in bodies per second. One more channel, the last, stands for rest."""
_MOVING = _DIRECTIONS * len(_SPEEDS)
_MATCHED = 0.02
_SURROUND = 20.0
"""With so strong a surround, a cell's activity is close to its share of the place's input."""


@dataclass(frozen=True)
class HazardParameters:
    """All chosen by us. Lengths are in bodies, a person's width, and times are in seconds."""

    still: float = 0.2
    """Anything slower is background."""
    slow: float = 0.7
    """A crowd under this speed is slow, whatever it did before."""
    slowed: float = 0.62
    """A crowd under this share of its recent or surrounding speed is decelerating."""
    mixed: float = 0.63
    """How far opposed streams must overlap, from 0 to 1."""
    dense: float = 0.32
    """The share of the ground that must be moving."""
    drift: float = 0.15
    """Motion under this share of the camera's lasting speed may be an error in that speed."""
    mt_field: float = 0.7
    mst_field: float = 0.9
    opposed_field: float = 1.2
    """The SDs of the areas' fields."""
    mt_time: float = 0.12
    mst_time: float = 0.2
    """Their time constants. The opposed cells have MST's."""
    surround: float = 4.0
    speed_memory: float = 6.0
    """How far around, and for how long, a higher speed counts as the usual one."""
    least_time: float = 0.2
    """For how long a place must be in danger before it counts."""
    least_area: float = 20.0
    """The size of the smallest zone, in square bodies."""


@dataclass(frozen=True)
class Crowd:
    """What the model remembers, and its maps `(1, 1, h, w)`. Speeds are in bodies per second."""

    cells: State
    camera: Camera
    velocity: Tensor
    """The last flow against the ground."""
    seconds: float
    drift: complex
    """The camera's lasting velocity."""
    offset: complex
    """How far the ground has moved under the maps, in cells."""
    top_speed: Tensor
    danger: Tensor
    """For how long on end each place has been in danger."""
    density: Tensor
    transparency: Tensor
    speed: Tensor
    usual_speed: Tensor


class HazardModel:
    """Watches one clip. The lesion `camera` leaves the camera's motion in the flow."""

    def __init__(
        self, parameters: HazardParameters | None = None, lesions: str | Iterable[str] = ()
    ) -> None:
        self.parameters = parameters or HazardParameters()
        circuit = _wire(self.parameters)
        self.lesions = resolve_lesions(lesions, ["V1:MT", "MT:MST", "MT:opposed", "camera"], [])
        self.circuit = circuit.lesioned(*self.lesions - {"camera"})

    def step(
        self, frames: Sequence[Tensor], motion: Motion, before: Crowd | None, seconds: float
    ) -> Crowd:
        """Take in the motion between two `(1, C, H, W)` frames, `seconds` apart."""
        p, local = self.parameters, motion.flow[0, :, ::_SAMPLE, ::_SAMPLE].numpy()
        first, second = (frame[0].mean(0).numpy() for frame in frames)
        camera = Camera(0 * local, 0.0)
        if "camera" not in self.lesions:
            camera = camera_motion(local, first, second, before.camera if before else None)
        shift = complex(*camera.flow.mean((1, 2)))
        velocity = torch.from_numpy(local - camera.flow) / (BODY * seconds)
        before = _follow(before, shift / _CELL) if before else None
        age = seconds + (before.seconds if before else 0)
        drift = before.drift if before else 0j
        drift += (shift / (BODY * seconds) - drift) * max(seconds / age, 1 - math.exp(-seconds))
        last = before.velocity if before else velocity
        v1 = _channels(
            velocity, _moving(velocity, last, motion, max(p.still, p.drift * abs(drift)))
        )
        cells = self.circuit.step({"V1": v1}, before.cells if before else None, 1000 * seconds)

        # Speeds are read as if all channels pointed one way, since opposed velocities would cancel.
        speeds = _velocities().norm(dim=1, keepdim=True)
        moving = Population.on_grid(cells["MST"][:, :_MOVING], speeds[:_MOVING])
        speed, mass = moving.field(), total(moving.activity)
        density = mass / (total(cells["MST"]) + 1e-9)
        transparency = cells["opposed"][:, :1] / (total(cells["opposed"][:, :2]) + 1e-9)
        crowded = density > p.dense
        top = speed * crowded
        usual = dilate(top, round(p.surround * BODY / _CELL))
        if before:
            top = top.maximum(before.top_speed * math.exp(-seconds / p.speed_memory))
        usual = usual.maximum(top)
        slow = (speed < p.slow) | (speed < p.slowed * usual)
        in_danger = crowded & slow & (transparency > p.mixed) & (age >= p.mt_time + p.mst_time)
        danger = in_danger * (seconds + (before.danger if before else 0))
        offset = before.offset if before else 0j
        maps = (top, danger, density, transparency, speed, usual)
        return Crowd(cells, camera, velocity, age, drift, offset, *maps)

    def zones(self, crowd: Crowd) -> np.ndarray:
        """Labels `(h, w)` for the connected zones that are large enough; 0 elsewhere."""
        p = self.parameters
        labels, _ = ndimage.label(crowd.danger[0, 0].numpy() >= p.least_time - 1e-6)
        large = np.bincount(labels.ravel()) * (_CELL / BODY) ** 2 >= p.least_area
        return ndimage.label(ndimage.binary_fill_holes(large[labels] & (labels > 0)))[0]


def _velocities() -> Tensor:
    moving = (compass(_DIRECTIONS)[:, None] * _SPEEDS[:, None]).flatten(0, 1)
    return torch.cat([moving, torch.zeros(1, 2)])


def _wire(p: HazardParameters) -> Circuit:
    def stage(field: float, seconds: float) -> Integration:
        column = Column(beta=_SURROUND, beta_q=0.0, tau=1000 * seconds * (1 + _SURROUND))
        return Integration(column, field * BODY / _CELL, power=1.0, surround=_SURROUND)

    def opposed(mt: Tensor) -> Tensor:
        """Of MT's activity, the part that is met by its opposite, that which is not, and rest."""
        ways = mt[:, :_MOVING].unflatten(1, (_DIRECTIONS, -1)).sum(2)
        ways = ways / 2 + (ways.roll(1, 1) + ways.roll(-1, 1)) / 4
        met = total((ways * ways.roll(_DIRECTIONS // 2, 1)).sqrt())
        parts = torch.cat([met, total(ways) - met, mt[:, _MOVING:]], 1)
        return gaussian_mean(parts, p.opposed_field * BODY / _CELL)

    mt, mst = stage(p.mt_field, p.mt_time), stage(p.mst_field, p.mst_time)
    areas = {"MT": mt.area(), "MST": mst.area(), "opposed": mst.area()}
    projections = [
        mt.forward("V1", "MT", _velocities()),
        mst.forward("MT", "MST", _velocities()),
        Projection("MT", "opposed", opposed),
    ]
    return Circuit(areas, projections)


def _moving(velocity: Tensor, last: Tensor, motion: Motion, still: float) -> Tensor:
    """Where the flow is matched, and like the `last`: noise changes at once, and people do not."""
    speed, matched = (
        torch.hypot(*velocity),
        motion.confidence[0, 0, ::_SAMPLE, ::_SAMPLE] > _MATCHED,
    )
    return matched & (speed > still) & (torch.hypot(*(velocity - last)) < 0.7 * speed)


def _channels(velocity: Tensor, moving: Tensor) -> Tensor:
    """The share of each cell's pixels in each channel, `(1, K, h, w)`.

    A velocity is shared between the two nearest directions and the two nearest speeds.
    """
    speed = torch.hypot(*velocity)
    way = torch.atan2(-velocity[1], velocity[0]) * (_DIRECTIONS / math.tau)
    level = torch.from_numpy(np.interp(speed, _SPEEDS, np.arange(len(_SPEEDS)))).float()
    grid = [max(1, round(n * _SAMPLE / _CELL)) for n in speed.shape]
    rows, columns = (torch.arange(n) * g // n for n, g in zip(speed.shape, grid, strict=True))
    cell, size = rows[:, None] * grid[1] + columns, grid[0] * grid[1]
    counts = torch.zeros((_MOVING + 1) * size)
    for direction in (way.floor(), way.floor() + 1):
        for step in (level.floor(), level.floor() + 1):
            weight = (1 - (way - direction).abs()) * (1 - (level - step).abs())
            channel = direction % _DIRECTIONS * len(_SPEEDS) + step.clamp(max=len(_SPEEDS) - 1)
            index = channel.long().where(moving, _MOVING) * size + cell
            counts.index_add_(0, index.flatten(), weight.flatten())
    counts = counts.view(1, -1, *grid)
    return counts / total(counts)


def _follow(crowd: Crowd, shift: complex) -> Crowd:
    """Move what is remembered with the ground, by whole cells so that nothing blurs."""
    offset = crowd.offset + shift
    across, down = round(offset.real), round(offset.imag)
    if not (across or down):
        return replace(crowd, offset=offset)
    height, width = crowd.danger.shape[-2:]
    rows = (torch.arange(height) - down).clamp(0, height - 1)[:, None]
    columns = (torch.arange(width) - across).clamp(0, width - 1)

    def moved(x: Tensor) -> Tensor:
        return x[..., rows, columns]

    sheets = {name: Sheet(*map(moved, s)) for name, s in crowd.cells.sheets.items()}
    return replace(
        crowd,
        cells=State(sheets),
        offset=offset - complex(across, down),
        top_speed=moved(crowd.top_speed),
        danger=moved(crowd.danger),
    )
