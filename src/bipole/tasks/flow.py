"""`bipole flow`: optical flow for a pair of images, a folder of frames or a video.

The flow algorithm needs neither torch nor pandas, which would take most of a short run's time and
memory. So they are loaded only for the circuit, and when a result is asked for a tensor or a table.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.arrays import ArrayOrTensor, to_numpy, to_tensor
from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError, look_up
from bipole.io.flow import PNG_STEPS, encode_flow, is_png, read_field
from bipole.io.images import ImageLike, write_png
from bipole.io.pixels import check_size
from bipole.io.results import ResultFolder, optional_folder
from bipole.io.video import DEFAULT_RATE, MOST_FRAME_PIXELS, Clip, Frame, VideoLike, VideoWriter
from bipole.io.wheel import colour_flow, top_speed, with_legend
from bipole.measure.flow import angular_error, check_truth, endpoint_error
from bipole.models.flow import PRESETS, FlowParameters
from bipole.models.flow.adaptation import CAMERA
from bipole.models.flow.tracker import Field, Tracker
from bipole.progress import progress, say
from bipole.tasks.result import Result
from bipole.tasks.streams import Pair, Watcher, follow, two_or_more
from bipole.threads import ahead

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor

    from bipole.models.films import Motion
    from bipole.models.motion import Preset as CircuitPreset
    from bipole.report.charts import Figure

type Preset = CircuitPreset | FlowParameters

MOST_BYTES_IN_MEMORY = 2_000_000_000
MOST_PIXELS_WITH_GRID = 2_100_000


class _Row(NamedTuple):
    """A line of `frames.csv`."""

    frame: int
    time_ms: float
    top_speed: float
    confidence: float
    cut: bool

    def __str__(self) -> str:
        return ",".join("" if math.isnan(value) else str(value).lower() for value in self)


@dataclass(frozen=True, repr=False)
class FlowResult(Result):
    """What `flow` found in N pairs of frames.

    When a clip is written to `out`, only its last field is kept, so that memory stays bounded.

    Attributes:
        endpoint_error: The mean distance from the truth in pixels, if a truth was given.
        angular_error: The mean angle to the truth in degrees, likewise.
    """

    _flow: NDArray[np.float32]
    _confidence: NDArray[np.float32]
    _rows: list[_Row]
    endpoint_error: float | None = None
    angular_error: float | None = None

    @property
    def flow(self) -> Tensor:
        """`(N, 2, H, W)`, in pixels per frame to the right and down. Unknown flow is NaN."""
        return to_tensor(self._flow)

    @property
    def confidence(self) -> Tensor:
        """`(N, 1, H, W)`, from 0 to 1."""
        return to_tensor(self._confidence)

    @cached_property
    def frames(self) -> pd.DataFrame:
        """A row for each pair, with its time in milliseconds."""
        import pandas as pd

        return pd.DataFrame(self._rows)

    def plot(self, pair: int = -1) -> Figure:
        """Draw one field, by default the last. The hue gives the direction."""
        from bipole.report.motion import field_chart

        return field_chart(self.flow[pair], "Optical flow")

    def __str__(self) -> str:
        count, (height, width) = len(self._rows), self._flow.shape[-2:]
        lines = [f"{count} flow field{'s' * (count != 1)} of {width} x {height}."]
        if cuts := sum(row.cut for row in self._rows):
            lines.append(
                f"The flow is unknown at {cuts} scene cut{'s' * (cuts != 1)}; "
                "--no-cuts measures it there too."
            )
        if self.endpoint_error is not None:
            lines.append(f"Endpoint error: {self.endpoint_error:.3f} px")
            lines.append(f"Angular error: {self.angular_error:.2f} degrees")
        return "\n".join(lines)


class Step(NamedTuple):
    """The time of a pair's first frame, in milliseconds, and the pair's motion."""

    time: float
    motion: Motion


def flow(
    source: VideoLike | ImageLike,
    second: ImageLike | None = None,
    *,
    fast: bool = False,
    adapt: bool = False,
    preset: str | None = None,
    lesions: str | Sequence[str] = (),
    truth: str | Path | Tensor | None = None,
    truth_format: str = "kitti",
    kitti: bool = False,
    scale: float | None = None,
    rate: float = DEFAULT_RATE,
    stack: str | None = None,
    cuts: bool = True,
    device: DeviceLike = None,
    out: str | Path | None = None,
) -> FlowResult:
    """Measure how far each pixel moves between two images, or from frame to frame of a clip.

    Args:
        source: A video, a folder of frames, an array `(T, H, W, C)` or a tensor `(T, C, H, W)`; or
            the first of two images.
        second: The second of two images.
        fast: Give up some accuracy for speed.
        adapt: Correct for a camera that distorts all motion in a lasting way.
        preset: `video` (the default) or `fast` for the flow algorithm, or `paper` for the circuit.
        lesions: Steps or pathways to cut, such as `feedback`.
        truth: The true flow of a single pair, as a file or a tensor, to score against.
        truth_format: `kitti` or `dsec`, for the scale of a truth that is a PNG file.
        kitti: Write KITTI's PNG files in place of `.flo` files.
        scale: The speed at the colour wheel's rim in the written pictures, in pixels per frame.
        rate: The frames per second, for a source that has no clock of its own.
        stack: For a TIFF stack, its time axis and a choice from the others, as in `"Z,C=0"`.
        cuts: Look for scene cuts, and leave the flow unknown at them.
        device: Where the circuit computes. The flow algorithm always runs on the CPU.
        out: A folder for the fields and their pictures. Without it, nothing is written.

    Examples:
        >>> import bipole
        >>> from bipole.stimuli.scenes import layered_scene
        >>> film, truth = layered_scene((120, 160), seed=0)
        >>> bipole.flow(film[0], film[1], truth=truth).endpoint_error < 1
        True
    """
    if fast and preset not in (None, "fast"):
        raise UserError(f"--fast is a preset; choose it or {preset!r}")
    if scale is not None and not 0 < scale < math.inf:
        raise UserError(f"the colour scale must be above 0, not {scale}")
    preset = preset or ("fast" if fast else "video")
    frames: Any = source if second is None else [source, second]
    clip = Clip(frames, rate, stack)
    model = _model(preset, lesions, adapt, device, channels=False)
    pairs = clip.count - 1 if clip.count else None
    suffix = ".png" if kitti else ".flo"
    truth_file = Path(truth) if isinstance(truth, str | Path) else None
    options = {"source": clip.name, "preset": preset, "adapt": adapt, "scale": scale, "rate": rate}
    options |= {"stack": stack, "cuts": cuts, "truth_format": truth_format}
    destination = optional_folder(
        out,
        "flow",
        options=options | {"kitti": kitti, "truth": truth_file},
        lesions=sorted(model.watcher.lesions),
        device=model.device,
        inputs=[*clip.paths, *filter(None, [truth_file])],
        expect=["frames.csv", "flow.png" if pairs == 1 else "flow.mp4", f"000000{suffix}"],
    )
    with _decoded(clip) as decoded, destination as folder:
        size, steps = _steps(decoded, model, cuts)
        true_flow = None if truth is None else _truth(truth, truth_format, size, clip)
        if folder:
            folder.check_space((pairs or 1) * size[0] * size[1] * 8)
        else:
            _check_memory(pairs or 1, size)
        result = _collect(progress(steps, label="flow", total=pairs, unit="frame"), folder, suffix)
        if true_flow is not None:
            if len(result._rows) > 1:
                raise _truth_needs_a_pair()
            result = replace(
                result,
                endpoint_error=endpoint_error(result._flow, true_flow),
                angular_error=angular_error(result._flow, true_flow),
            )
        if folder:
            lines = [",".join(_Row._fields), *result._rows]
            folder.text("frames.csv", "".join(f"{line}\n" for line in lines))
            _draw(folder, result._rows, suffix, scale)
    return result


def stream_flow(
    source: VideoLike,
    preset: Preset = "video",
    *,
    adapt: bool = False,
    lesions: str | Sequence[str] = (),
    rate: float = DEFAULT_RATE,
    stack: str | None = None,
    cuts: bool = True,
    device: DeviceLike = None,
) -> Iterator[Step]:
    """Yield the flow, confidence and populations of each pair of frames, as the frames arrive."""
    from bipole.models.flow.model import as_motion

    clip = Clip(source, rate, stack)
    _, pairs = _steps(clip.arrays(), _model(preset, lesions, adapt, device, channels=True), cuts)
    return (
        Step(earlier.time, as_motion([motion]) if isinstance(motion, Field) else motion)
        for earlier, _, motion, _, _ in pairs
    )


class _Model(NamedTuple):
    watcher: Watcher
    device: str
    most_pixels: int
    prepare: Callable[[NDArray[np.float32]], Any]


def _model(
    preset: Preset, lesions: str | Sequence[str], adapt: bool, device: DeviceLike, channels: bool
) -> _Model:
    """The algorithm or the circuit, whichever the preset belongs to."""
    if isinstance(preset, FlowParameters) or (isinstance(preset, str) and preset in PRESETS):
        if device not in (None, "auto", "cpu"):
            pick_device(device)
        tracker = Tracker(preset, lesions, CAMERA if adapt else None, channels)
        return _Model(tracker, "cpu", MOST_FRAME_PIXELS, np.asarray)
    from bipole.models import motion as circuit

    parameters: Any = look_up("preset", preset, {**PRESETS, **circuit.PRESETS})
    chosen = pick_device(device)
    if adapt:
        raise UserError("--adapt needs the preset video or fast; the circuit has its own synapses")
    model = circuit.MotionModel(parameters, lesions).to(chosen)
    return _Model(model, str(chosen), MOST_PIXELS_WITH_GRID, lambda a: to_tensor(a).to(chosen))


@contextmanager
def _decoded(clip: Clip) -> Iterator[Iterator[Frame]]:
    """A clip's frames. Files are read on another thread, and the caller's own iterable on this."""
    if not clip.paths:
        yield clip.arrays()
        return
    # The decoders and Numba both change the filters of warnings, which all threads share.
    with warnings.catch_warnings(), closing(ahead(clip.arrays())) as frames:
        yield frames


def _steps(
    frames: Iterator[Frame], model: _Model, cuts: bool
) -> tuple[tuple[int, ...], Iterator[Pair]]:
    first, frames = two_or_more(frames)
    height, width = first.image.shape[-2:]
    check_size(height, width, model.most_pixels)
    return (height, width), follow(frames, model.watcher, model.prepare, cuts)


def _truth_needs_a_pair() -> UserError:
    return UserError("--truth scores one pair of frames; give the two images that it belongs to")


def _truth(
    truth: str | Path | Tensor, png: str, size: tuple[int, ...], clip: Clip
) -> ArrayOrTensor:
    if (clip.count or 0) > 2:
        raise _truth_needs_a_pair()
    named = isinstance(truth, str | Path)
    field = read_field(truth, png) if isinstance(truth, str | Path) else to_numpy(truth)
    check_truth(field, size)
    if named and is_png(Path(str(truth))):
        (other,) = set(PNG_STEPS) - {png}
        say(
            f"{truth} is read as {png.upper()} flow, with {PNG_STEPS[png]} steps to a pixel; "
            f"--truth-format {other} takes {PNG_STEPS[other]}."
        )
    return field


def _check_memory(pairs: int, size: Sequence[int]) -> None:
    if pairs * size[0] * size[1] * 12 > MOST_BYTES_IN_MEMORY:
        raise UserError(
            f"{pairs} flow fields would fill over {MOST_BYTES_IN_MEMORY / 1e9:g} GB of memory; "
            "give out=, or use bipole.tasks.flow.stream_flow"
        )


def _collect(steps: Iterable[Pair], folder: ResultFolder | None, suffix: str) -> FlowResult:
    """Each field is summed up and written on another thread, while the next is measured."""

    def record(index: int, time: float, field: np.ndarray, trust: np.ndarray, cut: bool) -> _Row:
        if folder:
            folder.path(f"{index:06d}{suffix}").write_bytes(encode_flow(field, suffix == ".png"))
        speed = math.nan if cut else top_speed(field[..., ::2, ::2])
        return _Row(index, time, speed, float(trust.mean()), cut)

    rows: list[_Row] = []
    flows, confidences, writing = [], [], None
    with ThreadPoolExecutor(1) as writer:
        for index, (earlier, _, motion, cut, _) in enumerate(steps):
            field, confidence = to_numpy(motion.flow), to_numpy(motion.confidence)
            rows += [writing.result()] if writing else []
            writing = writer.submit(record, index, earlier.time, field, confidence, cut)
            if folder:
                flows, confidences = [field], [confidence]
            else:
                _check_memory(index + 1, field.shape[-2:])
                flows.append(field)
                confidences.append(confidence)
        assert writing
        rows.append(writing.result())
    return FlowResult(np.concatenate(flows), np.concatenate(confidences), rows)


def _draw(folder: ResultFolder, rows: list[_Row], suffix: str, scale: float | None) -> None:
    """Read the fields back, since the clip's one colour scale is known only at its end."""
    speeds = [row.top_speed for row in rows if not row.cut] or [0.0]
    scale = scale or max(float(np.quantile(speeds, 0.9)), 0.1)
    fields = (read_field(folder.path(f"{row.frame:06d}{suffix}")) for row in rows)
    pictures = (with_legend(colour_flow(field, scale), scale) for field in fields)
    if len(rows) == 1:
        write_png(folder.path("flow.png"), next(pictures))
        return
    with VideoWriter(folder.path("flow.mp4")) as video, closing(ahead(pictures)) as coloured:
        for row in progress(rows, label="colour video", unit="frame"):
            video.write(next(coloured), row.time_ms)
