"""TIFF files, through tifffile: a first picture, or a stack along its time axis.

tifffile is imported on use, so that reading other formats starts sooner.
"""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from bipole.errors import UserError
from bipole.io.axes import UNNAMED, describe, places, time_may_be_last
from bipole.io.decoding import Pictures
from bipole.io.pixels import check_size
from bipole.progress import say

SIGNATURE = rb"II[*+]\0|MM\0[*+]"
_MILLISECONDS = {"ns": 1e-6, "µs": 1e-3, "us": 1e-3, "ms": 1, "msec": 1, "s": 1e3, "sec": 1e3}
_MILLISECONDS |= {"min": 6e4, "h": 3.6e6, "hr": 3.6e6, "hour": 3.6e6}


class _Stack(NamedTuple):
    """Pages along `axes`. `read` gives the page that describes the nth, and its samples."""

    axes: list[tuple[str, int]]
    first: Any
    read: Callable[[int], tuple[Any, NDArray[Any]]]


def first_page(path: Path, most_pixels: int) -> Pictures:
    """The first picture that is no thumbnail."""
    from tifffile import TiffFile

    from bipole.io.tiff_samples import interpret, span_of

    with _complaints(), TiffFile(path) as file:
        if not file.pages:
            raise UserError("it holds no picture")
        pages = itertools.chain(file.pages, file.pages.first.pages or ())
        page: Any = next(filter(_is_picture, pages), file.pages.first)
        samples = _samples(page, most_pixels)[0]
        picture = interpret(page, samples, span_of(page, [samples]))
    yield picture


def frames(path: Path, most_pixels: int, stack: str | None) -> Pictures:
    """The pictures along time. `stack` is as for `bipole.io.axes.places`."""
    from tifffile import TiffFile

    from bipole.io.tiff_samples import channels, interpret, span_of

    with _complaints() as complaints, TiffFile(path) as file:
        pages = _stack(file, most_pixels, stack)
        outer = [length for _, length in pages.axes]
        axes = [*pages.axes, ("Z", pages.first.imagedepth), ("S", channels(pages.first))]

        def planes() -> Iterator[tuple[Any, NDArray[Any]]]:
            for *place, depth, sample in places(axes, stack)[1]:
                page, samples = pages.read(int(np.ravel_multi_index(place, outer)) if outer else 0)
                yield page, samples[depth, ..., sample:]

        times = _times(file) if places(axes, stack)[0] == "T" else iter(())
        common = span_of(pages.first, (samples for _, samples in planes()))
        count, depth = 0, (pages.first.dtype, pages.first.bitspersample)
        for page, samples in planes():
            alike = (page.dtype, page.bitspersample) == depth
            picture = interpret(page, samples, common if alike else span_of(page, [samples]))
            yield picture._replace(time=next(times, None))
            count += 1
        if any("page" in message.partition(">")[2] for message in complaints):
            say(f"{path} is cut short or damaged: only {count} frames could be read.")


@contextmanager
def _complaints() -> Iterator[list[str]]:
    """Collect what tifffile would print about a file's tags and pages."""
    messages: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            messages.append(record.getMessage())
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(collect)
    try:
        yield messages
    finally:
        logger.removeFilter(collect)


def _is_picture(page: Any) -> bool:
    return not (page.keyframe.is_reduced or page.keyframe.is_mask)


def _check(page: Any, most_pixels: int) -> None:
    check_size(page.imagelength, page.imagewidth, most_pixels)
    if max(page.size, math.prod(page.chunks)) > 5 * most_pixels:
        raise UserError(f"a page or a tile holds more than {5 * most_pixels:,} samples")


def _samples(page: Any, most_pixels: int) -> NDArray[Any]:
    _check(page.keyframe, most_pixels)
    if len(page.dataoffsets) < math.prod(page.keyframe.chunked) and not page.is_contiguous:
        raise UserError("some of its strips or tiles are missing")
    return _interleave(page.asarray(squeeze=False, maxworkers=1))


def _interleave(shaped: NDArray[Any]) -> NDArray[Any]:
    """tifffile's five axes as `(depth, H, W, samples)`, whether or not the page is planar."""
    return shaped[0] if len(shaped) == 1 else np.moveaxis(shaped[..., 0], 0, -1)


def _stack(file: Any, most_pixels: int, stack: str | None) -> _Stack:
    # tifffile drops a description that it cannot decode, and the axes with it.
    if file.pages and isinstance(text := file.pages.first.tags.valueof(270), bytes):
        file.pages.first.description = text.decode("latin-1").rstrip("\0 ")
    found = [series for series in file.series if _is_picture(series.keyframe)]
    if not found:
        raise UserError("it holds no picture")
    series, first = found[0], found[0].keyframe
    _check(first, most_pixels)
    axes = _outer_axes(series)
    pages = series
    if series.kind in ("generic", "uniform") and (file.is_imagej or file.is_ome) and not stack:
        raise UserError(
            "its pages do not fit the axes that it describes, so it may be cut short; "
            "--stack I takes each page as a frame"
        )
    if len(found) > 1 and series.kind in ("generic", "shaped") and _only_pages(axes):
        # Pages that were added one by one, or that differ in how they are stored.
        pages = sorted(filter(None, itertools.chain(*found)), key=lambda page: page.treeindex)
        axes = [("I", len(pages))]
    elif others := [other for other in found[1:] if other.shape == series.shape]:
        say(f"{file.filename} holds {len(others) + 1} stacks, of which the first is read.")
    shape = (*(length for _, length in axes), *first.shape)
    unnamed = series.kind == "shaped" and series.axes == "QYX" and len(found) == 1
    if unnamed and not stack and time_may_be_last(shape):
        raise UserError(
            f"its axes {shape} may be height, width and time; save it with time first, "
            "or give --stack Q if it is"
        )

    def read(index: int) -> tuple[Any, NDArray[Any]]:
        if pages is series and series.is_truncated:  # Only the first of its pages has tags.
            file.filehandle.seek(series.dataoffset + index * first.nbytes)
            values = file.filehandle.read_array(file.byteorder + first.dtype.char, first.size)
            return first, _interleave(values.reshape(first.shaped))
        if (page := pages[index]) is None:
            raise UserError(f"page {index} of its stack is missing")
        return page.keyframe, _samples(page, most_pixels)

    return _Stack(axes, first, read)


def _only_pages(axes: list[tuple[str, int]]) -> bool:
    return len(axes) <= 1 and all(letter in UNNAMED + "T" for letter, _ in axes)


def _outer_axes(series: Any) -> list[tuple[str, int]]:
    """The axes along which a series' pages follow each other."""
    every = [axis for axis in zip(series.axes, series.shape, strict=True) if axis[1] != 1]
    axes = list(every)
    while math.prod(length for _, length in axes) * series.keyframe.size > series.size:
        axes.pop()
    if any(letter in "XY" for letter, _ in axes):
        raise UserError(f"its axes are {describe(every)}; save it with time first")
    # Several unnamed axes get letters of their own, so that each can be picked from.
    spare = iter("QUWBDFGNO")
    return [(next(spare) if letter == "Q" else letter, length) for letter, length in axes]


def _times(file: Any) -> Iterator[float]:
    """Each frame's time in milliseconds, as far as ImageJ or OME record it."""
    with suppress(KeyError, ValueError, AttributeError, ElementTree.ParseError):
        if not file.is_ome:
            tags = file.imagej_metadata or {}
            return itertools.count(0, _milliseconds(tags, "finterval", "tunit"))
        pixels: Any = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        if planes := pixels.findall("{*}Plane[@DeltaT]"):
            stamps = {
                int(plane.attrib["TheT"]): _milliseconds(plane.attrib, "DeltaT", "DeltaTUnit")
                for plane in planes[::-1]
            }
            return iter([stamps[n] for n in range(len(stamps))])
        return itertools.count(
            0, _milliseconds(pixels.attrib, "TimeIncrement", "TimeIncrementUnit")
        )
    return iter(())


def _milliseconds(tags: Mapping[str, Any], name: str, unit: str) -> float:
    time = float(tags[name]) * _MILLISECONDS[tags.get(unit, "s")]
    if not abs(time) < 1e12:
        raise ValueError(f"{name} is no time")
    return time
