"""Running a convolutional network on many small variations of one image.

A batch is held as the first image's activity and the places where the others differ from it. A
convolution is linear, so it adds the effect of those differences alone. That skips the places that
a change has not reached, and the channels that a ReLU silences throughout the batch. Any operation
without a rule here gets ordinary tensors, so the results are those of an ordinary pass.
"""

from functools import reduce
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

from bipole.devices import large_empty

aten = torch.ops.aten
_FILTERS = WeakIdKeyDictionary()
_CHANGES = WeakIdKeyDictionary()
"""By `part`, its changes. A block's output is read by its decoder and by the next block."""


class Variations(Tensor):
    """A `(B, C, H, W)` batch that equals `usual`, `(1, C, H, W)`, except at the flat `places`.

    `part` is the batch at those places, as `(places, C, B)`.
    """

    usual: Tensor
    places: Tensor
    part: Tensor
    whole: Tensor | None

    @staticmethod
    def __new__(cls, usual: Tensor, places: Tensor, part: Tensor, flat: bool = False) -> Any:
        _, channels, height, width = usual.shape
        shape = (height * width, channels) if flat else (channels, height, width)
        strides = (channels, 1) if flat else usual.stride()[1:]
        batch = Tensor._make_wrapper_subclass(
            cls, (part.shape[2], *shape), (usual.numel(), *strides), dtype=usual.dtype
        )
        batch.usual, batch.places, batch.part, batch.whole = usual, places, part, None
        return batch

    @classmethod
    def of(cls, images: Tensor) -> "Variations":
        """`images` on the CPU, as variations of the first."""
        places = (images != images[:1]).any(0).any(0).flatten().nonzero()[:, 0]
        part = images.flatten(2)[..., places].permute(2, 1, 0).contiguous()
        return cls(images[:1].clone(), places, part)

    def features(self) -> "Variations":
        """The same batch as `(B, positions, C)`, for reading only."""
        return Variations(self.usual, self.places, self.part, flat=True)

    def at(self, places: Tensor) -> Tensor:
        """The batch at sorted `places` that include its own."""
        if len(places) == len(self.places):
            return self.part
        found = large_empty(len(places), *self.part.shape[1:])
        found.copy_(_rows(self.usual)[places, :, None])
        return found.index_copy_(0, torch.searchsorted(places, self.places), self.part)

    def ordinary(self) -> Tensor:
        """The ordinary tensor. From now on it stands for this one, so views and writes work."""
        if self.whole is None:
            whole = _rows(self.usual).repeat(len(self), 1, 1)
            whole[:, self.places] = self.part.permute(2, 0, 1)
            if self.ndim == 4:
                whole = whole.mT.unflatten(2, self.shape[2:])
            self.whole = whole.new_empty_strided(self.shape, self.stride()).copy_(whole)
        return self.whole

    @classmethod
    def __torch_function__(cls, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            if func is functional.linear and len(args) == 3 and is_sparse(args[0], 3):
                return _convolve(args[0], args[1][..., None, None], args[2]).features()
            if func is Tensor.amax and args[1:] == (1,) and not kwargs and is_sparse(args[0], 3):
                return _peak(args[0])
            if func is functional.max_pool2d and is_sparse(args[0]):
                window = dict(kwargs)
                if not (window.pop("ceil_mode") or window.pop("return_indices")):
                    return _pool(*args, **window)
            return func(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        tensors: list[Any] = [arg for arg in args if isinstance(arg, Tensor)]
        if tensors and is_sparse(tensors[0]) and not kwargs:
            plain = func is aten.convolution.default and args[6::2] == (False, 1)
            if plain and not isinstance(args[1], Variations):
                return _convolve(*args[:6])
            alike = all(is_sparse(other) and other.shape == tensors[0].shape for other in tensors)
            if torch.Tag.pointwise in func.tags and len(func._schema.returns) == 1 and alike:
                return _pointwise(func, args, tensors)
        args, kwargs = tree_map_only(Variations, Variations.ordinary, (args, kwargs or {}))
        return func(*args, **kwargs)


def is_sparse(value: Any, axes: int = 4) -> TypeGuard[Variations]:
    """Whether `value` is still held as differences, and of a kind that the rules here take."""
    held = isinstance(value, Variations) and value.whole is None
    return held and value.ndim == axes and value.dtype == torch.float32


def _rows(usual: Tensor) -> Tensor:
    return usual[0].flatten(1).T


def _pointwise(func: Any, args: Any, batches: list[Variations]) -> Variations:
    places = torch.cat([batch.places for batch in batches]).unique()
    part = func(*tree_map_only(Variations, lambda batch: batch.at(places), args))
    usual = func(*tree_map_only(Variations, lambda batch: batch.usual, args))
    if not func._schema.is_mutable:
        return Variations(usual, places, part)
    _CHANGES.pop(part, None)
    batches[0].places, batches[0].part = places, part
    return batches[0]


def _windows(source: Variations, *window: Any) -> tuple[Tensor, Tensor]:
    """The output places that see one of the source's, and the input places of each; -1 is padding.

    `window` is the size, dilation, padding and stride.
    """
    size, window = source.usual.shape[2:], tuple(np.broadcast_to(n, 2).tolist() for n in window)
    numbers = torch.arange(1.0, size.numel() + 1, dtype=torch.float64).view(1, 1, *size)
    windows = functional.unfold(numbers, *window)[0].T.long() - 1
    reached = torch.isin(windows, source.places).any(1).nonzero()[:, 0]
    return reached, windows[reached]


def _pool(source: Variations, size: Any, stride: Any, padding: Any, dilation: Any) -> Variations:
    reached, windows = _windows(source, size, dilation, padding, stride or size)
    windows = windows.where(windows >= 0, windows.amax(1, keepdim=True))
    needed = torch.cat([windows.flatten(), source.places]).unique()
    values = source.at(needed)
    part = reduce(
        torch.maximum, (values[tap] for tap in torch.bucketize(windows.T.contiguous(), needed))
    )
    usual = functional.max_pool2d(source.usual, size, stride, padding, dilation)
    return Variations(usual, reached, part)


def _peak(source: Variations) -> Tensor:
    elsewhere = _rows(source.usual).index_fill(0, source.places, -torch.inf).amax(0)
    if not len(source.places):
        return elsewhere.repeat(len(source), 1)
    return source.part.amax(0).T.maximum(elsewhere)


def _changes(source: Variations) -> tuple[Tensor, Tensor]:
    """The inputs that differ anywhere in the batch, as `(inputs, B)` differences from the first.

    The second result has each `(place, channel)`'s row in those, or -1. Its extra last place stands
    for the padding.
    """
    part = source.part
    if part in _CHANGES:
        return _CHANGES[part]
    before = _rows(source.usual)[source.places]
    differs = (part.amax(2) != before) | (part.amin(2) != before)
    chosen = differs.flatten().nonzero()[:, 0]
    changes = large_empty(len(chosen), len(source))
    torch.index_select(part.flatten(0, 1), 0, chosen, out=changes)
    changes -= before[differs][:, None]
    row = torch.full((source.usual[0, 0].numel() + 1, differs.shape[1]), -1)
    row[source.places] = (differs.flatten().cumsum(0).view_as(differs) * differs) - 1
    _CHANGES[part] = changes, row
    return changes, row


def _convolve(
    source: Variations,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
) -> Variations:
    """One matrix product per output place, over the inputs that differ anywhere in the batch."""
    usual = functional.conv2d(source.usual, weight, bias, stride, padding, dilation)
    reached, windows = _windows(source, weight.shape[2:], dilation, padding, stride)
    if weight not in _FILTERS:
        _FILTERS[weight] = weight.permute(2, 3, 1, 0).flatten(0, 2).contiguous()
    filters, (changes, row) = _FILTERS[weight], _changes(source)
    seen = row[windows].flatten(1)
    place, taps = (seen >= 0).nonzero().T
    counts = place.bincount(minlength=len(reached)).tolist()

    part = large_empty(len(reached), len(weight), len(source))
    starts = _rows(usual)[reached, :, None]
    rows = seen[place, taps]
    # A 1 x 1 filter that skips no place meets the changes in their own order.
    in_order = torch.equal(rows, torch.arange(len(changes)))
    gathered = (changes.index_select(0, own) for own in rows.split(counts))
    inputs = changes.split(counts) if in_order else gathered
    for out, start, tap, values in zip(part, starts, taps.split(counts), inputs, strict=True):
        torch.addmm(start, filters.index_select(0, tap).T, values, out=out)
    return Variations(usual, reached, part)
