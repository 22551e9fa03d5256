"""Texture borders: the form circuit, read out in V4 (section 4.2.2 of the paper).

V4 responds where the pattern of V2's activity differs from one side of a cell to the other.
"""

from collections.abc import Iterable

from torch import Tensor

from bipole.circuit.steerable import first_maps
from bipole.errors import look_up
from bipole.models.form import PRESETS, FormCircuit, FormParameters


class TextureModel(FormCircuit):
    """Images ``(B, C, H, W)`` in, the activity of V4's border cells out, on V4's grid of 8 pixels.

    The four channels are for borders at 0°, 45°, 90° and 135°. Cells in between count for both.
    """

    def __init__(
        self, preset: str | FormParameters = "natural", lesions: str | Iterable[str] = ()
    ) -> None:
        super().__init__(look_up("preset", preset, PRESETS), lesions)

    def forward(self, image: Tensor) -> Tensor:
        cells = first_maps(self.settle(image)["V4"])
        between = cells[:, 1::2]
        return (2 * cells[:, ::2] + between + between.roll(1, 1)) / 4
