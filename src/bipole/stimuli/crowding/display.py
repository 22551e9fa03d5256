"""Batches of noisy vernier trials, drawn on the device."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bipole.errors import UserError
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import built_in
from bipole.stimuli.crowding.shapes import POLYGONS

CHUNK = 16  # Images per random draw. A batch is cut from chunks, so its size changes no image.
TRAVEL = 8  # Test positions along each axis that the smallest canvas leaves room for.
CLEARANCE = 3  # The least gap between a training vernier and its flankers, in pixels.
JITTERS = 16  # Jittered versions of each configuration.
MAX_SIDE = 1024


class Stream(IntEnum):
    """Independent sources of trials."""

    TRAIN = 0
    SELECT = 1
    TEST = 2
    OCCLUDE = 3
    PATCH = 4


def extent(configurations: Sequence[Configuration], geometry: Geometry) -> tuple[int, int]:
    """The height and width that hold each of `configurations`, however it is jittered."""
    sizes = [(geometry.height(large=any(c.large for c in configurations)), geometry.cell)]
    for configuration in configurations:
        if configuration.flankers:
            drawn = (configuration.flankers.draw(geometry, seed) for seed in _jitters(geometry))
            sizes += [(ink.shape[0], ink.shape[1]) for ink in drawn]
            if max(sizes[-1]) > MAX_SIDE:
                raise UserError(f"{configuration.name} spans more than {MAX_SIDE} pixels")
    height, width = np.max(sizes, axis=0).tolist()
    return height, width


def smallest_canvas(configurations: Sequence[Configuration], geometry: Geometry) -> tuple[int, int]:
    """Room for `configurations` at every test position, and for the training flankers."""
    large = any(configuration.large for configuration in configurations)
    usual = (
        built_in("lines")[1:] if large else [Configuration("a row of 7", _block("circle", 3, 7))]
    )
    height, width = (8 * math.ceil(n / 8 + 1) for n in extent([*usual, *configurations], geometry))
    return height, width


def _jitters(geometry: Geometry) -> range:
    return range(JITTERS if geometry.jitter else 1)


def _block(shape: str, rows: int, columns: int) -> Grid:
    return Grid.parse("/".join([" ".join([shape] * columns)] * rows))


@dataclass(frozen=True)
class Display:
    """A canvas, a vernier and a seed: all that fixes the images of an experiment.

    Test trials move the vernier and its flankers together over `travel` positions. Trial i has the
    same position, offset and noise in every configuration, so comparisons are paired.
    """

    geometry: Geometry
    canvas: tuple[int, int]
    travel: tuple[int, int] = (TRAVEL, TRAVEL)
    large: bool = False
    channels: int = 3
    seed: int = 0
    device: str = "cpu"

    @property
    def centre(self) -> tuple[float, float]:
        """The vernier's resting place: a pixel's corner or middle, like its flankers' centre."""
        half = 0.5 if self.large or self.geometry.cell % 2 else 0.0
        return self.canvas[0] // 2 + half, self.canvas[1] // 2 + half

    def trials(self, count: int, stream: Stream = Stream.TEST) -> pd.DataFrame:
        """Each trial's shift and offset, which is positive where the lower bar is on the right.

        The sides alternate, and all offsets come equally often, crossed with the positions.
        """
        signed = np.outer(self.geometry.offsets, [-1, 1]).ravel()
        places = self.travel[0] * self.travel[1]
        visit, kind = np.divmod(np.arange(count), len(signed))
        orders = [self._random(stream, 0, i).permutation(places) for i in range(len(signed))]
        dy, dx = np.divmod(np.stack(orders)[kind, visit % places], self.travel[1])
        phase = self._random(stream, 1).uniform(-0.5, 0.5, count)
        dy, dx = dy - self.travel[0] // 2, dx - self.travel[1] // 2
        return pd.DataFrame({"offset": signed[kind], "dx": dx, "dy": dy, "phase": phase})

    def test(
        self, configuration: Configuration, count: int, batch: int, stream: Stream = Stream.TEST
    ) -> Iterator[Tensor]:
        """The images of `trials(count, stream)`, in batches."""
        atlas = self.flankers(configuration)
        table = torch.tensor(self.trials(count, stream).to_numpy(np.float32)).to(self.device)
        for start in range(0, count, batch):
            offset, dx, dy, phase = table[start : start + batch].T
            version = torch.arange(start, start + len(offset), device=self.device)
            version = version // (2 * len(self.geometry.offsets)) % len(atlas)
            ink = self.vernier(self.centre[0] + dy, self.centre[1] + dx, offset, phase)
            ink = ink.maximum(self._shifted(atlas, version, dy, dx))
            yield ink[:, None] + self.noise(stream, start, len(offset))

    def training(self, start: int, count: int) -> tuple[Tensor, Tensor]:
        """Images with a block of flankers and, outside it, a vernier; and whether it is right."""
        plan = np.concatenate([self._training_plan(chunk) for chunk in _chunks(start, count)])
        table = torch.tensor(plan[start % CHUNK :][:count]).float().to(self.device)
        block, top, left, y, x, offset, phase = table.T
        flankers = self._shifted(self._training_blocks[0], block.long(), top, left)
        ink = self.vernier(y, x, offset, phase).maximum(flankers)
        return ink[:, None] + self.noise(Stream.TRAIN, start, count), offset > 0

    def picture(self, configuration: Configuration, offset: float | None = None) -> Tensor:
        """The noiseless display at rest, (H, W)."""
        values = [*self.centre, self.geometry.offsets[-1] if offset is None else offset, 0.25]
        vernier = self.vernier(*torch.tensor(values).float().to(self.device)[:, None])
        return vernier[0].maximum(self.flankers(configuration)[0])

    def flankers(self, configuration: Configuration) -> Tensor:
        """Each jittered version of the flankers, at rest on the canvas."""
        atlas = torch.zeros(len(_jitters(self.geometry)), *self.canvas)
        if configuration.flankers:
            for seed, canvas in enumerate(atlas):
                ink = configuration.flankers.draw(self.geometry, seed)
                corner = np.array(self.canvas) // 2 - np.array(ink.shape) // 2
                first = corner - np.array(self.travel) // 2
                if (first < 0).any() or (first + self.travel - 1 + ink.shape > self.canvas).any():
                    raise UserError(
                        f"{configuration.name} spans {ink.shape[0]} x {ink.shape[1]} pixels and "
                        f"would be clipped on a canvas of {self.canvas[0]} x {self.canvas[1]}"
                    )
                canvas[corner[0] :, corner[1] :][: ink.shape[0], : ink.shape[1]] = ink
            self._check_visible(configuration.name, atlas[0])
        return atlas.to(self.device)

    def _check_visible(self, name: str, ink: Tensor) -> None:
        (y, x), reach = map(int, self.centre), self.geometry.bar(self.large)
        if ink[y - reach : y + reach, x - 1 : x + 2].mean() > 0.9:
            raise UserError(
                f"{name} is white where the vernier lies, and hides it; draw the central picture "
                "in light tones on the display's black background"
            )

    def vernier(self, y: Tensor, x: Tensor, offset: Tensor, phase: Tensor) -> Tensor:
        """Verniers centred on (y, x), with each pixel as bright as it is covered.

        Whole offsets are drawn on whole pixels. Otherwise both bars move by `phase`, so that
        neither is sharper than the other in a way that gives the side away.
        """
        stroke, bar = self.geometry.stroke, self.geometry.bar(self.large)
        left = x + phase - (offset.abs() + stroke) / 2
        if all(value.is_integer() for value in self.geometry.offsets):
            left = left.round()
        top = (y - self.geometry.height(self.large) / 2).floor()

        def covered(start: Tensor, length: float, axis: int) -> Tensor:
            edges = torch.arange(self.canvas[axis], device=self.device) - start[:, None]
            return (edges + 1).clamp(0, length) - edges.clamp(0, length)

        upper = (
            covered(left + (-offset).relu(), stroke, 1)[:, None] * covered(top, bar, 0)[..., None]
        )
        lower = covered(left + offset.relu(), stroke, 1)[:, None]
        return upper + lower * covered(top + bar + 1, bar, 0)[..., None]

    def noise(self, stream: Stream, start: int, count: int) -> Tensor:
        """The noise of `count` images from number `start` on, drawn apart for each channel."""
        chunks = _chunks(start, count)
        noise = torch.empty(len(chunks), CHUNK, self.channels, *self.canvas, device=self.device)
        generator = torch.Generator(self.device)
        for part, chunk in zip(noise, chunks, strict=True):
            generator.manual_seed(int(self._random(stream, 2, chunk).integers(2**62)))
            part.normal_(0, 1, generator=generator)
        return noise.flatten(0, 1)[start % CHUNK :][:count] * self.geometry.noise

    def _random(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def _shifted(self, atlas: Tensor, index: Tensor, dy: Tensor, dx: Tensor) -> Tensor:
        ys, xs = (
            (torch.arange(size, device=self.device) - shift.long()[:, None]) % size
            for size, shift in zip(self.canvas, (dy, dx), strict=True)
        )
        return atlas[index[:, None, None], ys[:, :, None], xs[:, None, :]]

    @cached_property
    def _training_blocks(self) -> tuple[Tensor, np.ndarray]:
        """Every training block that fits, in the canvas's top left corner, and its size."""
        if self.large:
            drawings = [c.flankers for c in built_in("all") if c.large and c.flankers]
            inks = [drawing.draw(self.geometry) for drawing in drawings]
            inks = [half for ink in inks for half in ink.tensor_split(2, dim=1)]
        else:
            grids = [_block(s, r, c) for s in POLYGONS for r in (1, 3) for c in (1, 3, 5, 7)]
            inks = [grid.draw(self.geometry, seed) for seed, grid in enumerate(grids)]
        inks = [ink for ink in inks if (np.array(ink.shape) <= self.canvas).all()]
        room = np.subtract(self.canvas, 2 * self._vernier_reach)
        if not any((np.array(ink.shape) <= room).any() for ink in inks) or (room < 0).any():
            raise UserError(f"a canvas of {self.canvas} has no room for a vernier beside a flanker")
        atlas = torch.zeros(len(inks), *self.canvas)
        for canvas, ink in zip(atlas, inks, strict=True):
            canvas[: ink.shape[0], : ink.shape[1]] = ink
        return atlas.to(self.device), np.array([ink.shape for ink in inks])

    @property
    def _vernier_reach(self) -> np.ndarray:
        """Half the vernier's height and width, with the gap that training keeps around it."""
        width = max(self.geometry.offsets) + self.geometry.stroke
        return np.ceil(np.array([self.geometry.height(self.large), width]) / 2) + CLEARANCE

    def _training_plan(self, chunk: int) -> np.ndarray:
        """Rows of block, its corner, the vernier's centre, offset and phase, by rejection."""
        random, sizes = self._random(Stream.TRAIN, 3, chunk), self._training_blocks[1]
        reach, canvas, tries = self._vernier_reach, np.array(self.canvas), 8 * CHUNK
        rows = np.empty((0, 5))
        while len(rows) < CHUNK:
            block = random.integers(len(sizes), size=tries)
            corner = random.integers(canvas - sizes[block] + 1)
            centre = random.integers(reach, canvas - reach + 1, (tries, 2)) + self.centre[0] % 1
            apart = (centre + reach <= corner + 0.5) | (centre - reach >= corner + sizes[block])
            rows = np.vstack([rows, np.column_stack([block, corner, centre])[apart.any(1)]])
        offset = random.choice(self.geometry.offsets, CHUNK) * np.resize([-1, 1], CHUNK)
        return np.column_stack([rows[:CHUNK], offset, random.uniform(-0.5, 0.5, CHUNK)])


def thumbnail(configuration: Configuration, geometry: Geometry) -> Tensor:
    """A display without noise or margins."""
    height, width = (n + 4 for n in extent([configuration], geometry))
    return Display(geometry, (height, width), (1, 1), configuration.large).picture(configuration)


def _chunks(start: int, count: int) -> range:
    return range(start // CHUNK, math.ceil((start + count) / CHUNK))
