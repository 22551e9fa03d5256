"""Read-outs of a population beyond one velocity per place."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, max_pool2d, pad

from bipole.errors import UserError
from bipole.models.motion.model import MotionState, Population
from bipole.models.motion.tuning import CENTRES, PATTERNS


def two_velocities(population: Population, share: float = 0.15, dip: float = 0.6) -> Tensor:
    """The two strongest velocities at each place, `(B, 2, 2, h, w)`; NaN where there is none.

    A second peak counts if it has `share` of the first one's height, and if the activity between
    them falls to `dip` times its own. An edge's ridge of possible velocities has no such fall.
    """
    if population.velocities.shape[-2:] != (1, 1):
        raise UserError("reading two velocities needs a grid of them; use the preset 'layers'")
    batch, _, height, width = population.activity.shape
    channels = population.velocities[0, :, :, 0, 0].long()
    reach = int(channels.max())
    side = 2 * reach + 1
    activity = population.activity.permute(0, 2, 3, 1).flatten(0, 2)
    plane = activity.new_zeros(len(activity), 1, side, side)
    above = (activity - activity.median(1, keepdim=True).values).relu()
    plane[:, 0, channels[:, 1] + reach, channels[:, 0] + reach] = above
    heights, where = (plane * (plane == max_pool2d(plane, 3, 1, 1))).flatten(1).topk(2)
    peaks = _between_channels(plane, where) - reach
    along = torch.linspace(0.2, 0.8, 7, device=plane.device).view(1, 1, -1, 1)
    path = peaks[:, None, :1].lerp(peaks[:, None, 1:], along) / reach
    valley = grid_sample(plane, path, "bicubic", align_corners=True).amin((1, 2, 3))
    first = heights[:, 0] > 0
    second = first & (heights[:, 1] > share * heights[:, 0]) & (valley < dip * heights[:, 1])
    peaks = peaks.where(torch.stack([first, second], 1)[..., None], torch.nan)
    return peaks.view(batch, height, width, 2, 2).permute(0, 3, 4, 1, 2)


def _between_channels(plane: Tensor, where: Tensor) -> Tensor:
    """The centre of mass (x, y) of the 3 x 3 channels around each flat index."""
    side = plane.shape[-1]
    rows, columns = where // side, where % side
    windows = pad(plane[:, 0], (1, 1, 1, 1)).unfold(1, 3, 1).unfold(2, 3, 1)
    near = windows[torch.arange(len(plane), device=plane.device)[:, None], rows, columns]
    near = (near - 0.2 * near[..., 1:2, 1:2]).relu()
    steps = plane.new_tensor([-1.0, 0.0, 1.0])
    offsets = torch.stack([near.sum(-2) @ steps, near.sum(-1) @ steps], -1)
    return torch.stack([columns, rows], -1) + offsets / (near.sum((-2, -1))[..., None] + 1e-20)


def flow_patterns(state: MotionState) -> Tensor:
    """MSTd's activity `(B, 8)` for each of `PATTERNS`, summed over the patterns' centres."""
    if state.circuit is None or "MSTd" not in state.circuit.sheets:
        raise UserError("MSTd responds from the second frame on, with the preset 'layers'")
    cells = state.circuit["MSTd"].flatten(1)[:, : len(PATTERNS) * len(CENTRES)]
    return cells.unflatten(1, (len(PATTERNS), -1)).sum(-1)


def prefers(population: Population, axis: Tensor, sharpness: float = 1.0) -> Tensor:
    """The softmax decision `(B,)`: the probability of motion along `axis`, and not against it.

    The evidence is the logarithm of each side's summed activity. With a `sharpness` of 1 the
    result is therefore that side's share.
    """
    along = torch.einsum("bkchw,c->bkhw", population.velocities, axis.to(population.activity))
    sides = [(population.activity * (sign * along).clamp(0, 1)).sum((1, 2, 3)) for sign in (1, -1)]
    return (sharpness * (torch.stack(sides) + 1e-20).log()).softmax(0)[0]
