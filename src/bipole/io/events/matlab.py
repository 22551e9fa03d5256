"""The numeric arrays in a .mat file of versions 5 to 7.

SciPy's reader takes a file's type codes on trust, so that a damaged file can crash the process.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.errors import UserError

_HEADER = 128
_NUMBERS = {
    1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8",
}  # fmt: skip
_MATRIX, _COMPRESSED = 14, 15
_STRUCT, _NUMERIC, _COMPLEX = 2, range(6, 16), 0x800

Named = Iterator[tuple[str, NDArray[Any]]]


def read_matlab(path: Path) -> dict[str, NDArray[Any]]:
    """Each real array by its path, such as ``TD/ts`` for a field of a struct."""
    content = memoryview(path.read_bytes())
    order = {b"IM": "<", b"MI": ">"}.get(bytes(content[_HEADER - 2 : _HEADER]))
    if not order:
        raise UserError("its MATLAB header is damaged")
    try:
        return dict(_variables(content[_HEADER:], order))
    except (struct.error, zlib.error, LookupError, ValueError) as error:
        raise UserError(f"it is damaged or truncated ({error})") from error


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each element's type and data. Up to four bytes of data may lie within the tag."""
    while content:
        kind, length = struct.unpack_from(f"{order}II", content)
        if kind >> 16:
            yield kind & 0xFFFF, content[4:8][: kind >> 16]
            content = content[8:]
        elif 8 + length > len(content):
            raise ValueError("an array reaches past its end")
        else:
            yield kind, content[8 : 8 + length]
            content = content[8 + length + (0 if kind == _COMPRESSED else -length % 8) :]


def _variables(content: memoryview, order: str) -> Named:
    for kind, data in _elements(content, order):
        if kind == _COMPRESSED:
            yield from _variables(memoryview(zlib.decompress(data)), order)
        elif kind == _MATRIX:
            yield from _arrays(data, order, "")


def _arrays(matrix: memoryview, order: str, path: str) -> Named:
    """A matrix holds its flags, shape and name, and then its numbers or a struct's fields."""
    parts = list(_elements(matrix, order))

    def numbers(part: int) -> NDArray[Any]:
        kind, data = parts[part]
        return np.frombuffer(data, order + _NUMBERS[kind])

    flags = struct.unpack_from(f"{order}I", parts[0][1])[0] if parts else 0
    if flags & _COMPLEX or flags & 0xFF not in (_STRUCT, *_NUMERIC):
        return
    shape, path = numbers(1).tolist(), path + bytes(parts[2][1]).decode("latin-1")
    if flags & 0xFF != _STRUCT:
        yield path, numbers(3).reshape(shape, order="F")
    elif math.prod(shape) == 1:
        width, names = numbers(3).item(), bytes(parts[4][1]).decode("latin-1")
        for n, (_, field) in enumerate(parts[5:]):
            name = names[n * width : (n + 1) * width].partition("\0")[0]
            yield from _arrays(field, order, f"{path}/{name}")
