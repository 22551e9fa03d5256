"""Networks whose crowding is known by construction."""

import torch
from torch import nn
from torch.nn import functional

from bipole.stimuli.crowding.targets import Target


class Pooling(nn.Module):
    """Reads a T, unless other ink lies within `radius(eccentricity)` pixels of its centre."""

    def __init__(self, radius, tangential=1.0):
        super().__init__()
        self.radius, self.tangential = radius, tangential
        letters = torch.stack(
            [Target.named("t").planes(n, 1, 9, 1)[0, 3:-3, 3:-3] for n in range(4)]
        )
        self.register_buffer("templates", (2 * letters[:, None] - 0.7) / 17)

    def forward(self, images):
        grey = images.mean(1, keepdim=True)
        matches = functional.conv2d(grey, self.templates, padding=4)
        place = matches.amax(1).flatten(1).argmax(1)
        y, x = (v[:, None, None] for v in (place // grey.shape[3], place % grey.shape[3]))
        rows, columns = torch.arange(grey.shape[2])[:, None] - y, torch.arange(grey.shape[3]) - x
        radius = self.radius((x - grey.shape[3] / 2).abs())
        within = (columns.abs() <= radius) & (rows.abs() <= self.tangential * radius)
        ink = ((grey[:, 0] > 0.5) * within).sum((1, 2))
        # The answer is lost once the field holds half of both flankers, each of 25 pixels.
        return matches.flatten(2)[torch.arange(len(grey)), :, place] * (ink < 17 + 25)[:, None]


def vernier_evidence(images, bar=4, spoil=None):
    """Template matches for each side and either polarity, and the place of the best."""
    right = torch.zeros(2, 1, 2 * bar + 1, 7)
    for template, offset in zip(right, (2, 3), strict=True):
        template[0, :bar, 2] = template[0, bar + 1 :, 2 + offset] = 1
    both = torch.cat([right, right.flip(2)])
    contrast = images - (images.mean() > 0.25) * 0.5
    matches = functional.conv2d(
        contrast.norm(dim=1, keepdim=True), both - both.flip(2), padding=(bar, 3)
    )
    return contrast, matches, matches.amax(1).flatten(1).argmax(1)


def _at(maps, place):
    return maps.flatten(2)[torch.arange(len(maps)), :, place]


class Choosy(nn.Module):
    """Is blinded by upright lines of the vernier's own colour, on both of its sides."""

    def forward(self, images):
        contrast, matches, place = vernier_evidence(images)
        lines = functional.avg_pool2d(contrast, (7, 1), 1, (3, 0))
        own = _at(functional.avg_pool2d(contrast, (9, 5), 1, (4, 2)), place)
        own = functional.normalize(own)[..., None, None]
        like = (lines * own).sum(1, True)
        sides = [
            _at(functional.max_pool2d(like, (1, 3), 1, (0, 1)).roll(n, 3), place) for n in (-8, 8)
        ]
        strength = lines.norm(dim=1).amax((1, 2))[:, None]
        return _at(matches, place) * (torch.minimum(*sides) < 0.8 * strength)


class Settling(nn.Module):
    """Reads the tall vernier. Much ink on both sides blinds it until step `ready`."""

    def __init__(self, ready):
        super().__init__()
        self.ready = ready

    def forward(self, images, step):
        _, matches, place = vernier_evidence(images, 15)
        ink = images.mean(1, keepdim=True) > 0.5
        beside = [
            _at(ink.roll(n, 3) | ink.roll(n + 1, 3) | ink.roll(n + 2, 3), place) for n in (-7, 5)
        ]
        large = ink.sum((1, 2, 3))[:, None] > 400
        return _at(matches, place) * ~(beside[0] & beside[1] & ~(large & (step >= self.ready)))


class Recurrent(nn.Module):
    """Offers the steps of `Settling` by calling it again, on an axis, as a list or for a film."""

    def __init__(self, form, ready=2):
        super().__init__()
        self.form, self.cell = form, Settling(ready)

    def forward(self, images):
        if self.form == "film":
            assert images.ndim == 5
            return self.cell(images[:, -1], images.shape[1] - 1)
        if self.form == "calls":
            return [self.cell(images, step) for step in range(3)][-1].sum(1)
        steps = [self.cell.forward(images, step) for step in range(3)]
        return steps if self.form == "list" else torch.stack(steps, 1)
