"""Batches of noisy crowding trials, drawn on the device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from bipole.arrays import LUMA
from bipole.errors import UserError
from bipole.stimuli.crowding.canvas import extent, jitters, uniform_block
from bipole.stimuli.crowding.flankers import Configuration, Flankers
from bipole.stimuli.crowding.geometry import Colour, Geometry
from bipole.stimuli.crowding.sets import built_in
from bipole.stimuli.crowding.shapes import POLYGONS, coverage
from bipole.stimuli.crowding.targets import SIDES

CHUNK = 16  # Images per random draw. A batch is cut from chunks, so its size changes no image.
TRAVEL = 8  # Test positions along each axis that the smallest canvas leaves room for.
CLEARANCE = 3  # The least gap between a training vernier and its flankers, in pixels.


class Stream(IntEnum):
    """Independent sources of trials."""

    TRAIN = 0
    SELECT = 1
    TEST = 2
    OCCLUDE = 3
    PATCH = 4


def _painted(planes: Tensor, ink: Tensor, background: Tensor) -> Tensor:
    """How far `(..., 5, H, W)` planes differ from the background, given `(..., 3)` colours."""
    ink, background = ink[..., None, None], background[..., None, None]
    lines, opacity, colours = planes.split([1, 1, 3], -3)
    return lines * (ink - background) + (colours - opacity * background)


@dataclass(frozen=True)
class Display:
    """A canvas, a target and a seed: all that fixes the images of an experiment.

    Test trials move the target and its flankers together over `travel` positions. Trial i has the
    same position, answer and noise in every configuration, so comparisons are paired. Training
    images take their colours from `palettes` and their flankers from `distractors`, if given.
    """

    geometry: Geometry
    canvas: tuple[int, int]
    travel: tuple[int, int] = (TRAVEL, TRAVEL)
    large: bool = False
    channels: int = 3
    seed: int = 0
    device: str = "cpu"
    palettes: tuple[tuple[Colour, Colour, Colour], ...] = ()
    distractors: tuple[Flankers, ...] = ()

    @property
    def centre(self) -> tuple[float, float]:
        """The point of fixation: a pixel's corner or middle, like the flankers' centre."""
        half = 0.5 if self.large or self.geometry.cell % 2 else 0.0
        return self.canvas[0] // 2 + half, self.canvas[1] // 2 + half

    @property
    def answers(self) -> int:
        return len(self.geometry.target.answers)

    def trials(self, count: int, stream: Stream = Stream.TEST) -> pd.DataFrame:
        """Each trial's shift, answer and offset, which is negative where the answer is left.

        The answers take turns, and all offsets come equally often, crossed with the positions.
        """
        offsets, places = self.geometry.offsets, self.travel[0] * self.travel[1]
        kinds = len(offsets) * self.answers
        visit, kind = np.divmod(np.arange(count), kinds)
        orders = [self._random(stream, 0, i).permutation(places) for i in range(kinds)]
        dy, dx = np.divmod(np.stack(orders)[kind, visit % places], self.travel[1])
        phase = self._random(stream, 1).uniform(-0.5, 0.5, count)
        dy, dx = dy - self.travel[0] // 2, dx - self.travel[1] // 2
        level, answer = np.divmod(kind, self.answers)
        sign = 2 * answer - 1 if self.geometry.target.answers == SIDES else 1
        columns = {"offset": sign * np.array(offsets)[level], "dx": dx, "dy": dy, "phase": phase}
        return pd.DataFrame(columns | {"answer": answer, "level": level})

    def places(self, configuration: Configuration, count: int, stream: Stream) -> Tensor:
        """Where each trial's target is, as (x, y) counted from the middle of the first pixel."""
        rest = np.add(self.centre[::-1], (configuration.within(self.geometry).shift, 0)) - 0.5
        return torch.tensor(self.trials(count, stream)[["dx", "dy"]].to_numpy() + rest).float()

    def test(
        self, configuration: Configuration, count: int, batch: int, stream: Stream = Stream.TEST
    ) -> Iterator[Tensor]:
        """The images of `trials(count, stream)`, in batches."""
        atlas, own = self.flankers(configuration), configuration.within(self.geometry)
        table = torch.tensor(self.trials(count, stream).to_numpy(np.float32)).to(self.device)
        for start in range(0, count, batch):
            _, dx, dy, phase, answer, level = table[start : start + batch].T
            version = torch.arange(start, start + len(dx), device=self.device)
            version = version // (self.answers * len(own.offsets)) % len(atlas)
            y, x = self.centre[0] + dy, self.centre[1] + own.shift + dx
            flankers = self._shifted(atlas, version, dy, dx)
            images = self._compose(
                flankers, self._tensor([own.colours]), y, x, answer, level, phase
            )
            yield images + self.noise(stream, start, len(dx))

    def training(self, start: int, count: int) -> tuple[Tensor, Tensor]:
        """Images with a block of flankers and, outside it, a target; and the right answers."""
        plan = np.concatenate([self._training_plan(chunk) for chunk in _chunks(start, count)])
        table = self._tensor(plan[start % CHUNK :][:count])
        block, top, left, y, x, answer, level, phase, palette = table.T
        colours = self._tensor(self.palettes or [self.geometry.colours])[palette.long()]
        ink = self._shifted(self._training_blocks[0], block.long(), top, left)
        flankers = ink * (colours[:, 2] - colours[:, 0])[..., None, None]
        images = self._compose(flankers, colours, y, x, answer, level, phase)
        return images + self.noise(Stream.TRAIN, start, count), answer.long()

    def picture(self, configuration: Configuration, answer: int = 1) -> Tensor:
        """The noiseless display at rest and at its last offset, (C, H, W)."""
        own = configuration.within(self.geometry)
        trial = [self.centre[0], self.centre[1] + own.shift, answer, len(own.offsets) - 1, 0.25]
        flankers, colours = self.flankers(configuration)[:1], self._tensor([own.colours])
        return self._compose(flankers, colours, *self._tensor(trial)[:, None])[0]

    def contrast(self, configuration: Configuration, answer: int = 1) -> Tensor:
        """How far each pixel of `picture` is from the background, (H, W)."""
        return (self.picture(configuration, answer) - self.ground(configuration)).abs().amax(0)

    def ground(self, configuration: Configuration) -> Tensor:
        """The background, (C, 1, 1)."""
        colour = configuration.within(self.geometry).background
        return self._in_channels(self._tensor(colour)[:, None, None])

    def fits(self, configuration: Configuration) -> bool:
        """Whether a display lies within the canvas at every test position."""
        needed = np.add(extent([configuration], self.geometry), self.travel) - 1
        return bool((needed <= self.canvas).all())

    def flankers(self, configuration: Configuration) -> Tensor:
        """Each jittered version of the flankers at rest, as differences from the background."""
        own = configuration.within(self.geometry)
        atlas = torch.zeros(len(jitters(own)), 3, *self.canvas)
        if (configuration.flankers or own.shift) and not self.fits(configuration):
            needed = extent([configuration], self.geometry)
            raise UserError(
                f"{configuration.name} spans {needed[0]} x {needed[1]} pixels and would be clipped "
                f"on a canvas of {self.canvas[0]} x {self.canvas[1]}"
            )
        background, target, ink = torch.tensor(own.colours)
        for seed, canvas in enumerate(atlas if configuration.flankers else ()):
            assert configuration.flankers
            drawn = _painted(configuration.flankers.planes(own, seed), ink, background)
            top, left = np.array(self.canvas) // 2 - np.array(drawn.shape[1:]) // 2
            canvas[:, top:, left + own.shift :][:, : drawn.shape[1], : drawn.shape[2]] = drawn
        (y, x), reach = map(int, self.centre), own.bar(self.large)
        under = atlas[0, :, y - reach : y + reach, x + own.shift - 1 : x + own.shift + 2].mean(
            (1, 2)
        )
        seen = [
            self._in_channels((target - background - part)[:, None, None]).abs().max()
            for part in (0, under)
        ]
        if not own.target.pictures and seen[1] <= 0.1 * seen[0] + 1 / 510:
            raise UserError(
                f"in {configuration.name} the target has the tone of what lies behind it; change "
                "--target-colour, or give a central picture the display's --background"
            )
        return atlas.to(self.device)

    def _compose(self, flankers: Tensor, colours: Tensor, *trial: Tensor) -> Tensor:
        """The target over the flankers. A trial is y, x, the answer, its level, and a phase."""
        y, x, answer, level, phase = trial
        background, ink = colours[:, 0], colours[:, 1]
        if self.geometry.target.name == "vernier":
            offset = self._tensor(self.geometry.offsets)[level.long()] * (2 * answer - 1)
            cover = self.vernier(y, x, offset, phase)[:, None]
            target = cover * (ink - background)[..., None, None]
        else:
            atlas, side = self._sprites
            corner = ((place - side / 2).floor() for place in (y, x))
            planes = self._shifted(atlas, (level * self.answers + answer).long(), *corner)
            cover, target = coverage(planes)[:, None], _painted(planes, ink, background)
        distance, length = self.geometry.pointers(self.large)
        if length:
            left = (x - self.geometry.stroke / 2).round()
            starts = ((y + distance).floor(), (y - distance - length).ceil())
            lines = sum(self._bar(left, top, length) for top in starts)[:, None]  # type: ignore[index]
            cover, target = cover + lines, target + lines * (ink - background)[..., None, None]
        return self._in_channels(flankers * (1 - cover) + target + background[..., None, None])

    def _in_channels(self, images: Tensor) -> Tensor:
        """RGB as the network takes it: for a network with one channel, as its luma."""
        if self.channels == 3:
            return images
        return (images * images.new_tensor(LUMA)[:, None, None]).sum(-3, True)

    def vernier(self, y: Tensor, x: Tensor, offset: Tensor, phase: Tensor) -> Tensor:
        """Verniers centred on (y, x), with each pixel as bright as it is covered.

        Whole offsets are drawn on whole pixels. Otherwise both bars move by `phase`, so that
        neither is sharper than the other in a way that gives the side away.
        """
        bar = self.geometry.bar(self.large)
        left = x + phase - (offset.abs() + self.geometry.stroke) / 2
        if all(value.is_integer() for value in self.geometry.offsets):
            left = left.round()
        top = (y - self.geometry.height(self.large) / 2).floor()
        upper = self._bar(left + (-offset).relu(), top, bar)
        return upper + self._bar(left + offset.relu(), top + bar + 1, bar)

    def _bar(self, left: Tensor, top: Tensor, height: float) -> Tensor:
        def covered(start: Tensor, length: float, axis: int) -> Tensor:
            edges = torch.arange(self.canvas[axis], device=self.device) - start[:, None]
            return (edges + 1).clamp(0, length) - edges.clamp(0, length)

        return covered(left, self.geometry.stroke, 1)[:, None] * covered(top, height, 0)[..., None]

    @cached_property
    def _sprites(self) -> tuple[Tensor, int]:
        """Every level and answer of the target in the canvas's top left corner, and its side."""
        own = self.geometry
        drawn = [
            own.target.planes(answer, level, own.height(self.large), own.stroke)
            for level in own.offsets
            for answer in range(self.answers)
        ]
        side = drawn[0].shape[-1]
        margins = (0, self.canvas[1] - side, 0, self.canvas[0] - side)
        return functional.pad(torch.stack(drawn), margins).to(self.device), side

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(np.asarray(values, np.float32)).to(self.device)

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
        planes = atlas.shape[1]
        places = (ys[:, :, None] * self.canvas[1] + xs[:, None, :]).flatten(1)[:, None]
        chosen = (
            atlas.flatten(2).expand(len(index), -1, -1)
            if len(atlas) == 1
            else atlas[index].flatten(2)
        )
        return chosen.gather(2, places.expand(-1, planes, -1)).unflatten(2, self.canvas)

    @cached_property
    def _training_blocks(self) -> tuple[Tensor, np.ndarray]:
        """Every training block that fits, in the canvas's top left corner, and its size."""
        upright = replace(self.geometry, tilt=0)
        if self.distractors:
            inks = [flankers.planes(upright)[0] for flankers in self.distractors]
        elif self.large:
            drawings = [c.flankers for c in built_in("all") if c.large and c.flankers]
            inks = [half for one in drawings for half in one.draw(upright).tensor_split(2, dim=1)]
        else:
            grids = [uniform_block(s, r, c) for s in POLYGONS for r in (1, 3) for c in (1, 3, 5, 7)]
            inks = [grid.draw(upright, seed) for seed, grid in enumerate(grids)]
        inks = [ink for ink in inks if (np.array(ink.shape) <= self.canvas).all()]
        room = np.subtract(self.canvas, 2 * self._target_reach)
        if not any((np.array(ink.shape) <= room).any() for ink in inks) or (room < 0).any():
            raise UserError(f"a canvas of {self.canvas} has no room for a target beside a flanker")
        atlas = torch.zeros(len(inks), 1, *self.canvas)
        for canvas, ink in zip(atlas, inks, strict=True):
            canvas[0, : ink.shape[0], : ink.shape[1]] = ink
        return atlas.to(self.device), np.array([ink.shape for ink in inks])

    @property
    def _target_reach(self) -> np.ndarray:
        """Half the target's height and width, with the gap that training keeps around it."""
        own, height = self.geometry, self.geometry.height(self.large)
        width = max(own.offsets) + own.stroke if own.target.name == "vernier" else height
        return np.ceil(np.array([height, width]) / 2) + CLEARANCE

    def _training_plan(self, chunk: int) -> np.ndarray:
        """Rows of block, its corner, the target's centre, answer, level, phase and palette."""
        random, sizes = self._random(Stream.TRAIN, 3, chunk), self._training_blocks[1]
        reach, canvas, tries = self._target_reach, np.array(self.canvas), 8 * CHUNK
        rows = np.empty((0, 5))
        while len(rows) < CHUNK:
            block = random.integers(len(sizes), size=tries)
            corner = random.integers(canvas - sizes[block] + 1)
            centre = random.integers(reach, canvas - reach + 1, (tries, 2)) + self.centre[0] % 1
            apart = (centre + reach <= corner + 0.5) | (centre - reach >= corner + sizes[block])
            rows = np.vstack([rows, np.column_stack([block, corner, centre])[apart.any(1)]])
        level = random.choice(len(self.geometry.offsets), CHUNK)
        answer = (CHUNK * chunk + np.arange(CHUNK)) % self.answers
        phase, palette = (
            random.uniform(-0.5, 0.5, CHUNK),
            random.integers(len(self.palettes) or 1, size=CHUNK),
        )
        return np.column_stack([rows[:CHUNK], answer, level, phase, palette])


def thumbnail(configuration: Configuration, geometry: Geometry) -> Tensor:
    """A display without noise or margins, (3, H, W)."""
    own = replace(configuration.within(geometry), eccentricity=None)
    configuration = replace(configuration, changes=())
    height, width = (n + 8 for n in extent([configuration], own))
    return Display(own, (height, width), (1, 1), configuration.large).picture(configuration)


def _chunks(start: int, count: int) -> range:
    return range(start // CHUNK, math.ceil((start + count) / CHUNK))
