"""Reading regions out of a sheet of texture features, given only how many there are.

Many small clusters are merged until the wanted number is left. After each merge, the directions
in feature space that tell the present clusters apart are learned afresh, and every place is
reassigned with the support of its neighbours. Sizes are in cells of the sheet, and chosen by us.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from bipole.circuit import convolve, resize, shrink

MOST_REGIONS = 64
_MOST_CELLS = 256 * 256
_FINE, _SMOOTH, _SUPPORT, _INTERIOR = 0.7, 2.7, 2.0, 1.5
_DEGREES_OF_FREEDOM = 30


def segment(activity: Tensor, count: int, size: tuple[int, int], seed: int = 0) -> Tensor:
    """Labels ``(1, 1, *size)`` for ``(1, C, H, W)`` activity, 0 for the largest region."""
    activity = shrink(activity, max(1, math.sqrt(activity[0, 0].numel() / _MOST_CELLS)))
    logs = (convolve(activity, _FINE) + 0.1 * activity.mean() + 1e-6).log()
    logs = logs - logs.mean((2, 3), keepdim=True)
    fine = logs / (logs.std((2, 3), correction=0, keepdim=True) + 0.02)
    smooth = convolve(fine, _SMOOTH)

    members = _k_means(smooth, int(2.5 * count) + 2, seed)
    while members.shape[1] > count:
        members, centres = _reassign(fine, smooth, members, rounds=2)
        members = _merge_closest(members, centres)
    members, _ = _reassign(fine, smooth, members, rounds=4)
    for _ in range(2):
        members = _vote(_likelihood(fine, members), limit=16, support=24)

    labels = torch.zeros(1, 1, *size, dtype=torch.uint8, device=members.device)
    best = torch.zeros(1, 1, *size, device=members.device)
    for label, region in enumerate(members.sum((0, 2, 3)).argsort(descending=True, stable=True)):
        belief = resize(members[:, region, None], size)
        labels.masked_fill_(belief > best, label)
        best = best.maximum(belief)
    return labels


def outlines(labels: Tensor) -> Tensor:
    """1 at pixels whose right or lower neighbour has another label, and 0 elsewhere."""
    border = torch.zeros_like(labels, dtype=torch.bool)
    border[..., :-1, :] |= labels[..., :-1, :] != labels[..., 1:, :]
    border[..., :-1] |= labels[..., :-1] != labels[..., 1:]
    return border.float()


def _rows(sheet: Tensor) -> Tensor:
    """One row per place."""
    return sheet[0].flatten(1).T


def _sheet(rows: Tensor, like: Tensor) -> Tensor:
    return rows.T.reshape(1, -1, *like.shape[-2:])


def _k_means(features: Tensor, count: int, seed: int) -> Tensor:
    points = _rows(features)
    starts = torch.randint(len(points), (count,), generator=torch.Generator().manual_seed(seed))
    centres = points[starts]
    for _ in range(12):
        members = one_hot(torch.cdist(points, centres).argmin(1), count).to(points)
        centres = members.T @ points / members.sum(0).clamp(min=1)[:, None]
    return _sheet(members, features)


def _interior(members: Tensor) -> Tensor:
    """Membership away from borders, where receptive fields straddle two textures."""
    return _rows(members * convolve(members, _INTERIOR) ** 4) + 1e-6


def _reassign(fine: Tensor, smooth: Tensor, members: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
    """Linear discriminants. Returns new memberships, and the centres in whitened coordinates."""
    points = _rows(smooth)
    for _ in range(rounds):
        weights = _interior(members)
        sizes = weights.sum(0)[:, None]
        means = weights.T @ points / sizes
        scatter = (points * weights.sum(1, keepdim=True)).T @ points - (means * sizes).T @ means
        scatter = scatter / sizes.sum()
        whiten = _whitening(scatter, 0.01 * float(scatter.diagonal().mean()) + 1e-4)
        centres = means @ whiten
        evidence = _rows(fine) @ (whiten @ centres.T) - 0.5 * (centres**2).sum(1)
        members = _vote(_sheet(0.2 * evidence, fine), limit=5, support=7.5)
    return members, centres


def _likelihood(fine: Tensor, members: Tensor) -> Tensor:
    """Log density under each region's own Student distribution, which places borders finely."""
    points, weights = _rows(fine), _interior(members)
    weights = weights / weights.sum(0)
    means = weights.T @ points
    pairs = zip(means, weights.T, strict=True)
    scatters = torch.stack([((points - m) * w[:, None]).T @ (points - m) for m, w in pairs])
    densities = []
    for mean, scatter in zip(means, (scatters + scatters.mean(0)) / 2, strict=True):
        whiten = _whitening(scatter, 0.003)
        distance = (((points - mean) @ whiten) ** 2).sum(1) / _DEGREES_OF_FREEDOM
        spread = 0.5 * (_DEGREES_OF_FREEDOM + len(mean)) * distance.log1p()
        densities.append(whiten.diagonal().log().sum() - spread)
    return _sheet(torch.stack(densities, 1), fine)


def _whitening(scatter: Tensor, ridge: float) -> Tensor:
    identity = torch.eye(len(scatter), device=scatter.device)
    return torch.linalg.inv(torch.linalg.cholesky(scatter + ridge * identity)).T


def _vote(evidence: Tensor, limit: float, support: float) -> Tensor:
    """Memberships from each place's evidence, capped at ``limit``, and its neighbours' beliefs."""
    evidence = (evidence - evidence.amax(1, keepdim=True)).clamp(min=-limit)
    belief = convolve(evidence, _SUPPORT).softmax(1)
    for _ in range(5):
        belief = (evidence + support * convolve(belief, _SUPPORT)).softmax(1)
    return belief


def _merge_closest(members: Tensor, centres: Tensor) -> Tensor:
    """Join the pair of clusters that adds least to the scatter (Ward's rule)."""
    sizes = members.sum((0, 2, 3))
    joint = sizes[:, None] * sizes / (sizes[:, None] + sizes + 1e-6)
    cost = (joint * torch.cdist(centres, centres) ** 2).fill_diagonal_(math.inf)
    first, second = divmod(int(cost.argmin()), len(cost))
    members[:, first] += members[:, second]
    return torch.cat([members[:, :second], members[:, second + 1 :]], 1)
