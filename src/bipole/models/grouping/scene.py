"""Base grouping: an image as places and the links between them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.models.grouping.arrays import (
    MARGIN,
    Floats,
    Links,
    Mask,
    Places,
    compiled,
    joined,
    ring,
)
from bipole.models.grouping.attached import attached
from bipole.models.grouping.contours import link_contours
from bipole.models.grouping.ink import Ink, find_ink
from bipole.models.grouping.parameters import ECCENTRICITY, GroupingParameters
from bipole.models.grouping.repeats import link_repeats
from bipole.models.grouping.skeleton import find_chains
from bipole.models.grouping.surfaces import NO_LINKS, link_surfaces, outlines

CUE = 4.0  # How far a cue may miss the ink that it means, in pixels.
SCALES = (0.25, 8.0)  # The least and the most by which eccentricity scales the links.


@dataclass(frozen=True)
class Scene:
    """A place is a pixel of a midline or a surface. Other ink follows the place that owns it."""

    ink: Ink
    places: NDArray[np.int64]
    owner: Places
    """For each pixel its place. Blank pixels have the place 0, which is never selected."""
    contour: Places
    """The number of the contour at each place, or -1."""
    continuing: Links
    repeating: Links

    def surround(self, x: float, y: float, window: float, largest: float) -> NDArray[np.int64]:
        """The places outside a window around the target.

        However small the window, the contours at its centre count as inside it out to `largest`.
        """
        rows, columns = np.divmod(self.places, self.owner.shape[1])
        distances = np.hypot(columns - MARGIN - x, rows - MARGIN - y)
        if window < largest:
            contour = self.contour[self.places]
            central = np.isin(contour, contour[(distances < CUE) & (contour >= 0)])
            return self.places[distances > np.where(central, largest, window)]
        return self.places[distances > window]

    def attended(self, x: float, y: float, window: float) -> "Scene":
        """The scene in which, in the inner third of a window, strokes stay apart from figures."""
        pixels = np.flatnonzero(self.ink.strokes)
        rows, columns = np.divmod(pixels, self.owner.shape[1])
        pixels = pixels[np.hypot(columns - MARGIN - x, rows - MARGIN - y) <= window / 3]
        owner = self.owner.flatten()
        owner[attached(self.ink, owner, self.contour, self.repeating, pixels)] = 0
        return replace(self, owner=owner.reshape(self.owner.shape))

    def cued(self, x: float, y: float) -> NDArray[np.int64]:
        """The place that is nearest to a point, if ink lies within `CUE` pixels of that."""
        rows, columns = np.nonzero((self.ink.strokes | self.ink.surfaces) & (self.owner > 0))
        distances = np.hypot(columns - MARGIN - x, rows - MARGIN - y)
        nearest = np.flatnonzero(distances <= distances.min(initial=CUE))[:1]
        return self.owner[rows[nearest], columns[nearest]].astype(np.int64)

    def picture(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each place, as an `(H, W)` map of the image."""
        return values[self.owner[MARGIN:-MARGIN, MARGIN:-MARGIN]]


def base_grouping(
    image: Floats,
    p: GroupingParameters,
    eccentricity: float,
    continuation: bool = True,
    repeats: bool = True,
) -> Scene:
    """Link what continues or resembles its neighbour in a `(C, H, W)` image."""
    scale = min(max(eccentricity / ECCENTRICITY, SCALES[0]), SCALES[1])
    ink = find_ink(image, round(p.stroke * max(scale, 1)))
    chains = find_chains(ink)
    if chains.width > 2 and 0 < 4 * np.count_nonzero(ink.surfaces) < np.count_nonzero(ink.strokes):
        # Where the thick strokes of a line drawing cross, they make no surface.
        ink = find_ink(image, round(max(p.stroke * scale, 5 * chains.width)))
        chains = find_chains(ink)
    places = np.flatnonzero(chains.midline | ink.surfaces.ravel())
    owner = _owners(places, ink.strokes.ravel(), ink.contrast.ravel(), ring(ink.strokes.shape[1]))
    contours = link_contours(ink, chains, owner, p.step, round(p.smooth_run * scale))
    outline = outlines(ink)
    number = np.where(outline < 0, contours.number, outline + contours.total).astype(np.int32)
    surfaces = link_surfaces(ink, p.step, p.colour_step)
    surfaces = Links(owner[surfaces.source], owner[surfaces.target], surfaces.strength)
    continuing = joined(contours.links, surfaces) if continuation else NO_LINKS
    repeating = link_repeats(ink, number, p, scale) if repeats else NO_LINKS
    return Scene(ink, places, owner.reshape(ink.strokes.shape), number, continuing, repeating)


@compiled
def _owners(
    places: NDArray[np.int64], strokes: Mask, contrast: Floats, around: NDArray[np.int64]
) -> Places:
    """Strokes belong to the nearest midline, and a fringe of one pixel to the strongest ink."""
    owner, queue = np.zeros(len(strokes), np.int32), np.empty(len(strokes), np.int64)
    for n, place in enumerate(places):
        owner[place] = queue[n] = place
    done, count = 0, len(places)
    while done < count:
        first, done = done, count
        for diagonal in range(2):
            for place in queue[first:done]:
                for step in around[diagonal::2]:
                    if strokes[place + step] and not owner[place + step]:
                        owner[place + step], queue[count] = owner[place], place + step
                        count += 1
    pull = np.zeros(len(strokes), np.float32)
    for place in queue[:count]:
        pull[place] = np.inf
    for place in queue[:count]:
        for k, step in enumerate(around):
            strength = contrast[place] * (0.5 if k % 2 else 1.0)
            if strength > pull[place + step]:
                owner[place + step], pull[place + step] = owner[place], strength
    return owner
