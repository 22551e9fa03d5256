"""The one form that camera events take inside the package."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bipole.errors import UserError

EVENT = np.dtype([("t", np.int64), ("x", np.int16), ("y", np.int16), ("p", np.int8)], align=True)
"""Time in microseconds, pixels from the top left, and polarity +1 or -1."""

Events = NDArray[np.void]
Size = tuple[int, int]
"""A sensor's width and height."""

LARGEST_SIDE = 4096
MOST_DISORDER = 100_000
"""How many microseconds late an event in a stream may be."""


def pack(t: ArrayLike, x: ArrayLike, y: ArrayLike, p: ArrayLike) -> Events:
    """Checked events from their columns. Polarity may be boolean, 0/1 or ±1."""
    t, x, y, p = (np.asarray(column) for column in (t, x, y, p))
    events = np.empty(len(t), EVENT)
    for name, values in (("x", x), ("y", y)):
        wrong = ~((values >= 0) & (values < LARGEST_SIDE))
        if values.dtype.kind == "f":
            wrong |= values != values.round()
        if wrong.any():
            raise UserError(
                f"{name} must be an integer from 0 to {LARGEST_SIDE - 1}, not {values[wrong][0]}"
            )
        events[name] = values
    wrong = (p != 1) & (p != 0) & (p != -1)
    if wrong.any():
        raise UserError(f"polarity must be true/false, 0/1 or ±1, not {p[wrong][0]}")
    events["t"], events["p"] = t, 2 * (p > 0).view(np.int8) - 1
    return events


def check_sensor(size: Size) -> None:
    """Refuse a sensor that is empty or beyond the limit."""
    if not (min(size) > 0 and max(size) <= LARGEST_SIDE):
        raise UserError(f"a sensor's sides must be 1 to {LARGEST_SIDE}, not {size[0]} x {size[1]}")


def check_inside(events: Events, size: Size) -> None:
    """Refuse events beyond the sensor."""
    if len(events) and (events["x"].max() >= size[0] or events["y"].max() >= size[1]):
        outside = (events["x"] >= size[0]) | (events["y"] >= size[1])
        x, y = events[outside][0][["x", "y"]]
        raise UserError(f"an event at ({x}, {y}) lies outside the {size[0]} x {size[1]} sensor")
