"""`bipole texture`: the borders between textures, and the regions that they enclose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipole.circuit import resize
from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError
from bipole.models.regions import MOST_REGIONS, outlines, segment
from bipole.models.ridges import in_tiles, thin
from bipole.models.surfaces import SurfaceCells
from bipole.models.texture import TextureModel
from bipole.tasks.result import Result
from bipole.tasks.stills import Array, Files, Source, for_each_image

if TYPE_CHECKING:
    from bipole.report.charts import Figure


@dataclass(frozen=True, repr=False)
class Texture[T: (Tensor, NDArray[np.float32 | np.uint8])](Result):
    """What `texture` found. It unpacks as `boundaries, regions`.

    Both are arrays `(H, W)`, or for a tensor they are tensors `(B, 1, H, W)`.

    Attributes:
        boundaries: Thinned border strength, from 0 to 1.
        regions: Each pixel's label, from 0 for the largest region upwards.
    """

    boundaries: T
    regions: T

    def __iter__(self) -> Iterator[T]:
        return iter((self.boundaries, self.regions))

    def __str__(self) -> str:
        count, (height, width) = int(self.regions.max()) + 1, self.regions.shape[-2:]
        return f"{count} region{'s' * (count != 1)} in {width} x {height} pixels."

    def plot(self) -> "Figure":
        """Draw the boundaries and the regions, of the first image if there are several."""
        from bipole.report.charts import image_panels

        size = self.regions.shape[-2:]
        figure = image_panels(["Boundaries", "Regions"], size)
        for ax, shown, colours in zip(figure.axes, self, ("gray_r", "tab20"), strict=True):
            pixels = torch.as_tensor(shown).cpu().reshape(-1, *size)[0].numpy()
            ax.imshow(pixels, cmap=colours, interpolation_stage="rgba")
        return figure


type OfArray = Texture[NDArray[np.float32 | np.uint8]]


@overload
def texture(
    source: Tensor,
    regions: int | None = None,
    *,
    preset: str = "natural",
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
    keep: bool = True,
) -> Texture[Tensor]: ...
@overload
def texture(
    source: Array,
    regions: int | None = None,
    *,
    preset: str = "natural",
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
    keep: bool = True,
) -> OfArray: ...
@overload
def texture(
    source: str | Path,
    regions: int | None = None,
    *,
    preset: str = "natural",
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
    keep: bool = True,
) -> OfArray | dict[str, OfArray]: ...
@overload
def texture(
    source: Files,
    regions: int | None = None,
    *,
    preset: str = "natural",
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
    keep: bool = True,
) -> dict[str, OfArray]: ...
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
) -> Texture[Any] | dict[str, Texture[Any]]:
    """Divide an image into regions of one texture each, between the form circuit's borders.

    Args:
        source: An image file; an array `(H, W)`, `(H, W, C)` or `(B, H, W, C)`; a tensor
            `(B, C, H, W)`; or a folder or list of files.
        regions: The number of regions, which makes the boundaries their outlines. By default the
            number is found, and the boundaries are the circuit's own.
        preset: `natural` for the circuit, or `feedforward` for its twin without recurrence.
        lesions: Pathways to cut, such as `feedback` or `V2:V4`.
        seed: The seed of the clustering.
        device: Where to compute. The default is a GPU if there is one.
        out: A folder for each image's `STEM.png` and `STEM_regions.png`.
        keep: If false, an empty dict is returned, so that any number of files fit in memory.

    Returns:
        The boundaries and regions, or for a folder or a list a dict of them by the files' stems.

    Examples:
        >>> import bipole, numpy as np
        >>> y, x = np.mgrid[:96, :96]
        >>> print(bipole.texture(0.5 + 0.4 * np.sin(np.where(x < 48, x, y)), regions=2))
        2 regions in 96 x 96 pixels.
    """
    if regions is not None and not 1 <= regions <= MOST_REGIONS:
        raise UserError(f"the number of regions must be from 1 to {MOST_REGIONS}, not {regions}")
    chosen = pick_device(device)
    model, surfaces = TextureModel(preset, lesions).to(chosen), SurfaceCells().to(chosen)

    def respond(part: Tensor) -> list[Tensor]:
        features, contours = surfaces(part), model.contours(model.settle(part))
        maps = [features, resize(contours.amax(1, keepdim=True), features.shape[-2:])]
        return maps if regions else [*maps, thin(resize(contours, part.shape[-2:]))]

    def analyse(image: Tensor) -> list[Tensor]:
        features, borders, *thinned = in_tiles(respond, image)
        labels = segment(features, borders, regions, (image.shape[-2], image.shape[-1]), seed)
        return [outlines(labels) if regions else thinned[0], labels]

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
