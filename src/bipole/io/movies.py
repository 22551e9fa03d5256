"""Video files, through FFmpeg."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.io.decoding import Pictures, frame_values, open_video
from bipole.io.pixels import Stored, check_size
from bipole.progress import say

_PROGRESSIVE = 1
"""FFmpeg's field order for whole frames. Those above it are interlaced."""
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's own decoders leave out the alpha of a WebM file."""


def pictures(path: Path, most_pixels: int) -> Pictures:
    """Each frame, with a message if the file is interlaced or ends too soon."""
    with open_video(path, most_pixels) as (container, stream):
        matrix, interlaced = None, False
        for frame in _decode(path, container, stream):
            check_size(frame.height, frame.width, most_pixels)
            if not interlaced and (
                frame.interlaced_frame or stream.cctx.field_order > _PROGRESSIVE
            ):
                interlaced = True
                say(
                    f"{path} is interlaced, so each frame mixes two moments and moving edges are "
                    "combed. Deinterlace it first, for example with ffmpeg -vf yadif."
                )
            matrix = _display_matrix(frame) if matrix is None else matrix
            # AVI stores the order of decoding alone, and the times made from it are jumbled.
            tick = frame.dts if container.format.name == "avi" else frame.pts
            time = None if tick is None else float(1000 * tick * stream.time_base)
            yield Stored(frame_values(frame), matrix, time=time)


def count_pictures(path: Path, most_pixels: int) -> int | None:
    """The number of frames, or an estimate from the file's duration."""
    with open_video(path, most_pixels) as (container, stream):
        seconds = (container.duration or 0) / 1e6
        return stream.frames or round(seconds * (stream.average_rate or 0)) or None


def _decode(path: Path, container: Any, stream: Any) -> Iterator[Any]:
    """The frames of the sound packets. The file's length counts its sound and subtitles too."""
    import av

    decoder = stream
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and stream.cctx.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[stream.cctx.name], "r")
        decoder.options = stream.cctx.options
    end, damaged = 0.0, False
    for packet in container.demux():
        if packet.size == 0:
            continue
        if (tick := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((tick + (packet.duration or 0)) * packet.time_base))
        if packet.stream_index == stream.index:
            damaged |= packet.is_corrupt
            yield from () if packet.is_corrupt else decoder.decode(packet)
    yield from decoder.decode(None)
    promised = (container.duration or 0) / 1e6
    if container.format.name == "avi":  # FFmpeg scales a short file's duration to what is left.
        promised = float(stream.frames * stream.time_base)
    if end + 1.5 / float(stream.guessed_rate or 25) < promised:
        say(f"{path} is cut short: it ends at {end:.1f} of {promised:.1f} s.")
    elif damaged:
        say(f"{path} is cut short or damaged, and its incomplete frames are left out.")


def _display_matrix(frame: Any) -> NDArray[Any]:
    tag = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(tag), np.int32).reshape(3, 3)[:2, :2] if tag else np.eye(2)
