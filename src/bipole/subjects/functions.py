"""A user's function or module as a subject: its input made to suit it, and its output checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bipole.errors import UserError
from bipole.subjects.protocols import BindingSubject, ContourSubject, FlowSubject

EXPECTED = {
    "contours": "take images (B, 3, H, W) and return contour strength (B, 1, H, W)",
    "flow": "take two batches of frames (B, 3, H, W) and return flow (B, 2, H, W)",
    "film": "take films (B, T, 3, H, W) and return flow (B, T - 1, 2, H, W)",
    "binding": "take images (B, 3, H, W) and cues (B, 2), and return or yield maps (B, 1, H, W)",
}
MOST_PASSES = 5000  # A binding model that goes on longer is stopped.


@dataclass(frozen=True)
class _Checked:
    """Grey input goes in with `channels`, padded to a multiple of `grain` and `least` pixels."""

    function: Callable[..., Any]
    kind: str
    device: torch.device
    channels: int = 3
    grain: int = 1
    least: int = 1

    def __call__(self, *inputs: Tensor) -> Tensor:
        height, width = inputs[0].shape[-2:]
        shown = [self._suited(images) for images in inputs]
        leading = (len(shown[0]), *[shown[0].shape[1] - 1] * (self.kind == "film"))
        wanted = (*leading, 1 if self.kind == "contours" else 2, *shown[0].shape[-2:])
        try:
            with torch.no_grad():
                found = self.function(*shown)
        except Exception as error:  # A model may fail in any way that its author chose.
            raise self._error(f"raised {type(error).__name__}: {error}") from error
        if isinstance(found, list | tuple) and found:
            found = found[-1]  # Models that refine their answer return every stage of it.
        if not isinstance(found, Tensor | np.ndarray):
            raise self._error(f"returned a {type(found).__name__}")
        if self.kind == "contours" and found.ndim == 3:
            found = found[:, None]
        if tuple(found.shape) != wanted:
            raise self._error(f"returned {tuple(found.shape)} in place of {wanted}")
        found = found if isinstance(found, Tensor) else torch.from_numpy(found.astype(np.float32))
        return found[..., :height, :width].detach().to("cpu", torch.float32)

    def passes(self, images: Tensor, at: Tensor) -> Iterator[Tensor]:
        """A binding model's maps. One without time steps may return a single map."""
        try:
            with torch.no_grad():
                found = self.function(self._suited(images), at.to(self.device))
            single = isinstance(found, Tensor | np.ndarray) and found.ndim == 4
            for bound in islice([found] if single else found, MOST_PASSES):
                yield torch.as_tensor(bound).detach().cpu().float().view_as(images)
        except Exception as error:
            raise self._error(f"raised {type(error).__name__}: {error}") from error

    def _suited(self, images: Tensor) -> Tensor:
        extra = [max(-n % self.grain, self.least - n) for n in images.shape[-2:]]
        flat = functional.pad(images.flatten(0, -4), (0, extra[1], 0, extra[0]), "replicate")
        return flat.repeat(1, self.channels, 1, 1).unflatten(0, images.shape[:-3]).to(self.device)

    def _error(self, what: str) -> UserError:
        return UserError(f"a {self.kind} model must {EXPECTED[self.kind]}, but this one {what}")


def checked_subject(
    name: str, function: Callable[..., Any], kind: str, device: torch.device
) -> ContourSubject | FlowSubject | BindingSubject:
    """Find by trial the plainest input that `function` takes. Only modules leave the CPU."""
    if isinstance(function, nn.Module):
        function = function.to(device)
    plain = _Checked(
        function, kind, device if isinstance(function, nn.Module) else torch.device("cpu")
    )
    if kind == "binding":
        return BindingSubject(name, plain.passes)
    film = torch.rand(2, 3, 1, 40, 56, generator=torch.Generator().manual_seed(0))
    sample = {"contours": [film[:, 0]], "flow": [film[:, 0], film[:, 1]], "film": [film[:1]]}[kind]
    errors = []
    for grain, least in ((1, 1), (32, 1), (32, 128)):
        for channels in (3, 1):
            trial = replace(plain, channels=channels, grain=grain, least=least)
            try:
                trial(*sample)
            except UserError as error:
                errors.append(error)
            else:
                if kind == "contours":
                    return ContourSubject(name, trial)
                return FlowSubject(name, trial, memory=kind == "film")
    raise errors[0]


class FunctionModule(nn.Module):
    """A plain function as a network."""

    def __init__(self, function: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.function = lambda images: function(images)  # So that copies share the function.

    def forward(self, images: Tensor) -> Any:
        found = self.function(images)
        return torch.as_tensor(found) if isinstance(found, np.ndarray) else found
