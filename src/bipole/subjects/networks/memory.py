"""Whether a network's answer depends on more than its image: on chance, or on earlier calls."""

import math
from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from bipole.errors import UserError
from bipole.subjects.networks.inputs import checksum, scratch
from bipole.subjects.networks.taps import tap


def _differing(found: Mapping[str, float], expected: Mapping[str, float]) -> str | None:
    return next(
        (n for n in found if not math.isclose(found[n], expected.get(n, math.nan), rel_tol=1e-6)),
        None,
    )


def draws_at_random(network: nn.Module, images: Tensor) -> bool:
    """Whether the network is noisy in evaluation mode. One that carries state is refused."""
    trial = scratch(network)
    tap(trial, 1 - images, checksum, (), whole=True)
    first, second = (tap(trial, images.clone(), checksum) for _ in range(2))
    if layer := _differing(second, first):
        raise UserError(
            f"the model keeps state from one call to the next (first seen at layer {layer}), so "
            "each trial would depend on the last; make forward reset that state, and any random "
            "generator of its own, before it starts"
        )
    return _differing(tap(trial, images.clone(), checksum, seed=1), first) is not None


def needs_whole_passes(network: nn.Module, images: Tensor, layers: Sequence[str]) -> bool:
    """Whether stopping at one of `layers` alters the next pass, by skipping a reset of state."""
    trial = scratch(network)
    expected = tap(trial, images.clone(), checksum, layers, whole=True)
    try:
        return any(
            _differing(tap(trial, images.clone(), checksum, layers[:count]), expected)
            for count in (*range(1, len(layers) + 1), len(layers))
        )
    except Exception:  # The state that was left does not fit.
        return True
