"""The choice of processor, and its memory."""

import math

import numpy as np
import torch

from bipole.errors import UserError
from bipole.forks import guard_forks

DeviceLike = str | torch.device | None


def pick_device(device: DeviceLike = None) -> torch.device:
    """The named device, checked, or the best one present."""
    guard_forks()
    if device is None or device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"device {str(device)!r} is not available here; try cpu") from error
    return chosen


def large_empty(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """An unset CPU tensor. NumPy asks the system for large pages, which are quicker to fetch."""
    memory = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    return torch.from_numpy(memory).view(dtype).view(shape) if memory.size else torch.empty(shape)
