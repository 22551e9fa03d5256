"""`bipole texture`: the borders between textures, and the regions that they enclose."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from bipole.circuit import convolve, resize, shrink
from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError
from bipole.models.regions import MOST_REGIONS, outlines, segment
from bipole.models.ridges import in_tiles, thin
from bipole.models.texture import TextureModel
from bipole.tasks.stills import Source, for_each_image

_FAINTEST_PEAK = 0.01
"""Borders are scaled by the strongest one, but by no less, so that a blank image stays black."""


class Texture(NamedTuple):
    """Thinned border strength in 0..1, and the regions' labels 0..K-1, largest first."""

    boundaries: Any
    regions: Any


def _relative(borders: Tensor) -> Tensor:
    return (borders / borders.max().clamp(min=_FAINTEST_PEAK)).square_()


def texture(
    source: Source,
    regions: int | None = None,
    *,
    preset: str = "natural",
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
    keep: bool = True,
) -> Any:
    """The `Texture` of an image, or a dict of them by stem; inputs are as for `contours`.

    Without ``regions``, their number is found and the boundaries are V4's. With it, they are the
    regions' outlines. ``out`` gets the boundaries as ``STEM.png`` and ``STEM_regions.png``.
    """
    if regions is not None and not 1 <= regions <= MOST_REGIONS:
        raise UserError(f"the number of regions must be from 1 to {MOST_REGIONS}, not {regions}")
    chosen = pick_device(device)
    model = TextureModel(preset, lesions).to(chosen)

    def respond(part: Tensor) -> list[Tensor]:
        state = model.settle(part)
        v1, v4 = shrink(state["V1"]), model.borders(state)
        maps = [v1, resize(v4.amax(1, keepdim=True), v1.shape[-2:])]
        return maps if regions else [*maps, thin(convolve(resize(v4, part.shape[-2:]), 4.0))]

    def analyse(image: Tensor) -> list[Tensor]:
        v1, v4, *thinned = in_tiles(respond, image, margin=128)
        labels = segment(v1, _relative(v4), regions, (image.shape[-2], image.shape[-1]), seed)
        return [outlines(labels) if regions else _relative(thinned[0]), labels]

    found = for_each_image(
        source,
        analyse,
        [".png", "_regions.png"],
        command="texture",
        device=chosen,
        out=out,
        keep=keep,
        options={"preset": preset, "regions": regions},
        lesions=lesions,
        seed=seed,
    )
    if isinstance(found, dict):
        return {stem: Texture(*maps) for stem, maps in found.items()}
    return Texture(*found)
