"""NumPy arrays and tensors side by side. Only `to_tensor` loads torch, which takes seconds."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

type ArrayOrTensor = NDArray[Any] | Tensor
LUMA = (0.299, 0.587, 0.114)
"""The weights of red, green and blue in a grey image."""


def loaded_torch() -> ModuleType | None:
    """torch, if something has imported it. An import that another thread has begun is awaited."""
    if sys.modules.get("torch") is None:
        return None
    import torch

    return torch


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Whether this is a tensor. There is none until something has imported torch."""
    torch = loaded_torch()
    return torch is not None and isinstance(value, torch.Tensor)


def library(values: object) -> ModuleType:
    """torch for a tensor and NumPy for anything else, for the functions that both name alike."""
    return sys.modules["torch"] if is_tensor(values) else np


def to_numpy(values: ArrayOrTensor) -> NDArray[Any]:
    """The values without a gradient. They share their memory if that is the CPU's."""
    return values.numpy(force=True) if is_tensor(values) else np.asarray(values)


def to_tensor(values: ArrayOrTensor) -> Tensor:
    """A tensor as it is, or one that shares an array's memory."""
    import torch

    return values if isinstance(values, torch.Tensor) else torch.from_numpy(values)
