"""What the fit of the form circuit asks for, given a batch of `form_material`."""

import math

import torch
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from bipole.circuit import convolve
from bipole.circuit.steerable import ORIENTATIONS, Mix, first_maps, halve
from bipole.models.ridges import crests

WEIGHTS = {
    # Photographs, fragments, cut-outs, flows, mosaics.
    "contours": (1.0, 1.0, 0.7, 0.6, 0.7),
    "V1": (0.04, 0.6, 0.0, 0.0, 0.0),
    "V2": (0.03, 0.3, 0.1, 0.0, 0.0),
    "V4": (0.03, 0.0, 0.0, 0.4, 0.15),
    "qualities": (0.0, 0.0, 0.0, 0.0, 0.25),
}
"""How much each kind of scene counts, for the contour read-out and for each area's first map."""


class Responses(torch.nn.Module):
    """All that the loss needs of a model: evidence, qualities, and each area's first map.

    The qualities are sums of V1's and V2's activity whose means should tell textures apart. They
    serve only the fit, and are not saved with the weights.
    """

    def __init__(self, model, maps):
        super().__init__()
        self.model = model
        self.to_qualities = torch.nn.ModuleList(Mix(count, 4) for count in maps[:2])

    def forward(self, images):
        state = self.model.settle(images)
        firsts = [first_maps(state[area]) for area in ("V1", "V2", "V4")]
        from_v1, from_v2 = self.to_qualities
        qualities = 4 * (from_v1(halve(state["V1"])) + from_v2(state["V2"]))
        return self.model.evidence(state), qualities, *firsts


class Loss(torch.nn.Module):
    """Named parts of the loss, which add up."""

    def __init__(self):
        super().__init__()
        weights = torch.tensor(list(WEIGHTS.values()))
        self.register_buffer("weights", weights[..., None, None, None])

    def forward(self, responses, kinds, scenes):
        evidence, qualities, *firsts = responses
        drawn, worth = (scenes[:, n : n + 1] / 255 for n in (3, 4))
        # A border is drawn on the pixel above or to the left of it.
        drawn = functional.avg_pool2d(functional.pad(drawn, (1, 0, 1, 0)), 2, 1)
        drawn, worth = (functional.avg_pool2d(x, 2) for x in (drawn, worth))
        target = (4 * convolve(drawn, 0.6)).clamp(max=1)
        odds, (weight, *by_area, by_quality) = (
            evidence.amax(1, keepdim=True),
            self.weights[:, kinds],
        )
        with torch.no_grad():
            height = odds.sigmoid()
            on_crest = crests(height, evidence.sigmoid()) & (height > 0.03)
        tuning = _orientations(drawn)
        parts = {
            "dense": cross_entropy(odds, target, weight * (1 + 1.5 * target)),
            "crests": 2.5 * cross_entropy(odds, worth, weight * on_crest),
            "orientation": -0.1 * (target * tuning * evidence.log_softmax(1)).sum(1).mean(),
        }
        for area, cells, weight in zip(("V1", "V2", "V4"), firsts, by_area, strict=True):
            step = target.shape[-1] // cells.shape[-1]
            wanted = functional.max_pool2d(target * tuning / tuning.amax(1, keepdim=True), step)
            # V1's cells are asked for half their range only, which keeps them from saturating.
            odds = 20 * cells - 7 if area == "V1" else 8 * cells - 4
            parts[area] = 4 * cross_entropy(odds, wanted, weight * (1 + 3 * wanted))
        parts["qualities"] = _confusion(qualities, scenes[:, 5:, 2::4, 2::4], by_quality)
        return parts


def _orientations(drawn):
    """The share of each channel in the orientation of the nearest drawn contour."""
    down, right = torch.gradient(convolve(drawn, 1.0), dim=(2, 3))
    doubled = convolve(torch.cat([down * down - right * right, 2 * right * down], 1), 1.5)
    angle = torch.atan2(doubled[:, 1:], doubled[:, :1])
    own = torch.arange(ORIENTATIONS, device=drawn.device) * (2 * math.pi / ORIENTATIONS)
    return (3 * (angle - own[:, None, None]).cos()).softmax(1)


def _confusion(qualities, labels, weight):
    """How poorly the qualities around a place match their own region's mean, and no other's."""
    members = (labels == torch.arange(6, device=labels.device)[:, None, None]).float()
    sizes = members.sum((2, 3))
    means = torch.einsum("bkyx,bcyx->bkc", members, qualities) / (sizes[..., None] + 1e-3)
    local = convolve(qualities, 2.0)
    inside = (members * convolve(members, 2.0) ** 4).sum(1, keepdim=True)
    apart = (local**2).sum(1, keepdim=True) + (means**2).sum(2)[..., None, None]
    apart = apart - 2 * torch.einsum("bkc,bcyx->bkyx", means, local)
    weight = weight * inside * (sizes > 20)[..., None, None] * (0.4 + 0.6 * members)
    return 6 * cross_entropy(4 - apart, members, weight)
