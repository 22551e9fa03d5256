"""Other people's contour and flow models, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from bipole.errors import UnavailableError, require
from bipole.subjects.networks.weights import Weights, download_weights, load_weights


def _bytes(images: Tensor) -> np.ndarray:
    return (255 * images.mean(1)).round().clamp(0, 255).byte().numpy()


def canny() -> Callable[[Tensor], np.ndarray]:
    """Canny's detector at a blur of 2 px. Strength is the share of ten thresholds that mark it."""
    cv2 = require("cv2", "opencv")

    def edges(grey: np.ndarray) -> np.ndarray:
        smooth = cv2.GaussianBlur(grey, (0, 0), 2)
        dx, dy = (np.int16(4000 * cv2.Sobel(smooth, cv2.CV_32F, k, 1 - k)) for k in (1, 0))
        levels = np.geomspace(150, 3000, 10)
        return np.mean([cv2.Canny(dx, dy, 0.4 * t, t, L2gradient=True) > 0 for t in levels], 0)

    return lambda images: np.stack([edges(grey) for grey in images.mean(1).numpy()])


def opencv_flow(name: str) -> Callable[[Tensor, Tensor], np.ndarray]:
    """DIS at its medium preset, or DeepFlow or Farnebäck with OpenCV's usual settings."""
    cv2 = require("cv2", "opencv")
    if name == "deepflow" and not hasattr(cv2, "optflow"):
        raise UnavailableError("DeepFlow needs OpenCV's contrib build: install bipole[opencv]")
    makers: dict[str, Callable[[], Any]] = {
        "dis": partial(cv2.DISOpticalFlow_create, cv2.DISOPTICAL_FLOW_PRESET_MEDIUM),
        "deepflow": lambda: cv2.optflow.createOptFlow_DeepFlow(),
        "farneback": partial(cv2.FarnebackOpticalFlow_create, 3, 0.5, False, 15, 3, 5, 1.2),
    }

    def flow(first: Tensor, second: Tensor) -> np.ndarray:
        pairs = zip(_bytes(first), _bytes(second), strict=True)
        return np.stack([makers[name]().calc(*pair, None) for pair in pairs]).transpose(0, 3, 1, 2)

    return flow


class Raft(nn.Module):
    """torchvision's RAFT, which takes tones from -1 to 1."""

    def __init__(self, name: str, weights: Weights | None) -> None:
        from torchvision import models

        super().__init__()
        self.network = models.get_model(name).eval()
        if weights:
            load_weights(self.network, weights)
        else:
            download_weights(self.network, models.get_model_weights(name).DEFAULT.url)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return self.network(2 * first - 1, 2 * second - 1)[-1]
