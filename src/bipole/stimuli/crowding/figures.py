"""Letters and other open figures, as paths within a square from -1 to 1."""

import numpy as np

Line = list[tuple[float, float]]


def _arc(x: float, y: float, width: float, height: float, start: float, end: float) -> Line:
    angles = np.radians(np.linspace(start, end, 25))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


_LEFT: Line = [(-1, -1), (-1, 1)]
_RIGHT: Line = [(1, -1), (1, 1)]

SLOAN: dict[str, list[Line]] = {
    "c": [_arc(0, 0, 1, 1, 30, 330)],
    "d": [[*_LEFT, *_arc(0, 0, 1, 1, 90, -90), (-1, -1)]],
    "h": [_LEFT, _RIGHT, [(-1, 0), (1, 0)]],
    "k": [_LEFT, [(1, 1), (-1, -0.3)], [(-0.3, 0.15), (1, -1)]],
    "n": [[*_LEFT, *_RIGHT]],
    "o": [_arc(0, 0, 1, 1, 0, 360)],
    "r": [[*_LEFT, *_arc(0.5, 0.5, 0.5, 0.5, 90, -90), (-1, 0)], [(0.3, 0), (1, -1)]],
    "s": [_arc(0, 0.5, 1, 0.5, 10, 270) + _arc(0, -0.5, 1, 0.5, 90, -170)],
    "v": [[(-1, 1), (0, -1), (1, 1)]],
    "z": [[(-1, 1), (1, 1), (-1, -1), (1, -1)]],
}
"""The ten letters of Sloan's eye chart, drawn with the display's thin strokes."""

FIGURES: dict[str, list[Line]] = {f"letter_{name}": paths for name, paths in SLOAN.items()} | {
    "tee": [[(-1, 1), (1, 1)], [(0, 1), (0, -1)]],
    "bars": [_LEFT, [(0, -1), (0, 1)], _RIGHT],
    "square_sides": [_LEFT, _RIGHT],
}
