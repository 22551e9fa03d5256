"""The recurrent loop: a selection signal spreads over the links of a scene.

Each link has one column. Base grouping is its drive, and the selection at the place where it
starts is its modulatory feedback, which amplifies a link and can never make one. A place is
selected as strongly as its most active incoming link, and never more than that link's start.
"""

import numpy as np
from numpy.typing import NDArray

from bipole.circuit.column import Column, excite, respond
from bipole.models.grouping.arrays import Floats, Mask, Places, compiled, joined
from bipole.models.grouping.parameters import GroupingParameters
from bipole.models.grouping.scene import Scene

SETTLED = 0.005  # A link cell that is this close to its steady state is no longer updated.
LEAST_GAIN = 0.01  # A place passes on its selection again once that has risen by this much.


class Spread:
    """The state of the loop. It starts with the places in `seeds` selected."""

    def __init__(
        self, scene: Scene, seeds: NDArray[np.int64], p: GroupingParameters, feedback: bool = True
    ) -> None:
        links, size = joined(scene.continuing, scene.repeating), scene.owner.size
        self._starts, order = _by_source(links.source, size)
        self._target, self._drive = links.target[order], p.drive * links.strength[order]
        self._repeats = order >= len(scene.continuing.source)
        self._activity = np.zeros(len(order), np.float32)
        self._column = (p.column if feedback else p.column._replace(feedback_gain=0.0)).single()
        self._dt, self._front = p.dt, seeds.astype(np.int32)
        self._waiting, self._sent = np.zeros(size, np.bool_), np.zeros(size, np.float32)
        self.selection = np.zeros(size, np.float32)
        self.selection[seeds] = 1
        self.by_repeat = np.zeros(size, np.bool_)
        """Whether the selection of each place came over a link between repeats."""

    @property
    def settled(self) -> bool:
        """Whether more passes would change nothing."""
        return not len(self._front)

    def step(self) -> None:
        """One pass: every link cell sees the selection that the last pass left."""
        wiring = self._starts, self._target, self._drive, self._repeats
        state = self._activity, self.selection, self.by_repeat, self._sent, self._waiting
        self._front = _step(self._front, *wiring, *state, self._dt, self._column)


@compiled
def _by_source(source: Places, size: int) -> tuple[Places, Places]:
    """The order that sorts links by source, and where each place's links start in it."""
    starts, order = np.zeros(size + 2, np.int32), np.empty(len(source), np.int32)
    for place in source:
        starts[place + 2] += 1
    for place in range(size):
        starts[place + 2] += starts[place + 1]
    for link, place in enumerate(source):
        order[starts[place + 1]] = link
        starts[place + 1] += 1
    return starts, order


@compiled
def _step(
    front: Places,
    starts: Places,
    target: Places,
    drive: Floats,
    repeats: Mask,
    activity: Floats,
    selection: Floats,
    by_repeat: Mask,
    sent: Floats,
    waiting: Mask,
    dt: float,
    column: Column,
) -> Places:
    """Update the links that leave the places in `front`, and return the next front."""
    before, came = selection[front], by_repeat[front]
    following = [np.int32(0)][:0]
    sent[front] = before
    for n, place in enumerate(front):
        for link in range(starts[place], starts[place + 1]):
            end = target[link]
            if selection[end] >= before[n]:
                continue
            excitation = excite(drive[link], before[n], column)
            activity[link] = respond(activity[link], excitation, 0.0, 0.0, dt, column)
            steady = respond(activity[link], excitation, 0.0, 0.0, np.inf, column)
            if steady > activity[link] + SETTLED and not waiting[place]:
                waiting[place] = True
                following.append(place)
            passed = min(before[n], activity[link])
            if passed > selection[end]:
                selection[end], by_repeat[end] = passed, came[n] or repeats[link]
                if passed > sent[end] + LEAST_GAIN and not waiting[end]:
                    waiting[end] = True
                    following.append(end)
    found = np.array(following)
    waiting[found] = False
    return found
