"""Event flow as an HDF5 file and as a colour video."""

import io
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.errors import require
from bipole.event_arrays import EVENT, Events, Size
from bipole.io.events.columns import CHUNK
from bipole.io.events.recording import Summary
from bipole.io.video import DEFAULT_RATE, VideoWriter
from bipole.io.wheel import colour_flow, top_speed, with_legend
from bipole.threads import ahead

_DATASETS = {name: EVENT[name] for name in "txyp"} | dict.fromkeys("uv", np.dtype(np.float32))
BYTES_PER_EVENT = sum(kind.itemsize for kind in _DATASETS.values())
FRAME_TIME = round(1e6 / DEFAULT_RATE)
"""The microseconds of events that one picture shows."""
_BACKGROUND = 96

Part = Iterable[NDArray[Any]]
"""The x, y, u and v of some events."""


class _PatientFile(io.FileIO):
    """Hides failed writes from HDF5, which would print tracebacks and then crash at exit."""

    failure: BaseException | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except (OSError, KeyboardInterrupt) as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = error
        return size or 0


def write_flow(path: Path, chunks: Iterable[tuple[Events, NDArray[Any]]], summary: Summary) -> None:
    """Datasets t, x, y, p, u and v, with one row per event."""
    with _PatientFile(path, "w+") as target, require("h5py", "events").File(target, "w") as file:
        file.attrs.update(width=summary.size[0], height=summary.size[1], t="us", u="px/s", v="px/s")
        datasets = [file.create_dataset(n, (summary.count,), kind) for n, kind in _DATASETS.items()]
        start = 0
        for events, flow in chunks:
            columns = [*(events[name] for name in "txyp"), *flow.T]
            for dataset, column in zip(datasets, columns, strict=True):
                dataset[start : start + len(events)] = column
            start += len(events)
            if target.failure:
                break
    if target.failure:
        raise target.failure


def latest_flow(parts: Iterable[Part], size: Size) -> tuple[NDArray[Any], NDArray[np.float32]]:
    """Which pixels have events, as flat indices, and the `(2, N)` flow of each one's last."""
    fired, field = np.zeros(size[0] * size[1], bool), np.empty((2, size[0] * size[1]), np.float32)
    for x, y, u, v in parts:
        pixels = y.astype(np.intp) * size[0] + x
        fired[pixels], field[0][pixels], field[1][pixels] = True, u, v
    pixels = np.flatnonzero(fired)
    return pixels, field.take(pixels, 1)


def write_video(path: Path, flow_file: Path) -> None:
    """Each 40 ms of events in the colours of their flow, on one scale. Silence takes no frames."""
    with require("h5py", "events").File(flow_file, "r") as file, VideoWriter(path) as video:
        stride = 1 + len(file["t"]) // 20_000
        sample = np.stack([file[name][::stride] for name in "uv"])
        scale = max(top_speed(sample[:, None]), 1.0)
        width, height = int(file.attrs["width"]), int(file.attrs["height"])

        def pictures() -> Iterator[tuple[NDArray[np.uint8], float]]:
            for frame, runs in groupby(_runs(file), lambda run: run[0]):
                pixels, flow = latest_flow((run[1:] for run in runs), (width, height))
                picture = np.full((height * width, 3), _BACKGROUND, np.uint8)
                picture[pixels] = colour_flow(flow[:, None], scale)[0]
                page = with_legend(picture.reshape(height, width, 3), scale, "px/s")
                yield page, frame * FRAME_TIME / 1000

        with closing(ahead(pictures())) as drawn:
            for page, time in drawn:
                video.write(page, time)


def _runs(file: Any) -> Iterator[tuple[Any, ...]]:
    """Runs of events that share a frame: its number, and their x, y, u and v."""
    origin = file["t"][0]
    for start in range(0, len(file["t"]), CHUNK):
        t, *columns = (file[name][start : start + CHUNK] for name in "txyuv")
        frames = (t - origin) // FRAME_TIME
        cuts = np.flatnonzero(np.diff(frames)) + 1
        yield from zip(frames[[0, *cuts]], *(np.split(c, cuts) for c in columns), strict=True)
