"""Frames from videos, folders and arrays, one at a time, and videos written the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bipole.arrays import ArrayOrTensor, is_tensor, to_numpy, to_tensor
from bipole.errors import UserError
from bipole.io import movies, pillow, tiff
from bipole.io.axes import time_may_be_last
from bipole.io.decoding import Pictures, begins_like, reading, shown
from bipole.io.images import ImageLike, as_pixels, list_images, read_pixels
from bipole.io.order import in_order_of_time

type VideoLike = str | Path | Iterable[ImageLike]

MOST_FRAME_PIXELS = 36_000_000
DEFAULT_RATE = 25.0
"""Frames per second where the source has no clock."""


class Frame(NamedTuple):
    """A `(1, C, H, W)` picture, and its time in milliseconds since the first."""

    image: Any
    """A tensor, or from `Clip.arrays` a NumPy array."""
    time: float


class Clip:
    """A video, an animation, a TIFF stack, a folder, an array with time first, or any images.

    Iterating yields upright frames of one size. `count` is their number, or for some video files
    an estimate; it is None if unknown. `paths` are the files that will be read. `stack` names a
    TIFF stack's time axis and picks from its other axes, as in "Z,C=0".
    """

    def __init__(
        self, source: VideoLike, rate: float = DEFAULT_RATE, stack: str | None = None
    ) -> None:
        if not 0 < rate < np.inf:
            raise UserError(f"the frame rate must be above 0, not {rate}")
        self._interval = 1000 / rate
        self._file: Path | None = None
        self._pictures: Callable[[Path, int], Pictures]
        named = source if isinstance(source, str | Path) else None
        if isinstance(source, str | Path):
            path = Path(source).expanduser()
            source = in_order_of_time(list_images(path))
            self._file = None if path.is_dir() else path
        if isinstance(source, np.ndarray) or is_tensor(source):
            source = _time_first(source)
        self._images: Iterable[ImageLike] = source
        listed = source if isinstance(source, list | tuple) else ()
        self.paths = [Path(item) for item in listed if isinstance(item, str | Path)]
        self.name = str(named or " ".join(map(str, self.paths[:2])) or "frames in memory")
        self.count = len(source) if isinstance(source, Sized) else None
        if self._file and begins_like(self._file, tiff.SIGNATURE):
            self._pictures, self.count = partial(tiff.frames, stack=stack), None
        elif stack:
            raise UserError("--stack picks from the axes of one TIFF file")
        elif self._file:
            reader = pillow if begins_like(self._file, pillow.ANIMATION_SIGNATURE) else movies
            self._pictures = reader.pictures
            with reading(self._file):
                self.count = reader.count_pictures(self._file, MOST_FRAME_PIXELS)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(to_tensor(image), time) for image, time in self._frames())

    def arrays(self) -> Iterator[Frame]:
        """The same frames as NumPy arrays, without loading torch."""
        return (Frame(to_numpy(image), time) for image, time in self._frames())

    def _frames(self) -> Iterator[Frame]:
        size = None
        for name, frame in self._decode(self._file) if self._file else self._load():
            height, width = frame.image.shape[-2:]
            size = size or (width, height)
            if len(frame.image) != 1:
                raise UserError(f"{name} is a batch of {len(frame.image)} images; give one")
            if (width, height) != size:
                raise UserError(
                    f"{name} is {width} x {height}, but the first frame is {size[0]} x {size[1]}"
                )
            yield frame

    def _load(self) -> Iterator[tuple[str, Frame]]:
        pixels: ArrayOrTensor
        for index, image in enumerate(self._images):
            if isinstance(image, str | Path):
                name, pixels = str(image), read_pixels(image, MOST_FRAME_PIXELS)
            else:
                # A camera may fill the same tensor again. Arrays are copied in any case.
                own = image.clone() if is_tensor(image) else image
                name, pixels = f"frame {index}", as_pixels(own)
            yield name, Frame(pixels, index * self._interval)

    def _decode(self, path: Path) -> Iterator[tuple[str, Frame]]:
        origin, time, interval = None, 0.0, self._interval
        pictures = self._pictures(path, MOST_FRAME_PIXELS)
        for index, (image, stamp) in enumerate(shown(path, pictures)):
            if stamp is None or origin is None or stamp - origin <= time:
                time += interval * bool(index)  # No clock, or one that joined files restart.
                origin = None if stamp is None else stamp - time
            else:
                interval, time = stamp - origin - time, stamp - origin
            yield f"frame {index} of {path}", Frame(image, time)


def _time_first(film: ArrayOrTensor) -> ArrayOrTensor:
    film = film[0] if film.ndim == 5 and len(film) == 1 else film
    shape = tuple(film.shape)
    if film.ndim not in (3, 4):
        raise UserError(f"shape {shape} is not one clip with time first")
    if time_may_be_last(shape):
        raise UserError(
            f"shape {shape} may have the axes (H, W, T) or (H, W, C, T), or be one image; move "
            "time to the front, and give grey frames an axis for their channel: (T, H, W, 1)"
        )
    return film


class VideoWriter:
    """A context manager that encodes `(H, W, 3)` uint8 pictures as H.264, each at its own time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stream: Any = None
        self._tick = -1

    def __enter__(self) -> Self:
        import av

        self._container = av.open(str(self._path.absolute()), "w")
        return self

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> None:
        with self._writing(), self._container:
            if self._stream is not None and failure is None:
                self._container.mux(self._stream.encode(None))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Raise Python's own errors, as other writers do. Those of av cannot be given a name."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror) from error

    def write(self, pixels: NDArray[np.uint8], time: float) -> None:
        """Add a picture at `time` milliseconds. An odd height or width gains one row or column."""
        import av

        if any(odd := [n % 2 for n in pixels.shape[:2]]):
            pixels = np.pad(pixels, [(0, n) for n in (*odd, 0)], "edge")
        clock = Fraction(1, 1000)
        if self._stream is None:
            options = {"crf": "18", "preset": "veryfast", "tune": "zerolatency"}
            self._stream = self._container.add_stream("libx264", round(DEFAULT_RATE), options)
            encoder = self._stream.cctx
            encoder.height, encoder.width, encoder.pix_fmt = *pixels.shape[:2], "yuv420p"
            self._stream.time_base = encoder.time_base = clock
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
        self._tick = max(self._tick + 1, round(time))
        frame.pts, frame.time_base = self._tick, clock
        with self._writing():
            self._container.mux(self._stream.encode(frame))
