"""Motion from events: V1 and MT in a loop (section 5.2 of the paper), under a wide field, MST.

    ON and OFF events -> V1 <-> MT <- MST
                      -> coarse V1 ----^

V1's filters are slanted in space and time, one per direction and speed: short ones that answer
early, and long ones that are exact. A straight edge drives all those whose velocity it could have,
and MT finds the one that fits a whole neighbourhood. Along a longer edge, MST's modulation picks
the one that fits its ends. V1 and MT are columns; the filters and MST are ordinary algorithms.
"""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numba
import numpy as np

from bipole.circuit import Column, resolve_lesions
from bipole.circuit.population import circular_blur
from bipole.errors import UserError
from bipole.event_arrays import EVENT, MOST_DISORDER, Events, Size, check_inside, check_sensor, pack
from bipole.models.events.coarse import Coarse
from bipole.models.events.compiled import Array, compiled
from bipole.models.events.filters import EPOCH, Pixels, sense
from bipole.models.events.loop import advance
from bipole.models.events.mst import Patterns, WideField
from bipole.models.events.state import BLOCK, DIRECTIONS, SCALES, Constants, Memory, Signals
from bipole.threads import ahead

_LEAD = 3
"""How many blocks the first stage may be ahead of the second."""


@dataclass(frozen=True)
class EventParameters:
    """All chosen by us, as the paper gives none. Times are in milliseconds."""

    v1: Column = Column(alpha=10, beta=10, feedback_gain=350, beta_q=65)  # noqa: RUF009 (immutable)
    mt: Column = Column(alpha=0.28, tau=56, feedback_gain=14)  # noqa: RUF009
    wide: WideField = WideField()  # noqa: RUF009
    expectation: tuple[float, float] = (0.48, 2.0)
    """The widths of MST's feedback: over direction in radians, and over speed in channels."""
    pause: float = 50.0
    """A pixel's burst ends with the other polarity, or after this silence."""
    gains: tuple[float, float, float] = (2.8, 1.8, 1.0)
    """The drive of the filters whose subfields are about 1, 2 and 3 pixels apart."""
    tolerances: tuple[float, float, float] = (1.0, 0.14, 0.1)
    """How unequal their two intervals may be, as a share of their sum."""
    pairs: tuple[float, float, float] = (0.5, 0.0, 0.0)
    """The share of their drive that two subfields give without the third."""
    pool_tuning: float = 2.1
    """SD of V1's pool over direction, in channels."""
    pool_spread: float = 0.3
    """Weight in that pool of the neighbourhood's recent events."""
    cell: int = 16
    """Spacing of MT's cells in pixels. Each sums the 3 by 3 cells around it."""
    batch: int = 12
    """How many bursts in a cell make MT step."""
    tick: float = 10.0
    """How long they may wait for that number."""
    crowded: float = 0.2
    """A batch that comes within this time drives its own MT cell alone."""
    chance: float = 1.34
    """The multiple of the mean over directions that the read-out subtracts."""
    opponency: float = 0.6
    """The share of the opposite velocity's activity that it subtracts."""
    least: float = 0.0045
    """What must be left for an event's flow to be known."""
    second: float = 0.47
    """Height of a second motion, relative to the first, from which it is read out."""


@compiled
def _is_tidy(events: Array, width: int, height: int) -> bool:
    """Whether events are in order of time, on the sensor, and have a polarity of 1, 0 or -1."""
    tidy, last = True, events[0].t
    for event in events:
        inside = (np.uint16(event.x) < width) & (np.uint16(event.y) < height)
        tidy, last = tidy & inside & (np.uint8(event.p + 1) <= 2) & (event.t >= last), event.t
    return tidy


class EventModel:
    """Gives each event its flow as soon as it comes, from that event and earlier ones alone.

    ``size`` is the sensor's (width, height). The result does not depend on how the stream is cut
    into packets, or on the number of threads. Large packets use two, if Numba may.
    """

    def __init__(
        self,
        size: Size,
        parameters: EventParameters | None = None,
        lesions: str | Iterable[str] = (),
    ) -> None:
        check_sensor(size)
        p = parameters or EventParameters()
        self.size, self._cell = size, p.cell
        p.v1.check("V1")
        p.mt.check("MT")
        widths = (p.pool_tuning, *p.tolerances, *p.expectation, *p.wide)
        if not (min(p.cell, p.batch) >= 1 and min(widths) > 0 and p.mt.delta == 0):
            raise UserError(
                "cell, batch, pool_tuning, the tolerances, expectation and MST's constants "
                "must be above 0, and MT's delta 0"
            )
        cut = resolve_lesions(lesions, ["V1:pool"], feedback=["MT:V1", "MST:MT"])
        v1 = p.v1._replace(
            feedback_gain=0 if "MT:V1" in cut else p.v1.feedback_gain,
            beta_q=0 if "V1:pool" in cut else p.v1.beta_q,
        )
        settings: dict[str, Any] = vars(p) | {
            "v1": v1.single(),
            "mt": p.mt._replace(feedback_gain=("MST:MT" not in cut) * p.mt.feedback_gain).single(),
            "wide": WideField(*map(float, p.wide)),
            "expectation": tuple(np.array(p.expectation, np.float32)),
            "pool": DIRECTIONS * circular_blur(DIRECTIONS, p.pool_tuning),
            "tick": 1000 * p.tick,
            "crowded": 1000 * p.crowded,
            "pause": int(min(1000 * p.pause, EPOCH - 1)),
            "density": 1 / p.cell,
        }
        for name in ("gains", "tolerances", "pairs"):
            settings[name] = np.array(settings[name], np.float32)[SCALES]
        self._constants = Constants._make(
            np.float32(settings[name]) if kind is float else settings[name]
            for name, kind in Constants.__annotations__.items()
        )
        self.reset()

    def reset(self) -> None:
        """Forget all events, to begin another recording."""
        self._pixels, self._density = Pixels.at_rest(self.size), Coarse.at_rest(self.size)
        self._patterns = Patterns.at_rest(self.size, self._constants.wide)
        self._signals = [Signals.empty(self._patterns) for _ in range(_LEAD + 1)]
        self._memory = Memory.at_rest(self.size, self._cell)
        self._origin: int | None = None
        self._epoch = self._now = 0

    @property
    def mt(self) -> Array:
        """MT's activity when each cell last had input, ``(rows, columns, directions, speeds)``."""
        return self._memory.mt.reshape(*self._memory.cells.shape, DIRECTIONS, -1).copy()

    def __call__(self, packet: Events, out: Array | None = None) -> Array:
        """``(N, 2)`` flow in pixels per second, u right and v down; NaN where it is unknown.

        ``packet`` is a structured array with the fields t (integer microseconds), x, y and p.
        ``out`` is a float32 array of that shape to fill, in place of a new one.
        """
        if out is not None and (out.shape, out.dtype) != ((len(packet), 2), np.float32):
            raise UserError(f"out must be a float32 array of the shape ({len(packet)}, 2)")
        return self._process(packet, 0, out)[0]

    def record(self, packet: Events) -> tuple[Array, Array]:
        """The packet's flow, and V1's response to each event in each direction, ``(N, 16)``."""
        return self._process(packet, len(packet))

    def _process(
        self, packet: Events, recorded: int, out: Array | None = None
    ) -> tuple[Array, Array]:
        flow = np.empty((len(packet), 2), np.float32) if out is None else out
        v1 = np.zeros((recorded, DIRECTIONS), np.float32)
        if len(packet) == 0:
            return flow, v1
        fields = np.asarray(packet).dtype.fields or ()
        if not set("txyp") <= set(fields) or packet["t"].dtype.kind not in "iu":
            raise UserError(
                "a packet needs the fields t (integer microseconds), x, y and p; "
                "bipole.io.events.as_events converts other tables"
            )
        events, order = np.ascontiguousarray(packet), None
        if events.dtype != EVENT or not _is_tidy(events, *self.size):
            events = pack(*(packet[name] for name in "txyp"))
            check_inside(events, self.size)
            if not _is_tidy(events, *self.size):
                events = events[order := np.argsort(events["t"], kind="stable")]
        first, last = (int(events["t"][n]) for n in (0, -1))
        if self._origin is None:
            self._origin = self._epoch = self._now = first
        if first < (now := self._now) - MOST_DISORDER:
            back = (now - first) / 1e6
            raise UserError(f"time jumps back by {back:g} s; call reset() between recordings")
        self._now, blocks = max(last, now), self._sense(events, now)
        threaded = len(events) > 2 * BLOCK and getattr(numba.config, "NUMBA_NUM_THREADS", 1) > 1
        with closing(ahead(blocks, _LEAD) if threaded else blocks) as sensed:
            for part, signals in sensed:
                state = (signals, self._memory, self._constants)
                advance(events[part], self._origin, now, *state, flow[part], v1[part])
        if order is not None:
            flow[order], v1[order[:recorded]] = flow.copy(), v1.copy()
        return flow, v1

    def _sense(self, events: Events, now: int) -> Generator[tuple[slice, Signals]]:
        """Run the first stage on one block after another. None spans two epochs."""
        start, buffers = 0, cycle(self._signals)
        while start < len(events):
            block, signals = events[start : start + BLOCK], next(buffers)
            times = block["t"]
            if (later := int(times[0]) - self._epoch) >= EPOCH:
                self._pixels.move_epoch(later)
                self._epoch += later
            if int(times[-1]) - self._epoch >= EPOCH:
                block = block[: times.searchsorted(self._epoch + EPOCH)]
            state = (self._pixels, self._density, self._patterns, self._constants)
            count = sense(block, self._epoch, now, *state, signals)
            yield slice(start, start + count), signals
            start += count
