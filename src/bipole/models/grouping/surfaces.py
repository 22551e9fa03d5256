"""Links over surfaces, which are as strong as the colour along them is even."""

import numpy as np
from scipy import ndimage

from bipole.models.grouping.arrays import Floats, Links, Mask, Places, compiled
from bipole.models.grouping.ink import Ink

NO_LINKS = Links(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))
HALF = 0.01  # The strength of a link that passes on half of a full selection.
BRIGHTNESS = 0.4  # The weight of a change in brightness, which shading makes, against one in hue.


def link_surfaces(ink: Ink, step: int, colour_step: float) -> Links:
    """Links of 1 and of `step` pixels along rows and columns. Like-coloured strokes join in."""
    if not ink.surfaces.any():
        return NO_LINKS
    masks = ink.surfaces.ravel(), ink.strokes.ravel()
    return Links(*_link(_in_units(ink, colour_step), *masks, ink.surfaces.shape[1], step))


def near_colour(links: Links, ink: Ink, cue: int, colour_range: float) -> Links:
    """Attention to the cue's colour: a link to or from a surface fades as it leads away from it."""
    if not ink.surfaces.any():
        return links
    colour, solid = _in_units(ink, colour_range), ink.surfaces.ravel()
    like = HALF ** np.square(colour - colour[:, [cue]]).sum(0).clip(max=4)
    gated = solid[links.source] | solid[links.target]
    limit = np.where(gated, like[links.target], np.float32(1))
    return links._replace(strength=np.minimum(links.strength, limit))


def _in_units(ink: Ink, share: float) -> Floats:
    """The colours `(C, places)`, in units of a share of their range, or more under noise."""
    colour = ink.smooth.reshape(len(ink.smooth), -1)
    unit = share * float(np.sqrt(np.square(np.ptp(colour, axis=1)).sum())) + 0.6 * ink.noise
    return np.asarray((colour - (1 - BRIGHTNESS) * colour.mean(0)) / (unit + 1e-30), np.float32)


def outlines(ink: Ink) -> Places:
    """The number of the surface at each place where one meets the ground, or -1."""
    if not ink.surfaces.any():
        return np.full(ink.surfaces.size, -1, np.int32)
    number = ndimage.label(ink.surfaces)[0]
    inner = ndimage.binary_erosion(ink.surfaces | ink.strokes)
    return np.where(inner, -1, number - 1).astype(np.int32).ravel()


@compiled
def _link(
    colour: Floats, surfaces: Mask, strokes: Mask, width: int, step: int
) -> tuple[Places, Places, Floats]:
    places = np.flatnonzero(surfaces | strokes)
    source, target = np.empty(8 * len(places), np.int32), np.empty(8 * len(places), np.int32)
    strength, count = np.empty(8 * len(places), np.float32), 0
    for stride in (1, width):
        even = np.zeros(len(surfaces) + step * stride, np.float32)
        for a in places:
            b = a + stride
            if (surfaces[a] or surfaces[b]) and (surfaces[b] or strokes[b]):
                change = 0.0
                for c in range(len(colour)):
                    change += (colour[c, a] - colour[c, b]) ** 2
                even[a] = HALF**change if change < 1.5 else 0.0
        for a in places:
            weakest = np.float32(1)
            for length in range(1, step + 1):
                weakest = min(weakest, even[a + (length - 1) * stride])
                if weakest > 0 and (length == 1 or length == step):
                    b = a + length * stride
                    source[count], target[count], strength[count] = a, b, weakest
                    source[count + 1], target[count + 1], strength[count + 1] = b, a, weakest
                    count += 2
    return source[:count], target[:count], strength[:count]
