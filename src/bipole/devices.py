"""The choice of processor, and its memory."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bipole.errors import UserError
from bipole.forks import guard_forks

if TYPE_CHECKING:
    import torch

_LARGE_PAGE = 1 << 21

type DeviceLike = str | torch.device | None


def pick_device(device: DeviceLike = None) -> torch.device:
    """The named device, checked, or the best one present."""
    import torch

    guard_forks()
    if device is None or device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"device {str(device)!r} is not available here; try cpu") from error
    return chosen


def large_array(
    shape: tuple[int, ...], dtype: DTypeLike, fill: float | None = None
) -> NDArray[Any]:
    """An array in the system's large pages, if it is large. Small ones take long to fetch.

    NumPy asks for them from 4 MB on, and gets those that lie whole inside its memory.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 2 * _LARGE_PAGE * (size > _LARGE_PAGE // 2), np.uint8)
    start = -memory.ctypes.data % _LARGE_PAGE if len(memory) > size else 0
    array = memory[start : start + size].view(dtype).reshape(shape)
    if fill is not None:
        array.fill(fill)
    return array


def large_empty(*shape: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    """An unset CPU tensor, float32 by default. NumPy asks for large pages, which come quicker."""
    import torch

    dtype = dtype or torch.float32
    memory = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    return torch.from_numpy(memory).view(dtype).view(shape) if memory.size else torch.empty(shape)
