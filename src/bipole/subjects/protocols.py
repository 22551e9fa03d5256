"""The four kinds of subject. A paradigm knows these, and no model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from bipole.subjects.networks.inputs import Size
from bipole.subjects.networks.network import Network
from bipole.subjects.networks.steps import takes_stills

BATCH_PIXELS = 2**18


@dataclass(frozen=True)
class FeatureSubject:
    """A frozen module, whose layers a decoder reads, and the circuit in front of it if any."""

    kind: ClassVar[str] = "features"
    name: str
    module: nn.Module
    front: nn.Module | None = None

    def network(self, canvas: Size, layers: Sequence[str] = (), **options: Any) -> Network:
        """The module, probed on a canvas of about this size."""
        return Network(takes_stills(self.module), canvas, layers, **options)


@dataclass(frozen=True)
class ContourSubject:
    """`function` takes grey images `(B, 1, H, W)` to contour strength of the same shape."""

    kind: ClassVar[str] = "contours"
    name: str
    function: Callable[[Tensor], Tensor]

    def strength(self, images: Tensor) -> Tensor:
        """The contours' strength in each of any number of images."""
        return torch.cat([self.function(batch) for batch in images.split(_batch(images))])


@dataclass(frozen=True)
class FlowSubject:
    """`function` takes two batches of grey frames to flow `(B, 2, H, W)`.

    With a `memory` it takes films `(B, T, 1, H, W)` to flow `(B, T - 1, 2, H, W)` instead.
    """

    kind: ClassVar[str] = "flow"
    name: str
    function: Callable[..., Tensor]
    memory: bool = False

    def watch(self, film: Tensor, pairs: int | Sequence[int] | None = None) -> Tensor:
        """The flow `(N, 2, H, W)` in some pairs of a `(T, 1, H, W)` film: all, or the last few.

        A model without a memory is shown only those pairs.
        """
        every = torch.arange(len(film) - 1)
        chosen = every[-pairs:] if isinstance(pairs, int) else every[pairs or slice(None)]
        if self.memory:
            return self.function(film[None])[0, chosen]
        return torch.cat([self.function(film[n], film[n + 1]) for n in chosen.split(_batch(film))])


@dataclass(frozen=True)
class BindingSubject:
    """`function` takes grey images and cues `(B, 2)` to a map `(B, 1, H, W)` after each pass.

    A map says from 0 to 1 how strongly each pixel is bound to what lies at the cue.
    """

    kind: ClassVar[str] = "binding"
    name: str
    function: Callable[[Tensor, Tensor], Iterable[Tensor]]

    def bind(self, image: Tensor, x: float, y: float) -> Iterator[Tensor]:
        """The maps `(H, W)` for one image `(1, H, W)`."""
        return (bound[0, 0] for bound in self.function(image[None], torch.tensor([[x, y]]).float()))


Subject = FeatureSubject | ContourSubject | FlowSubject | BindingSubject


def _batch(images: Tensor) -> int:
    return max(1, BATCH_PIXELS // images.shape[-2:].numel())
