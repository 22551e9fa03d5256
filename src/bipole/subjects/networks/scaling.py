"""The one rule for the scale of a network's input."""

from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from bipole.subjects.networks.taps import seeded

IMAGENET_SD = (0.229, 0.224, 0.225)
INCEPTION_SD = (0.5, 0.5, 0.5)
UNSCALED = (1.0, 1.0, 1.0)


def _is_torchvisions(part: nn.Module) -> bool:
    return any(kind.__module__.startswith("torchvision.models.") for kind in type(part).__mro__)


def _torchvision_sd(part: nn.Module) -> tuple[float, ...]:
    """A torchvision module does not record its weights, but their number tells its recipe."""
    from torchvision import models

    if hasattr(part, "transform_input"):
        # That option of GoogLeNet and Inception turns ImageNet's scaling into the one that they
        # were trained with. Giving them the latter directly is what timm does.
        setattr(part, "transform_input", False)  # noqa: B010
        return INCEPTION_SD
    count = sum(weight.numel() for weight in part.parameters())
    recipes = (models.get_model_weights(name).DEFAULT for name in models.list_models(models))
    same = (recipe.transforms().std for recipe in recipes if recipe.meta["num_params"] == count)
    return tuple(next(same, IMAGENET_SD))


def _arrives_unscaled(network: nn.Module, part: nn.Module, images: Tensor) -> bool:
    """Whether `part`, or a layer with weights that runs before it, gets tones from 0 to 1."""
    first: list[Any] = []
    weighted = (m for m in network.modules() if next(m.parameters(recurse=False), None) is not None)
    leaves = (m for m in weighted if next(m.children(), None) is None)

    def note(_: nn.Module, inputs: tuple[Any, ...]) -> None:
        if not first and inputs and isinstance(inputs[0], Tensor):
            first.append(inputs[0].aminmax())

    hooks = [module.register_forward_pre_hook(note) for module in chain([part], leaves)]
    with torch.no_grad(), seeded(0):
        network(images.clone())
    for hook in hooks:
        hook.remove()
    return bool(first) and first[0].min > -0.2 and 0.5 < first[0].max < 1.2


def input_sd(network: nn.Module, images: Tensor) -> tuple[float, ...]:
    """What each colour channel is divided by, found with sample `images` from 0 to 1.

    A network of timm or torchvision gets its training set's SD, however it was named or built,
    also inside a module of the user's, unless that module scales the images itself. Any other
    network gets the images as they are.
    """
    for part in network.modules():
        declared = getattr(part, "pretrained_cfg", None)
        deviation = declared.get("std") if isinstance(declared, dict) else None
        if deviation or _is_torchvisions(part):
            if part is not network and not _arrives_unscaled(network, part, images):
                return UNSCALED
            return tuple(deviation or _torchvision_sd(part))
    return UNSCALED
