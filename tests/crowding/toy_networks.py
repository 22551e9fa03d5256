"""Small networks whose behaviour on the bench is known by construction."""

import torch
from torch import nn
from torch.nn import functional


class Reader(nn.Module):
    """Template matching for left and right verniers, which flankers do not disturb."""

    def __init__(self):
        super().__init__()
        right = torch.zeros(3, 1, 9, 7)
        for template, offset in zip(right, (2, 3, 4), strict=True):
            template[0, :4, 1] = template[0, 5:, 1 + offset] = 1
        templates = torch.cat([right, right.flip(2)])
        self.register_buffer("templates", templates - templates.flip(2))

    def evidence(self, images):
        matches = functional.conv2d(images.mean(1, keepdim=True), self.templates)
        return (matches - 4.5).relu().amax((2, 3))

    def forward(self, images):
        return self.evidence(images)


class Swayed(Reader):
    """A reader whose answer depends on the ink near the vernier and in the whole image.

    `one` and `many` scale its evidence when the vernier lies within a little or a lot of ink:
    1 leaves it right, 0 blinds it, and -1 makes it wrong.
    """

    def __init__(self, one, many):
        super().__init__()
        self.one, self.many = one, many

    def forward(self, images):
        ink = (images.mean(1, keepdim=True) > 0.5).to(images.dtype)
        matches = functional.conv2d(images.mean(1, keepdim=True), self.templates, padding=(4, 3))
        place = matches.amax(1).flatten(1).argmax(1, keepdim=True)
        above, below = (
            sum(ink.roll(sign * step, 2) for step in (7, 8, 9)).flatten(1).gather(1, place) > 0
            for sign in (1, -1)
        )
        flanked = torch.where(ink.sum((1, 2, 3))[:, None] > 200, self.many, self.one)
        gain = torch.where(above & below, flanked, 1.0).to(images.dtype)
        evidence = self.evidence(images)
        guess = images[:, 0, 0, :6] * 0.1
        return evidence * gain.relu() + evidence.roll(3, 1) * (-gain).relu() + guess


def reader():
    return Reader()


def convnet():
    return nn.Sequential(
        nn.Conv2d(3, 8, 5, stride=2),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Conv2d(8, 8, 3, stride=2),
        nn.ReLU(inplace=True),
    )
