"""Flow fields on disk: Middlebury `.flo` and 16-bit PNG. In memory they are `(B, 2, H, W)`."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bipole import circuit
from bipole.arrays import ArrayOrTensor, is_tensor, to_numpy, to_tensor
from bipole.errors import UserError, look_up
from bipole.io.atomic import atomic
from bipole.io.decoding import open_video, reading
from bipole.io.paths import existing_file
from bipole.io.pixels import MOST_PIXELS

if TYPE_CHECKING:
    from torch import Tensor

_HEADER = struct.Struct("<4sii")
_TAG = b"PIEH"
_UNKNOWN_ABOVE = 1e9
PNG_STEPS = {"kitti": 64, "dsec": 128}
"""The steps to a pixel in each data set's PNG files, which look alike in all else."""
_PNG_ZERO = 2**15


def read_flow(path: str | Path, png: str = "kitti") -> Tensor:
    """A `.flo` or `.png` file as `(1, 2, H, W)`, with NaN where the flow is unknown.

    `png` is "kitti" or "dsec", the data set whose scale a PNG file has.
    """
    return to_tensor(read_field(path, png))[None]


def read_field(path: str | Path, png: str = "kitti") -> NDArray[np.float32]:
    """`read_flow` as a `(2, H, W)` array, without loading torch."""
    path, steps = existing_file(path), look_up("flow format", png, PNG_STEPS)
    field = _read_png(path, steps) if is_png(path) else _read_flo(path)
    return field.transpose(2, 0, 1).astype(np.float32, order="C")


def write_flow(path: str | Path, flow: ArrayOrTensor) -> None:
    """Save one field in the format that the suffix names. NaN is stored as unknown."""
    path = Path(path).expanduser()
    content = encode_flow(flow, kitti=is_png(path))
    with atomic(path) as draft:
        draft.write_bytes(content)


def encode_flow(flow: ArrayOrTensor, kitti: bool) -> bytes | bytearray:
    """The content of a file that holds one field."""
    if flow.shape[:-2] not in ((2,), (1, 2)):
        raise UserError(f"a flow file holds one (2, H, W) field, not {tuple(flow.shape)}")
    values = to_numpy(flow.float() if is_tensor(flow) else flow)
    field = values.reshape(flow.shape[-3:]).transpose(1, 2, 0)
    return _kitti_bytes(field) if kitti else _flo_bytes(field)


def resize_flow(flow: Tensor, size: tuple[int, int]) -> Tensor:
    """Resample to `(height, width)`: u scales with the width and v with the height."""
    ratios = flow.new_tensor([size[1] / flow.shape[-1], size[0] / flow.shape[-2]])
    return circuit.resize(flow, size) * ratios.view(2, 1, 1)


def is_png(path: Path) -> bool:
    """Which of the two formats a flow file's suffix names."""
    if path.suffix.lower() not in (".flo", ".png"):
        raise UserError(f"{path} is not a flow file; use .flo, or .png for KITTI's format")
    return path.suffix.lower() == ".png"


def _read_flo(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        tag, width, height = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        if tag != _TAG:
            raise UserError(f"{path} is not a .flo file: it does not begin with PIEH")
        if min(width, height) < 1 or path.stat().st_size != _HEADER.size + 8 * width * height:
            raise UserError(f"{path} is damaged: its length does not fit {width} x {height}")
        field = np.fromfile(file, "<f4").reshape(height, width, 2)
    known = abs(field) <= _UNKNOWN_ABOVE
    return field if known.all() else np.where(known.all(-1, keepdims=True), field, np.nan)


def _flo_bytes(field: np.ndarray) -> bytearray:
    known = np.isfinite(field)
    field = field if known.all() else np.where(known, field, 10 * _UNKNOWN_ABOVE)
    content = bytearray(_HEADER.size + 4 * field.size)
    _HEADER.pack_into(content, 0, _TAG, field.shape[1], field.shape[0])
    pairs = np.ndarray(field.shape, "<f4", content, _HEADER.size)
    pairs[..., 0], pairs[..., 1] = field[..., 0], field[..., 1]
    return content


def _read_png(path: Path, steps: int) -> np.ndarray:
    with reading(path), open_video(path, MOST_PIXELS) as (container, stream):
        frame = next(container.decode(stream), None)
        if frame is None or not frame.format.name.startswith("rgb48"):
            raise UserError("it is not KITTI or DSEC flow, which has three 16-bit channels")
        pixels = frame.to_ndarray().astype(np.float32)
    return np.where(pixels[..., 2:] > 0, (pixels[..., :2] - _PNG_ZERO) / steps, np.nan)


def _kitti_bytes(field: np.ndarray) -> bytes:
    import av

    known = np.isfinite(field).all(-1, keepdims=True)
    steps = np.where(known, np.round(field * PNG_STEPS["kitti"]) + _PNG_ZERO, 0)
    if steps.min() < 0 or steps.max() >= 2**16:
        raise UserError("KITTI's format cannot hold motion of 512 px or more; use .flo")
    pixels = np.concatenate([steps, known], -1).astype(np.uint16, order="C")
    encoder = av.CodecContext.create("png", "w")
    encoder.height, encoder.width, encoder.pix_fmt = *pixels.shape[:2], "rgb48be"
    packets = encoder.encode(av.VideoFrame.from_ndarray(pixels, format="rgb48be"))
    return b"".join(map(bytes, [*packets, *encoder.encode(None)]))
