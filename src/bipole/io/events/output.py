"""Event flow as an HDF5 file and as a colour video."""

import io
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from bipole.errors import require
from bipole.event_arrays import EVENT, Events
from bipole.io.events.columns import CHUNK
from bipole.io.events.recording import Summary
from bipole.io.video import DEFAULT_RATE, VideoWriter
from bipole.io.wheel import colour_flow, top_speed, with_legend

_DATASETS = {name: EVENT[name] for name in "txyp"} | dict.fromkeys("uv", np.dtype(np.float32))
BYTES_PER_EVENT = sum(kind.itemsize for kind in _DATASETS.values())
_FRAME = round(1e6 / DEFAULT_RATE)
_BACKGROUND = 96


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


def write_video(path: Path, flow_file: Path) -> None:
    """Each 40 ms of events in the colours of their flow, on one scale. Silence takes no frames."""
    with require("h5py", "events").File(flow_file, "r") as file, VideoWriter(path) as video:
        stride = 1 + len(file["t"]) // 20_000
        sample = torch.from_numpy(np.stack([file[name][::stride] for name in "uv"]))
        scale = max(top_speed(sample[:, None]), 1.0)
        shape = (file.attrs["height"], file.attrs["width"], 3)
        for frame, parts in groupby(_coloured(file, scale), lambda part: part[0]):
            picture = np.full(shape, _BACKGROUND, np.uint8)
            for _, x, y, colours in parts:
                picture[y, x] = colours
            video.write(with_legend(picture, scale, "px/s"), frame * _FRAME / 1000)


def _coloured(file: Any, scale: float) -> Iterator[tuple[Any, ...]]:
    """Runs of events that share a frame: its number, and their x, y and colours."""
    origin = file["t"][0]
    for start in range(0, len(file["t"]), CHUNK):
        t, x, y, u, v = (file[name][start : start + CHUNK] for name in "txyuv")
        frames = (t - origin) // _FRAME
        columns = (x, y, colour_flow(np.stack([u, v])[:, None], scale)[0])
        cuts = np.flatnonzero(np.diff(frames)) + 1
        yield from zip(frames[[0, *cuts]], *(np.split(c, cuts) for c in columns), strict=True)
