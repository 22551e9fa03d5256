"""The grouping circuit as a module: in front of a network, or from a cue outwards."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bipole.circuit.lesions import resolve_lesions
from bipole.errors import UserError
from bipole.models.grouping.arrays import Floats, Mask
from bipole.models.grouping.parameters import ECCENTRICITY, GroupingParameters
from bipole.models.grouping.scene import Scene, base_grouping
from bipole.models.grouping.spread import Spread
from bipole.models.grouping.surfaces import near_colour

FEEDBACK, REPEATS, CONTINUATION = "selection:links", "repeats:links", "continuation:links"


class Groups(NamedTuple):
    """The contrast that the selection has reached by way of a repeat, and without one."""

    repeating: Tensor
    continuing: Tensor


class Selecting(Protocol):
    """A selection on the places of a scene, which a pass may change."""

    selection: Floats
    by_repeat: Mask

    @property
    def settled(self) -> bool: ...

    def step(self) -> None: ...


class Grouping(nn.Module):
    """Images `(B, C, H, W)` in, the same images out with all but the target's group turned down.

    The selection starts on everything outside a window around the target, and whatever it reaches
    fades into the ground. Put the module in front of any network, before its own input scaling.

    In every method, `at` is a `(B, 2)` tensor of places (x, y) in pixels, by default the images'
    centre, and `eccentricity` is the target's distance from fixation in pixels, by default 72.
    """

    def __init__(
        self, parameters: GroupingParameters | None = None, lesions: str | Iterable[str] = ()
    ) -> None:
        super().__init__()
        self.settings = parameters or GroupingParameters()
        self.settings.column.check("links")
        self.lesions = resolve_lesions(lesions, [REPEATS, CONTINUATION], [FEEDBACK])

    def extra_repr(self) -> str:
        return f"{self.settings}, lesions={sorted(self.lesions)}"

    def forward(
        self, images: Tensor, at: Tensor | None = None, eccentricity: float | None = None
    ) -> Tensor:
        scenes, spreads = self._from_surround(images, at, eccentricity)
        for spread in spreads:
            for _ in range(self.settings.passes):
                spread.step()
        return images - _selected(images, scenes, spreads) * _contrast(images, scenes)

    def steps(
        self, images: Tensor, at: Tensor | None = None, eccentricity: float | None = None
    ) -> Iterator[Tensor]:
        """The output after each pass. The last is that of calling the module."""
        scenes, spreads = self._from_surround(images, at, eccentricity)
        for _ in self._passes(spreads, self.settings.passes):
            yield images - _selected(images, scenes, spreads) * _contrast(images, scenes)

    def history(
        self, images: Tensor, at: Tensor | None = None, eccentricity: float | None = None
    ) -> Iterator[Groups]:
        """The contrast that has been turned down, `(B, 1, H, W)`, after each pass."""
        scenes, spreads = self._from_surround(images, at, eccentricity)
        contrast = _contrast(images, scenes).square().mean(1, keepdim=True).sqrt()
        for _ in self._passes(spreads, self.settings.passes):
            taken = contrast * _selected(images, scenes, spreads)
            repeating = taken * _maps(images, scenes, [spread.by_repeat for spread in spreads])
            yield Groups(repeating, taken - repeating)

    def bind(
        self, images: Tensor, at: Tensor | None = None, eccentricity: float | None = None
    ) -> Iterator[Tensor]:
        """How strongly each pixel is bound to what lies at `at`, `(B, 1, H, W)`, after each pass.

        It ends when the spread has settled. A cue on blank ground binds nothing.
        """
        scenes, spreads = self.from_cue(images, at, eccentricity)
        for _ in self._passes(spreads, None):
            yield _selected(images, scenes, spreads)

    def from_cue(
        self, images: Tensor, at: Tensor | None = None, eccentricity: float | None = None
    ) -> tuple[list[Scene], list[Selecting]]:
        """Each image's base grouping, and a spread that is about to start at the cue."""
        scenes, spreads = self._scenes(images, eccentricity), []
        for scene, (x, y) in zip(scenes, _places(images, at), strict=True):
            for cue in (seeds := scene.cued(x, y)):
                links = near_colour(scene.continuing, scene.ink, cue, self.settings.colour_range)
                scene = replace(scene, continuing=links)
            spreads.append(self._spread(scene, seeds))
        return scenes, spreads

    def _from_surround(
        self, images: Tensor, at: Tensor | None, eccentricity: float | None
    ) -> tuple[list[Scene], list[Selecting]]:
        scenes, spreads = self._scenes(images, eccentricity), []
        window = self.settings.window * _eccentricity(eccentricity) / ECCENTRICITY
        for n, (x, y) in enumerate(_places(images, at)):
            scene = scenes[n] = scenes[n].attended(x, y, window)
            spreads.append(self._spread(scene, scene.surround(x, y, window, self.settings.window)))
        return scenes, spreads

    def _scenes(self, images: Tensor, eccentricity: float | None) -> list[Scene]:
        if images.ndim != 4 or not images.is_floating_point() or 0 in images.shape:
            raise UserError(f"grouping takes float (B, C, H, W) images, not {tuple(images.shape)}")
        pixels = images.detach().float().cpu().numpy()
        if not np.isfinite(pixels).all():
            raise UserError("grouping takes finite images, and these hold NaN or infinity")
        kinds = CONTINUATION not in self.lesions, REPEATS not in self.lesions
        return [
            base_grouping(p, self.settings, _eccentricity(eccentricity), *kinds) for p in pixels
        ]

    def _spread(self, scene: Scene, seeds: NDArray[np.int64]) -> Selecting:
        return Spread(scene, seeds, self.settings, FEEDBACK not in self.lesions)

    @staticmethod
    def _passes(spreads: list[Selecting], count: int | None) -> Iterator[None]:
        for _ in repeat(None) if count is None else range(count):
            for spread in spreads:
                spread.step()
            yield
            if count is None and all(spread.settled for spread in spreads):
                return


def _eccentricity(given: float | None) -> float:
    if given is not None and not (math.isfinite(given) and given >= 0):
        raise UserError(f"the eccentricity must be 0 pixels or more, not {given}")
    return ECCENTRICITY if given is None else float(given)


def _places(images: Tensor, at: Tensor | None) -> list[list[float]]:
    if at is None:
        return [[(images.shape[3] - 1) / 2, (images.shape[2] - 1) / 2]] * len(images)
    at = torch.as_tensor(at)
    if at.shape != (len(images), 2) or not at.isfinite().all():
        raise UserError(f"`at` needs a finite (x, y) for each of the {len(images)} images")
    return at.tolist()


def _maps(images: Tensor, scenes: list[Scene], values: list[NDArray[np.generic]]) -> Tensor:
    maps = [scene.picture(value) for scene, value in zip(scenes, values, strict=True)]
    return torch.from_numpy(np.stack(maps)[:, None]).to(images)


def _selected(images: Tensor, scenes: list[Scene], spreads: list[Selecting]) -> Tensor:
    return _maps(images, scenes, [spread.selection for spread in spreads])


def _contrast(images: Tensor, scenes: list[Scene]) -> Tensor:
    grounds = torch.from_numpy(np.stack([scene.ink.ground for scene in scenes]))
    return images - grounds.to(images)[..., None, None]
