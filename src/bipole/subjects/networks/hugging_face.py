"""Vision models from Hugging Face, through transformers. No code from the hub is run."""

from typing import Any

from torch import Tensor, nn

from bipole.errors import UserError, require
from bipole.subjects.networks.weights import fetch


class HuggingFace(nn.Module):
    """A model's image encoder, with the SD that its own image processor divides by."""

    def __init__(self, module: Any, processor: Any) -> None:
        super().__init__()
        self.module = module
        normalises = getattr(processor, "do_normalize", False)
        deviation = processor.image_std if normalises else 1.0
        self.pretrained_cfg = {
            "std": [deviation] * 3 if isinstance(deviation, float) else deviation
        }
        self.image_size = getattr(module.config, "image_size", None)

    def forward(self, images: Tensor) -> Tensor:
        return self.module(pixel_values=images)[0]


def from_hugging_face(name: str, pretrained: bool) -> nn.Module:
    """The model `ORG/NAME`, or the one in a local folder."""
    transformers = require("transformers", "hf")

    def load(cache: str | None) -> nn.Module:
        options = {"cache_dir": cache, "trust_remote_code": False}
        try:
            config = transformers.AutoConfig.from_pretrained(name, **options)
            if pretrained:
                model = transformers.AutoModel.from_pretrained(name, config=config, **options)
            else:
                model = transformers.AutoModel.from_config(config, trust_remote_code=False)
        except ValueError as error:
            raise UserError(
                f"transformers cannot build {name} from its own code, and bipole runs no code from "
                "the hub; build the model yourself and name it as file.py:function"
            ) from error
        encoder = getattr(model, "vision_model", model)
        if encoder.main_input_name != "pixel_values":
            raise UserError(f"{name} is no vision model: it takes {encoder.main_input_name}")
        return HuggingFace(
            encoder, transformers.AutoImageProcessor.from_pretrained(name, **options)
        )

    return fetch(name, load)
