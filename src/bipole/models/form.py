"""The form circuit: V1, V2 and V4, each modulating the one below (section 4.2 of the paper).

    image -> V1 <-> V2 <-> V4

Each area is a sheet of columns with several maps of 8 orientations, on a grid of 2, 4 and 8 pixels.
The filters in front of the areas are fixed, and the read-out behind them is a weighted sum.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from importlib.resources import files

import torch
from safetensors.torch import load
from torch import Tensor, nn

from bipole.circuit import Area, Circuit, Column, Pool, Projection, State, resize
from bipole.circuit.steerable import Mix
from bipole.models.form_cells import (
    Bipoles,
    Compress,
    Contrasts,
    Feedback,
    Filters,
    Lateral,
    Threshold,
    ToV1,
    reaching_from,
)


@dataclass(frozen=True)
class FormParameters:
    """All chosen by us, as the paper gives none. Triples are for V1, V2 and V4."""

    maps: tuple[int, int, int] = (5, 14, 28)
    pools: tuple[float, float, float] = (4.9, 4.0, 4.0)
    """The SD of each pool, in cells of its area."""
    passes: int = 3
    recurrent: bool = True
    """If not, there is no feedback, and the lateral kernels are a second stage of each filter."""
    weights: str | None = "form.safetensors"
    """The package's file of fitted values."""


CIRCUIT = FormParameters()
TWIN = FormParameters((5, 16, 30), passes=1, recurrent=False, weights="form_twin.safetensors")
"""The control: the same filters, more parameters, and one bottom-up pass."""
PRESETS = {"natural": CIRCUIT, "feedforward": TWIN}


def wiring(p: FormParameters) -> tuple[dict[str, Area], list[Projection]]:
    """The areas and their connections.

    Each area's first map is the paper's: complex cells, bipole cells and cells for borders between
    textures. V1's second map holds end-stopped cells. The fit decides what the others do.
    """
    v1, v2, v4 = p.maps
    learn = ("beta_q", "feedback_gain")[: 1 + p.recurrent]

    def area(count: int, lateral: Lateral, pool: float, learn: tuple[str, ...]) -> Area:
        filter: nn.Module = Threshold(count)
        if not p.recurrent:
            filter = nn.Sequential(filter, _SecondStage(lateral))
        return Area(
            Column(beta_q=6.0, feedback_gain=4.0),
            filter=filter,
            lateral=lateral if p.recurrent else None,
            pool=Pool(pool),
            learn=learn,
            sustained=True,
        )

    areas = {
        "V1": Area(
            Column(alpha=0.2, beta_q=20.0, feedback_gain=8.0), pool=Pool(p.pools[0]), learn=learn
        ),
        "V2": area(v2, Lateral(v2, 10, 3, start=1), p.pools[1], learn),
        "V4": area(v4, Lateral(v4, 16, 3, far=12), p.pools[2], learn[:1]),
    }
    upward = [
        Projection("input", "V1", ToV1(v1)),
        Projection("edges", "V2", nn.Sequential(Compress(5), Mix(5, v2, reaching_from(1, v2, 5)))),
        Projection("surfaces", "V4", nn.Sequential(Compress(15), Mix(15, v4))),
        Projection("V1", "V2", Bipoles(v1, v2)),
        Projection("V2", "V4", Contrasts(v2, v4)),
    ]
    downward = [
        Projection("V4", "V2", Feedback(v4, v2), modulates=True),
        Projection("V2", "V1", Feedback(v2, v1), modulates=True),
    ]
    return areas, upward + downward * p.recurrent


class _SecondStage(nn.Module):
    """A lateral kernel that reads a first response to the drive, and so closes no loop."""

    def __init__(self, lateral: Lateral) -> None:
        super().__init__()
        self.lateral = lateral

    def forward(self, drive: Tensor) -> Tensor:
        excitation = drive.relu()
        return drive + self.lateral(excitation / (1 + excitation))


class FormCircuit(nn.Module):
    """The circuit, and the read-out of contours that was fitted with it.

    The read-out sums V1 and V2, which V4 reaches by feedback. The twin's read-out sums V4 as well.
    """

    def __init__(self, p: FormParameters = CIRCUIT, lesions: str | Iterable[str] = ()) -> None:
        super().__init__()
        self.cells = Filters()
        self.circuit = Circuit(*wiring(p), passes=p.passes, output="V1", lesions=lesions)
        self.to_contours = nn.ModuleList(
            Mix(count, 1) for count in p.maps[: 2 if p.recurrent else 3]
        )
        self.rest = nn.Parameter(torch.tensor(-4.0))
        if p.weights:
            self.load_state_dict(load((files(__package__) / p.weights).read_bytes()))

    def settle(self, image: Tensor) -> State:
        """The activity of every area after the last pass, for images ``(B, C, H, W)``."""
        return self.circuit.settle(self.cells(image), passes=self.circuit.passes)

    def evidence(self, state: State) -> Tensor:
        """The log odds of a contour at each orientation, on V1's grid."""
        read = zip(self.circuit.order, self.to_contours, strict=False)
        sums = [mix(state[area]) for area, mix in read]
        total = reduce(lambda coarse, fine: fine + resize(coarse, fine.shape[-2:]), sums[::-1])
        return 4 * total + self.rest

    def contours(self, state: State) -> Tensor:
        """The chance of a contour at each orientation, above that at rest, on V1's grid."""
        return (self.evidence(state).sigmoid() - self.rest.sigmoid()).relu()
