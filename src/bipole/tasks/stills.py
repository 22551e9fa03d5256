"""What `bipole contours` and `bipole texture` share: one function over files, folders or arrays."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor

from bipole.allocator import reusing_memory
from bipole.errors import UserError
from bipole.io.images import ImageLike, as_image, list_images, write_png
from bipole.io.pixels import brighten, light_gain
from bipole.io.results import optional_folder
from bipole.progress import progress, say

Source = ImageLike | Sequence[str | Path]
Array = NDArray[np.generic] | Image
Files = list[str] | list[Path] | list[str | Path] | tuple[str | Path, ...]
Map = NDArray[np.float32]
Maps = list[Any]
"""One map per ending of the output files."""


@reusing_memory()
def for_each_image(
    source: Source,
    function: Callable[[Tensor], Sequence[Tensor]],
    endings: Sequence[str],
    *,
    command: str,
    device: torch.device,
    out: str | Path | None,
    keep: bool,
    **record: Any,
) -> Maps | dict[str, Maps]:
    """Apply ``function``, which gives a ``(1, 1, H, W)`` map per ending, and save ``STEM+ending``.

    Several files give their maps by stem. A bad file among them is named and the others are done
    and saved before the error is raised.
    """
    several = isinstance(source, list | tuple) or (
        isinstance(source, str | Path) and Path(source).expanduser().is_dir()
    )
    if isinstance(source, list | tuple) and not all(isinstance(s, str | Path) for s in source):
        raise UserError("a list must hold paths; stack arrays along a first axis instead")
    paths = list_images(source) if isinstance(source, str | Path | list | tuple) else []
    named: Mapping[str, Any] = _by_stem(paths, endings) if several or paths else {"image": source}
    expect = [stem + ending for stem in named for ending in endings]
    results, failures = {}, []
    destination = optional_folder(
        out, command, device=device, inputs=paths, expect=expect, **record
    )
    with destination as folder:
        for stem, item in progress(named.items(), label=command, unit="image"):
            try:
                with torch.no_grad():
                    images = (image[None].to(device) for image in as_image(item))
                    each = [function(brighten(image, light_gain(image))) for image in images]
            except UserError as error:
                if len(named) == 1:
                    raise
                say(f"skipped {item.name}: {error}")
                failures.append(item.name)
                if folder:
                    folder.keep(stem + ending for ending in endings)
                continue
            maps = [torch.cat(parts) for parts in zip(*each, strict=True)]
            if folder:
                for name, pixels in _pictures(stem, endings, maps):
                    write_png(folder.path(name), pixels)
            if keep:
                results[stem] = [_like(item, found) for found in maps]
        if len(failures) == len(named):
            raise UserError("none of the images could be used")
    if failures:
        raise UserError(
            f"{len(failures)} of {len(named)} images failed: {', '.join(failures[:10])}"
        )
    return results if several or not keep else results.popitem()[1]


def _by_stem(paths: Sequence[Path], endings: Sequence[str]) -> dict[str, Path]:
    """Output names: the stem, or the whole name where stems clash (``a.jpg`` beside ``a.png``)."""

    def clashing(stems: Mapping[Path, str]) -> list[Path]:
        uses = Counter((stem + end).casefold() for stem in stems.values() for end in endings)
        return [p for p in stems if any(uses[(stems[p] + end).casefold()] > 1 for end in endings)]

    stems = {path: path.stem for path in {path.resolve(): path for path in paths}.values()}
    for path in clashing(stems):
        stems[path] = path.name
        say(f"{path} shares its stem with another image, so its result is {path.name}{endings[0]}")
    if twins := clashing(stems):
        raise UserError(f"{twins[0]} and {twins[-1]} have the same name; run them separately")
    return {stem: path for path, stem in stems.items()}


def _pictures(
    stem: str, endings: Sequence[str], maps: Sequence[Tensor]
) -> Iterable[tuple[str, NDArray[Any]]]:
    for ending, batch in zip(endings, maps, strict=True):
        for index, picture in enumerate(batch[:, 0].cpu().numpy()):
            yield f"{stem}{f'_{index}' if len(batch) > 1 else ''}{ending}", picture


def _like(source: ImageLike, maps: Tensor) -> Tensor | NDArray[Any]:
    """Tensors give ``(B, 1, H, W)`` tensors; all else gives ``(H, W)`` or ``(B, H, W)`` arrays."""
    if isinstance(source, Tensor):
        return maps.to(source.device)
    array = maps[:, 0].cpu().numpy()
    return array if getattr(source, "ndim", 0) == 4 else array[0]
