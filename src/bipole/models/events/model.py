"""Motion from events: V1 and MT in a loop (section 5.2 of the paper).

    ON and OFF events -> V1 <-> MT

V1's filters are slanted in space and time, one per direction and speed. A straight edge drives all
those whose velocity it could have, and MT finds the one that fits a whole neighbourhood. Work is
done only where and when there are events.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bipole.circuit import Column, circular_gaussian, resolve_lesions
from bipole.errors import UserError
from bipole.event_arrays import MOST_DISORDER, Events, Size, check_inside, check_size, pack
from bipole.models.events.kernels import (
    DIRECTIONS,
    MARGIN,
    NEVER,
    SPEEDS,
    Array,
    Constants,
    Memory,
    advance,
)


@dataclass(frozen=True)
class EventParameters:
    """All chosen by us, as the paper gives none. Times are in milliseconds."""

    v1: Column = Column(alpha=10, beta=10, feedback_gain=100, beta_q=80)  # noqa: RUF009 (immutable)
    mt: Column = Column(alpha=3, tau=900)  # noqa: RUF009
    pool_tuning: float = 1.2
    """SD of V1's pool over direction, in channels."""
    pool_spread: float = 0.5
    """Weight in that pool of the neighbourhood's recent events."""
    cell: int = 16
    """Spacing of MT's cells in pixels. Each sums the 3 by 3 cells around it."""
    tick: float = 10.0
    """Time between steps of MT."""
    pause: float = 60.0
    """A pixel's burst ends with the other polarity, or after this silence."""
    tolerance: float = 0.2
    """How unequal a filter's two intervals may be, as a share of their sum."""
    knee: float = 64.0
    """Above this speed in px/s filters weaken, so that a bare edge gets its normal velocity."""
    least: float = 0.002
    """MT activity below which an event's flow is unknown."""
    second: float = 0.3
    """Height of a second motion, relative to the first, from which it is read out."""


class EventModel:
    """Gives each event its flow as soon as it comes, from that event and earlier ones alone.

    ``size`` is the sensor's (width, height). The result does not depend on how the stream is cut
    into packets.
    """

    def __init__(
        self,
        size: Size,
        parameters: EventParameters | None = None,
        lesions: str | Iterable[str] = (),
    ) -> None:
        check_size(size)
        self.size = size
        p = parameters or EventParameters()
        p.v1.check("V1")
        p.mt.check("MT")
        if not (p.cell >= 1 and min(p.tick, p.pool_tuning, p.knee) > 0 and p.mt.delta == 0):
            raise UserError("cell, tick, pool_tuning and knee must be above 0, and MT's delta 0")
        cut = resolve_lesions(lesions, ["V1:pool"], feedback=["MT:V1"])
        v1 = p.v1._replace(
            feedback_gain=0 if "MT:V1" in cut else p.v1.feedback_gain,
            beta_q=0 if "V1:pool" in cut else p.v1.beta_q,
        )
        pool = DIRECTIONS * circular_gaussian(DIRECTIONS, p.pool_tuning).numpy()
        numbers = (
            1000 * p.tick,
            1000 * p.pause,
            p.tolerance,
            p.knee,
            p.least,
            p.second,
            p.pool_spread,
        )
        self._constants = Constants(v1.single(), p.mt.single(), pool, p.cell, *map(float, numbers))
        self.reset()

    def reset(self) -> None:
        """Forget all events, to begin another recording."""
        pixels = (2, self.size[1] + 2 * MARGIN, self.size[0] + 2 * MARGIN)
        cells = [math.ceil(side / self._constants.cell) for side in self.size[::-1]]
        self._memory = Memory(
            latest=np.full(pixels, NEVER),
            onsets=np.full(pixels, NEVER),
            seen=np.full(pixels[1:], -1, np.int8),
            votes=np.zeros((*cells, DIRECTIONS, SPEEDS), np.float32),
            touched=np.zeros(cells, bool),
            busy=np.zeros(cells, np.float32),
            mt=np.zeros((*cells, DIRECTIONS, SPEEDS), np.float32),
            updated=np.full(cells, NEVER),
            peaks=np.zeros((*cells, 2, 4), np.float32),
            next_tick=np.zeros(1),
        )
        self._origin: int | None = None
        self._now = 0

    @property
    def mt(self) -> Array:
        """MT's activity when each cell last had input, ``(rows, columns, directions, speeds)``."""
        return self._memory.mt.copy()

    def __call__(self, packet: Events) -> Array:
        """``(N, 2)`` flow in pixels per second, u right and v down; NaN where it is unknown.

        ``packet`` is a structured array with the fields t (integer microseconds), x, y and p.
        """
        return self._process(packet, 0)[0]

    def record(self, packet: Events) -> tuple[Array, Array]:
        """The packet's flow, and V1's response to each event in each direction, ``(N, 16)``."""
        return self._process(packet, len(packet))

    def _process(self, packet: Events, recorded: int) -> tuple[Array, Array]:
        flow = np.empty((len(packet), 2), np.float32)
        v1 = np.zeros((recorded, DIRECTIONS), np.float32)
        if len(packet) == 0:
            return flow, v1
        fields = np.asarray(packet).dtype.fields or ()
        if not set("txyp") <= set(fields) or packet["t"].dtype.kind not in "iu":
            raise UserError(
                "a packet needs the fields t (integer microseconds), x, y and p; "
                "bipole.io.events.as_events converts other tables"
            )
        events = pack(*(packet[name] for name in "txyp"))
        check_inside(events, self.size)
        order = np.argsort(events["t"], kind="stable") if (np.diff(events["t"]) < 0).any() else None
        if order is not None:
            events = events[order]
        origin = int(events["t"][0]) if self._origin is None else self._origin
        since = events["t"] - origin
        if since[0] < self._now - MOST_DISORDER:
            back = (self._now - since[0]) / 1e6
            raise UserError(f"time jumps back by {back:g} s; call reset() between recordings")
        events["t"] = np.maximum(since, self._now)
        self._origin, self._now = origin, int(events["t"][-1])
        advance(events, self._memory, self._constants, flow, v1)
        if order is not None:
            flow[order], v1[order[:recorded]] = flow.copy(), v1.copy()
        return flow, v1
