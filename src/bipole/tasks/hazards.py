"""`bipole hazards`: zones where a crowd's streams mix and slow down."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import ndimage
from torch import Tensor

from bipole.arrays import to_tensor
from bipole.circuit import resize
from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError
from bipole.io.results import optional_folder
from bipole.io.video import DEFAULT_RATE, Clip, Frame, VideoLike, VideoWriter
from bipole.models.flow import VideoFlow
from bipole.models.hazards import BODY, LOCAL_FLOW, Crowd, HazardModel
from bipole.progress import progress
from bipole.tasks.pace import paced
from bipole.tasks.result import Result
from bipole.tasks.streams import follow, two_or_more

if TYPE_CHECKING:
    from bipole.report.charts import Figure

CAUTION = "This is a research model. It has not been validated for safety."
COLUMNS = {"frame": int, "time_ms": float, "x": float, "y": float, "left": int, "top": int}
COLUMNS |= {"right": int, "bottom": int, "area": int, "transparency": float, "speed": float}
COLUMNS |= {"usual_speed": float}
_NO_ZONES = np.zeros((1, 1), int)
_STEP_MS = 40.0
_WORKING_PIXELS = 320 * 240
_MOST_WORKING_PIXELS = 1920 * 1080


@dataclass(frozen=True, repr=False)
class Hazards(Result):
    """What `hazards` found.

    Attributes:
        zones: A row for each zone and frame, in the pixels of the clip's own frames.
        frames: The number of frames that were judged.
    """

    zones: pd.DataFrame
    frames: int

    def plot(self) -> "Figure":
        """Draw the area of the zones against time."""
        from bipole.report.motion import zone_chart

        return zone_chart(self.zones, self.frames)

    def __str__(self) -> str:
        return f"{self.zones['frame'].nunique()} of {self.frames} frames have a zone.\n{CAUTION}"


def hazards(
    source: VideoLike,
    *,
    person: float | None = None,
    slow: float | None = None,
    lesions: str | Sequence[str] = (),
    rate: float = DEFAULT_RATE,
    stack: str | None = None,
    device: DeviceLike = None,
    out: str | Path | None = None,
) -> Hazards:
    """Find where a crowd's streams mix and slow down. This has not been validated for safety.

    Args:
        source: A video, a folder of frames, an array `(T, H, W, C)` or a tensor `(T, C, H, W)`.
        person: A person's width in pixels. By default, a large frame is taken to show as much as
            one of 320 x 240 with people of 10 pixels.
        slow: The speed, in pixels per frame, under which mixed streams count as jammed even if
            they have not slowed down.
        lesions: Pathways to cut.
        rate: The frames per second, for a source that has no clock of its own.
        stack: For a TIFF stack, its time axis and a choice from the others, as in `"Z,C=0"`.
        device: It is checked, but the model always runs on the CPU.
        out: A folder for `zones.csv` and `zones.mp4`. Without it, nothing is written.

    Examples:
        >>> import bipole, numpy as np
        >>> len(bipole.hazards(np.zeros((5, 60, 80, 1))).zones)  # An empty scene.
        0
    """
    pick_device(device)
    clip, model = Clip(source, rate, stack), HazardModel(lesions=lesions)
    first, frames = two_or_more(clip.arrays())
    size = tuple(first.image.shape[-2:])
    zoom = _zoom(size, person)
    if slow is not None and not 0 <= slow < np.inf:
        raise UserError(f"--slow must be 0 or more, not {slow}")
    working = [max(1, round(n * zoom)) for n in size]
    destination = optional_folder(
        out,
        "hazards",
        options={"source": clip.name, "person": person, "slow": slow, "rate": rate, "stack": stack},
        lesions=sorted(model.lesions),
        device="cpu",
        inputs=clip.paths,
        expect=["zones.csv", "zones.mp4"],
    )
    times: list[float] = []

    def counted() -> Iterator[Frame]:
        for frame in progress(frames, label="hazards", total=clip.count, unit="frame"):
            times.append(frame.time)
            yield frame

    def small(image: np.ndarray) -> Tensor:
        return resize(to_tensor(image), working)

    pairs = follow(paced(counted(), _STEP_MS), VideoFlow(LOCAL_FLOW), small)
    crowd, start = None, 0
    found: list[tuple[float, ...]] = []
    rows: list[tuple[float, ...]] = []
    with destination as folder:
        with VideoWriter(folder.path("zones.mp4")) if folder else nullcontext() as video:
            for earlier, later, motion, cut, seen in pairs:
                stop = bisect_left(times, later.time, start, len(times) - 1)
                # In bodies per second, one of the clip's pixels in one of its frames, on average.
                unit = zoom / BODY * 1000 * (len(times) - 1) / times[-1]
                if slow is not None:
                    model.parameters = replace(model.parameters, slow=slow * unit)
                seconds = (later.time - earlier.time) / 1000
                crowd = None if cut else model.step(seen, motion, crowd, seconds)
                labels = model.zones(crowd) if crowd else _NO_ZONES
                found = _describe(labels, crowd, size, unit) if crowd else []
                rows += [(n, times[n], *zone) for n in range(start, stop) for zone in found]
                start = stop
                if video:
                    video.write(_overlay(earlier.image, labels > 0), earlier.time)
            if video and not start:  # The clip is too short for a single step.
                video.write(_overlay(first.image, _NO_ZONES), 0)
        rows += [(n, times[n], *zone) for n in range(start, len(times) - 1) for zone in found]
        zones = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
        if folder:
            folder.table("zones.csv", zones.round(3))
    return Hazards(zones, len(times) - 1)


def _zoom(size: Sequence[int], person: float | None) -> float:
    pixels = size[0] * size[1]
    if person is None:
        return min(1.0, (_WORKING_PIXELS / pixels) ** 0.5)
    least = max(3.0, BODY * (pixels / _MOST_WORKING_PIXELS) ** 0.5)
    if not least <= person <= min(size):
        raise UserError(f"--person must be from {least:.1f} to {min(size)} pixels, not {person:g}")
    return BODY / person


def _describe(
    labels: np.ndarray, crowd: Crowd, size: Sequence[int], unit: float
) -> list[tuple[float, ...]]:
    tall, wide = size[0] / labels.shape[0], size[1] / labels.shape[1]
    zones = []
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        inside = labels == label
        y, x = np.argwhere(inside).mean(0) + 0.5
        box = (columns.start * wide, rows.start * tall, columns.stop * wide, rows.stop * tall)
        maps = (crowd.transparency, crowd.speed / unit, crowd.usual_speed / unit)
        means = (float(values[0, 0].numpy()[inside].mean()) for values in maps)
        zones.append((x * wide, y * tall, *map(round, box), inside.sum() * wide * tall, *means))
    return zones


def _overlay(frame: np.ndarray, zones: np.ndarray) -> np.ndarray:
    """The frame with its zones tinted red and outlined."""
    image = to_tensor(frame)
    cover = resize(image.new_tensor(zones)[None, None], image.shape[-2:])
    opacity = (0.3 * (cover > 0.5)).maximum(1.0 * ((cover - 0.5).abs() < 0.12))
    tinted = image.expand(-1, 3, -1, -1).lerp(image.new_tensor([1, 0, 0]).view(3, 1, 1), opacity)
    return (255 * tinted[0]).byte().permute(1, 2, 0).numpy()
