"""Products in 8-bit integers, which x86 processors compute twice as fast as those in floats.

Inputs are scaled by their batch's own range, so that no display can be clipped.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bipole.compiling import cached_jit
from bipole.errors import UserError

_LEAST_INPUTS, _LEAST_OUTPUTS = 64, 32
_LARGEST_WEIGHT = 63
"""Without VNNI, sums of two products must fit in 16 bits, so the weights give up one bit."""
_FLOAT_OUTPUT: tuple[Any, ...] = (1.0, 0, torch.float32, "none", [], "")
"""oneDNN's arguments for an output that is neither rounded nor passed through a function."""


def rounding_pays(weight: Tensor) -> bool:
    """With few inputs or outputs, rounding the input costs more time than the integers save."""
    return weight.shape[1] >= _LEAST_INPUTS and len(weight) >= _LEAST_OUTPUTS


class IntegerFilters:
    """Weights as integers with a scale for each output, packed for oneDNN. Floats go in and out.

    With a `window`, which is the stride, padding and dilation, they convolve `(B, C, H, W)` maps.
    Without one they multiply `(..., C)` rows.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None = None, window: tuple[Any, ...] = ()
    ) -> None:
        weight = weight.detach().contiguous()
        scales = weight.flatten(1).abs().amax(1).clamp(min=1e-30) / _LARGEST_WEIGHT
        integers = (weight / scales.view(-1, *[1] * (weight.ndim - 1))).round_().to(torch.int8)
        self.window = window and (*window, 1)
        if window:
            packed = torch.ops.onednn.qconv_prepack(integers, scales, 1.0, 0, *self.window, None)
        else:
            packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self.filters = (packed, scales, torch.zeros(len(weight), dtype=torch.long), bias)

    def __call__(self, x: Tensor) -> Tensor:
        values = (x.movedim(1, 3) if self.window else x).contiguous()
        low, high = (float(end) for end in values.aminmax())
        if not math.isfinite(high - low):
            raise UserError("the network gives NaN or infinity on some of the stimuli")
        step = max(max(high, 0) - min(low, 0), 1e-30) / 255
        zero, rounded = round(-min(low, 0) / step), torch.empty(values.shape, dtype=torch.uint8)
        gain, offset = np.float32(1 / step), np.float32(zero + 0.5)
        _round(values.numpy().ravel(), rounded.numpy().ravel(), gain, offset)
        rest = (step, zero, *self.filters, *self.window, *_FLOAT_OUTPUT)
        if self.window:
            return torch.ops.onednn.qconv_pointwise(rounded.movedim(3, 1), *rest)
        return torch.ops.onednn.qlinear_pointwise(rounded, *rest)


@cached_jit(nogil=True)
def _round(values: NDArray[Any], out: NDArray[Any], gain: np.float32, offset: np.float32) -> None:
    for index in range(len(values)):
        out[index] = min(np.int32(values[index] * gain + offset), np.int32(255))
