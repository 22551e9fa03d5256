"""What stands out from the ground, whatever its polarity or colour: strokes and surfaces."""

from typing import NamedTuple

import numpy as np

from bipole.models.grouping.arrays import MARGIN, Floats, Mask, compiled, helper

FAINTEST = 0.02  # The least contrast of ink, as a share of the image's greatest.
MARKING = 0.2  # The same for a stroke on a surface, against that surface.
FRINGE = 0.4  # A pixel with less than this share of its neighbour's contrast is only its fringe.
ECHO = 0.17  # The same within 5 pixels, where compression leaves ripples.


class Ink(NamedTuple):
    """Maps with a blank `MARGIN`. `colour` is `(C, H, W)`, and measured from the ground's."""

    ground: Floats
    noise: float
    colour: Floats
    contrast: Floats
    strokes: Mask
    surfaces: Mask
    smooth: Floats
    """The colour, with less noise on surfaces."""


def find_ink(image: Floats, widest: int) -> Ink:
    """Split a `(C, H, W)` image. Strokes are at most `widest` pixels wide.

    The ground is the median colour of the image's frame. The noise is the distance from the true
    colour that one pixel in ten exceeds there. If the frame is uneven, as in most photographs,
    there is no blank ground, and every pixel lies on a surface.
    """
    frame = np.concatenate([image[:, 0], image[:, :, -1], image[:, -1], image[:, :, 0]], axis=1)
    ground = np.sort(frame, axis=1)[:, frame.shape[1] // 2]
    changes = np.sort(np.square(frame[:, 1:] - frame[:, :-1]).sum(0))
    usual, large = np.sqrt(changes[[len(changes) // 2, len(changes) * 9 // 10]] / 2).tolist()
    noise = min(large, 2.5 * usual) if usual else 0.0
    colour = np.zeros(np.add(image.shape, (0, 2 * MARGIN, 2 * MARGIN)), np.float32)
    colour[:, MARGIN:-MARGIN, MARGIN:-MARGIN] = image - ground[:, None, None]
    contrast = _length(colour)
    greatest = float(contrast.max())
    least, marking = max(noise, FAINTEST * greatest, 1e-6), MARKING * greatest
    distances = np.sort(np.square(frame - ground[:, None]).sum(0))
    if np.sqrt(distances[len(distances) * 6 // 10]) > 1.5 * usual + FAINTEST * greatest:
        smooth, inside = _smoothed(colour), np.pad(np.ones(image.shape[1:], np.bool_), MARGIN)
        contrast = _length(colour - smooth) * inside
        strokes = (contrast > marking) & (contrast > _masking(contrast)[0])
        noise, covered = min(usual, FAINTEST * greatest), inside
    else:
        masking, echo = _masking(contrast)
        strokes = _strokes(colour, contrast, masking, least)
        cores = extreme(median(contrast * (contrast > echo), 3), widest // 2, -1.0)
        if not cores.max() > least:
            return Ink(ground, noise, colour, contrast, strokes, np.zeros_like(strokes), colour)
        level = _length(smooth := _smoothed(colour))
        covered = (extreme(cores, widest // 2 + 2, 1.0) > least) & (level > least)
        covered &= contrast > np.minimum(FRINGE * level, 2 * least)
        # On a surface, a stroke is what differs from the colour around it.
        strokes = np.where(covered, _length(colour - smooth) > max(1.9 * least, marking), strokes)
    smooth = np.where(strokes, colour, smooth)
    return Ink(ground, noise, colour, contrast, strokes, covered & ~strokes, smooth)


def _masking(contrast: Floats) -> tuple[Floats, Floats]:
    """The contrast below which a pixel is a fringe or an echo of stronger ink, and just an echo."""
    echo = ECHO * extreme(contrast, 5, 1.0)
    return np.maximum(FRINGE * extreme(contrast, 1, 1.0), echo), echo


def _smoothed(colour: Floats) -> Floats:
    return np.stack([median(plane, 5) for plane in colour])


def _length(colour: Floats) -> Floats:
    return np.sqrt(np.einsum("chw,chw->hw", colour, colour))


@compiled
def extreme(sheet: Floats, radius: int, sign: float) -> Floats:
    """The maximum over a square around each place, or with a `sign` of -1 the minimum."""
    height, width = sheet.shape
    flat = sheet.ravel() * np.float32(sign)
    for stride in (1, width):
        found = flat.copy()
        for step in range(stride, min(radius * stride + 1, len(flat)), stride):
            ahead, behind = flat[step:], found[step:]
            for place in range(len(ahead)):
                found[place] = max(found[place], ahead[place])
            for place in range(len(ahead)):
                behind[place] = max(behind[place], flat[place])
        flat = found
    return (flat * np.float32(sign)).reshape(height, width)


@compiled
def median(sheet: Floats, size: int) -> Floats:
    """The median of 3 or 5 along rows and then columns, which lessens noise and keeps edges."""
    flat = sheet.ravel()
    for stride in (1, sheet.shape[1]):
        found, reach = flat.copy(), size // 2 * stride
        middle, last, inner = flat[reach:], flat[2 * reach :], found[reach:]
        before, after = flat[reach - stride :], flat[reach + stride :]
        for n in range(len(last)):
            # The two middle values of the four neighbours. With a size of 3, each stands twice.
            a = max(min(flat[n], last[n]), min(before[n], after[n]))
            b = min(max(flat[n], last[n]), max(before[n], after[n]))
            inner[n] = max(min(a, b), min(max(a, b), middle[n]))
        flat = found
    return flat.reshape(sheet.shape)


@helper
def _on_a_line(colour: Floats, y: int, x: int) -> float:
    """The contrast of the best line of three through a pixel, on the scale of one pixel's noise."""
    best = 0.0
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        total = 0.0
        for c in range(len(colour)):
            total += (colour[c, y - dy, x - dx] + colour[c, y, x] + colour[c, y + dy, x + dx]) ** 2
        best = max(best, total)
    return np.sqrt(best / 3)


@compiled
def _strokes(colour: Floats, contrast: Floats, masking: Floats, least: float) -> Mask:
    strokes = np.zeros(contrast.shape, np.bool_)
    for y in range(MARGIN, contrast.shape[0] - MARGIN):
        for x in range(MARGIN, contrast.shape[1] - MARGIN):
            here = contrast[y, x]
            if here > least and here > masking[y, x]:
                strokes[y, x] = here > 2 * least or _on_a_line(colour, y, x) > 1.8 * least
    return strokes
