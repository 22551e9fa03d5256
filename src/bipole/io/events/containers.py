"""Events in files of arrays: NumPy's .npy and .npz, HDF5, and MATLAB's .mat."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bipole.errors import UserError, require
from bipole.event_arrays import Events
from bipole.io.events.columns import (
    CHUNK,
    Layout,
    Source,
    Table,
    find_columns,
    from_tables,
)
from bipole.io.events.matlab import read_matlab

Arrays = Mapping[str, Any]
"""A file's arrays by their paths, such as ``events/t``."""


def open_npy(path: Path, layout: Layout) -> Source:
    """A structured array or a matrix."""
    array = np.load(path, mmap_mode="r")
    if array.ndim != (1 if array.dtype.names else 2):
        raise UserError(f"events need named columns or the shape (N, 4), not {array.shape}")
    return Source(lambda: from_tables(_slices([array]), array.dtype.names or (), layout))


def open_npz(path: Path, layout: Layout) -> Source:
    """NumPy's archive, which is loaded whole."""
    with path.open("rb") as file, np.load(file) as archive:
        arrays = {name: a for name, a in archive.items() if isinstance(a, np.ndarray)}
    return Source(lambda: _events(arrays, layout))


def open_matlab(path: Path, layout: Layout) -> Source:
    """A .mat file up to version 7, which is loaded whole. Version 7.3 is HDF5."""
    arrays = read_matlab(path)
    return Source(lambda: _events(arrays, layout))


def open_hdf5(path: Path, layout: Layout) -> Source:
    """Datasets are read in slices, also those that need one of hdf5plugin's filters.

    Attributes are left unread, as HDF5 can loop for ever on a damaged text in one.
    """
    h5py = require("h5py", "events")
    require("hdf5plugin", "events")

    def chunks() -> Iterator[Events]:
        items: dict[str, Any] = {}
        with h5py.File(path, "r") as file:
            file.visititems(items.__setitem__)
            arrays = {
                name: item
                for name, item in items.items()
                if isinstance(item, h5py.Dataset) and item.shape is not None and name[0] != "#"
            }
            yield from _events(arrays, layout)

    return Source(chunks)


def _events(arrays: Arrays, layout: Layout) -> Iterator[Events]:
    """DSEC keeps the origin of time apart, as ``t_offset``."""
    paths = _locate(arrays)
    chosen = [arrays[path] for path in paths]
    headings = [path.rpartition("/")[2] for path in paths] if paths[1:] else chosen[0].dtype.names
    if paths[1:] and find_columns(headings):  # Separate named arrays have no order to give.
        layout = Layout(layout.time_unit)
    for array in chosen:
        _check_written(array)
    origin = np.ravel(arrays["t_offset"][()])[0].item() if "t_offset" in arrays else 0
    return from_tables(_slices(chosen), headings or (), layout, origin)


def _check_written(dataset: Any) -> None:
    """HDF5 gives zeros for chunks that are missing, however many a damaged shape asks for."""
    chunks = getattr(dataset, "chunks", None)
    if chunks and dataset.id.get_num_chunks() * math.prod(chunks) < dataset.size:
        raise UserError(f"part of {dataset.name} was never written; it is damaged or truncated")


def _is_vector(array: Any) -> bool:
    return array.ndim == 1 or (array.ndim == 2 and 1 in array.shape)


def _locate(arrays: Arrays) -> list[str]:
    """The paths of the four columns, or of the one table. Named columns are looked for first."""
    groups: dict[str, list[str]] = {}
    for path in arrays:
        groups.setdefault(path.rpartition("/")[0], []).append(path)
    named = [[path] for path, array in arrays.items() if find_columns(array.dtype.names or ())]
    for paths in groups.values():
        if order := find_columns([path.rpartition("/")[2] for path in paths]):
            named.append([paths[at] for at in order])
    matrices = [path for path, array in arrays.items() if array.ndim == 2]
    found = (
        named
        or [[path] for path in matrices if path.lower().endswith("events")]
        or [[path] for path in matrices if 4 in arrays[path].shape and not _is_vector(arrays[path])]
        or [g for g in groups.values() if len(g) == 4 and all(_is_vector(arrays[p]) for p in g)]
    )
    if not found:
        held = ", ".join([*list(arrays)[:6], *["..."] * (len(arrays) > 6)]) or "no arrays"
        raise UserError(f"it holds no arrays t, x, y and p, and no table of events, but {held}")
    # Stereo recordings hold two cameras; the left one is the reference.
    left = [paths for paths in found if "left" in paths[0]]
    if len(left or found) > 1:
        names = ", ".join(paths[0] for paths in found[:4])
        raise UserError(f"it holds several sets of events ({names}); pass one as an array")
    return (left or found)[0]


def _slices(arrays: Sequence[Any]) -> Iterator[Table]:
    """Chunks of separate columns, or of one table. MATLAB's arrays may lie on their sides."""

    def lies(array: Any) -> bool:
        width = 1 if arrays[1:] else 4
        return array.ndim == 2 and array.shape[0] == width != array.shape[1]

    lengths = {array.shape[lies(array)] if array.ndim else -1 for array in arrays}
    if len(lengths) > 1 or -1 in lengths:
        raise UserError("t, x, y and p must be columns of one length")
    for start in range(0, lengths.pop(), CHUNK):
        rows = slice(start, start + CHUNK)
        parts = [array[:, rows].T if lies(array) else array[rows] for array in arrays]
        if len(parts) > 1:
            yield [part.ravel() for part in parts]
        else:
            names = parts[0].dtype.names
            yield [parts[0][name] for name in names] if names else list(parts[0].T)
