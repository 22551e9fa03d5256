"""What the readers of pictures share: one line for any failure, and FFmpeg's frames."""

import re
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bipole.errors import UserError
from bipole.io.pixels import Stored, show

Pictures = Generator[Stored, None, None]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Run a decoder. On a damaged file they raise errors of every type, and warn about tags."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if not isinstance(error, UserError | OSError):
            cause = f"it is damaged, or of a kind that is not supported ({cause})"
        raise UserError(f"{path} cannot be read: {' '.join(cause.split())}") from error


def begins_like(path: Path, signature: bytes) -> bool:
    """Whether a file's first bytes match a pattern. Its suffix may be wrong."""
    with reading(path), path.open("rb") as file:
        return bool(re.match(signature, file.read(16), re.DOTALL))


def shown(path: Path, pictures: Pictures) -> Generator[tuple[NDArray[Any], float | None]]:
    """Each of a file's pictures as a viewer shows it, with its time."""
    with closing(pictures):
        while True:
            with reading(path):
                if (picture := next(pictures, None)) is None:
                    return
                image = show(picture)
            yield image, picture.time


@contextmanager
def open_video(path: Path, most_pixels: int) -> Iterator[tuple[Any, Any]]:
    """A file's container and main video stream. A playlist may not lead to other sources."""
    import av

    # Decoders count the padding of their rows too, so theirs is only a backstop.
    limit = {"max_pixels": str(2 * most_pixels)}
    options = limit | {"protocol_whitelist": "none"}
    with path.open("rb") as file, av.open(file, "r", options=options) as container:
        stream: Any = container.streams.best("video")
        if stream is None or stream.cctx is None:
            raise UserError("it holds no video in a known format")
        stream.cctx.options = limit
        yield container, stream


def frame_values(frame: Any) -> NDArray[Any]:
    """An FFmpeg frame as RGB at its full depth, with alpha if it can have any."""
    parts = frame.format.components
    alpha = frame.format.has_palette or len(parts) in (2, 4)
    layouts = ("rgb48le", "rgba64le") if parts[0].bits > 8 else ("rgb24", "rgba")
    return frame.to_ndarray(format=layouts[alpha])
