"""The feedforward twin: the circuit's base grouping, read in one bottom-up pass.

It is the control for what the recurrent loop is worth. It has the same filters and links, and in
place of the loop three stages of fixed reach.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bipole.models.grouping.arrays import Floats, Links, Places, compiled
from bipole.models.grouping.model import Grouping
from bipole.models.grouping.parameters import GroupingParameters
from bipole.models.grouping.scene import Scene


@dataclass(frozen=True)
class TwinParameters:
    """They were fitted by `python -m benchmarks.grouping fit-twin`."""

    reach: int = 90
    """The first stage pools the seeds over this many links along contours and surfaces."""
    gain: float = 50.0
    """The second passes that over one repeat, whose strength saturates with this gain."""
    power: float = 2.0
    """The steepness of that saturation."""
    fill: int = 0
    """The third pools the result over this many links again."""


class FeedforwardTwin(Grouping):
    """It is called like `Grouping`, and has a single pass."""

    def __init__(
        self, stages: TwinParameters | None = None, parameters: GroupingParameters | None = None
    ) -> None:
        super().__init__(replace(parameters or GroupingParameters(), passes=1))
        self.stages = stages or TwinParameters()

    def extra_repr(self) -> str:
        return f"{self.stages}, {self.settings}"

    def _spread(self, scene: Scene, seeds: NDArray[np.int64]) -> "_Sweep":
        return _Sweep(scene, seeds, self.stages)


class _Sweep:
    """All three stages, done at once."""

    settled = True

    def __init__(self, scene: Scene, seeds: NDArray[np.int64], p: TwinParameters) -> None:
        def pooled(values: Floats, links: Links, depth: int) -> Floats:
            drive = (p.gain * links.strength) ** p.power
            return _pooled(values, links.source, links.target, drive / (1 + drive), depth)

        start = np.zeros(scene.owner.size, np.float32)
        start[seeds] = 1
        direct = pooled(start, scene.continuing, p.reach)
        self.selection = pooled(pooled(direct, scene.repeating, 1), scene.continuing, p.fill)
        self.by_repeat = self.selection > direct

    def step(self) -> None:
        """Nothing is left to do."""


@compiled
def _pooled(values: Floats, source: Places, target: Places, weight: Floats, depth: int) -> Floats:
    """The strongest value within `depth` links, each counted at its path's weakest link."""
    for _ in range(depth):
        above, changed = values.copy(), False
        for link in range(len(source)):
            passed = min(values[source[link]], weight[link])
            if passed > above[target[link]]:
                above[target[link]], changed = passed, True
        values = above
        if not changed:
            break
    return values
