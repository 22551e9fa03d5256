"""`bipole flow`: optical flow for a pair of images, a folder of frames or a video."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError, look_up
from bipole.io.flow import PNG_STEPS, encode_flow, is_png, read_flow
from bipole.io.images import ImageLike, write_png
from bipole.io.pixels import check_size
from bipole.io.results import ResultFolder, optional_folder
from bipole.io.video import DEFAULT_RATE, MOST_FRAME_PIXELS, Clip, VideoLike, VideoWriter
from bipole.io.wheel import colour_flow, top_speed, with_legend
from bipole.measure.flow import angular_error, check_truth, endpoint_error
from bipole.models import motion as circuit
from bipole.models.films import FilmModel, Motion
from bipole.models.flow import PRESETS, FlowParameters, VideoFlow
from bipole.models.flow.adaptation import CAMERA
from bipole.progress import progress, say
from bipole.tasks.result import Result
from bipole.tasks.streams import Pair, follow, two_or_more

if TYPE_CHECKING:
    from bipole.report.charts import Figure

Preset = circuit.Preset | FlowParameters

MOST_BYTES_IN_MEMORY = 2_000_000_000
MOST_PIXELS_WITH_GRID = 2_100_000


@dataclass(frozen=True, repr=False)
class FlowResult(Result):
    """What `flow` found in N pairs of frames.

    When a clip is written to `out`, only its last field is kept, so that memory stays bounded.

    Attributes:
        flow: `(N, 2, H, W)`, in pixels per frame to the right and down. Unknown flow is NaN.
        confidence: `(N, 1, H, W)`, from 0 to 1.
        frames: A row for each pair, with its time in milliseconds.
        endpoint_error: The mean distance from the truth in pixels, if a truth was given.
        angular_error: The mean angle to the truth in degrees, likewise.
    """

    flow: Tensor
    confidence: Tensor
    frames: pd.DataFrame
    endpoint_error: float | None = None
    angular_error: float | None = None

    def plot(self, pair: int = -1) -> "Figure":
        """Draw one field, by default the last. The hue gives the direction."""
        from bipole.report.motion import field_chart

        return field_chart(self.flow[pair], "Optical flow")

    def __str__(self) -> str:
        count, (height, width) = len(self.frames), self.flow.shape[-2:]
        lines = [f"{count} flow field{'s' * (count != 1)} of {width} x {height}."]
        if cuts := int(self.frames["cut"].sum()):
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
    if scale is not None and not 0 < scale < torch.inf:
        raise UserError(f"the colour scale must be above 0, not {scale}")
    preset = preset or ("fast" if fast else "video")
    frames: Any = source if second is None else [source, second]
    clip = Clip(frames, rate, stack)
    model, chosen, most = _model(preset, lesions, adapt, device)
    size, steps = _steps(clip, model, chosen, most, cuts)
    true_flow = None if truth is None else _truth(truth, truth_format, size, clip)
    pairs = clip.count - 1 if clip.count else None
    suffix = ".png" if kitti else ".flo"
    truth_file = Path(truth) if isinstance(truth, str | Path) else None
    options = {"source": clip.name, "preset": preset, "adapt": adapt, "scale": scale, "rate": rate}
    options |= {"stack": stack, "cuts": cuts, "truth_format": truth_format}
    destination = optional_folder(
        out,
        "flow",
        options=options | {"kitti": kitti, "truth": truth_file},
        lesions=sorted(model.lesions),
        device=chosen,
        inputs=[*clip.paths, *filter(None, [truth_file])],
        expect=["frames.csv", "flow.png" if pairs == 1 else "flow.mp4", f"000000{suffix}"],
    )
    with destination as folder:
        if folder:
            folder.check_space((pairs or 1) * size[0] * size[1] * 8)
        else:
            _check_memory(pairs or 1, size)
        result = _collect(progress(steps, label="flow", total=pairs, unit="frame"), folder, suffix)
        if true_flow is not None:
            if len(result.frames) > 1:
                raise _truth_needs_a_pair()
            scores = (score(result.flow, true_flow) for score in (endpoint_error, angular_error))
            result = FlowResult(result.flow, result.confidence, result.frames, *scores)
        if folder:
            folder.table("frames.csv", result.frames)
            _draw(folder, result.frames, suffix, scale)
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
    _, pairs = _steps(Clip(source, rate, stack), *_model(preset, lesions, adapt, device), cuts)
    return (Step(pair.earlier.time, pair.motion) for pair in pairs)


def _model(
    preset: Preset, lesions: str | Sequence[str], adapt: bool, device: DeviceLike
) -> tuple[FilmModel[Any], torch.device, int]:
    """The model that a preset belongs to, its device, and the most pixels of its frames."""
    parameters: Any = look_up("preset", preset, {**PRESETS, **circuit.PRESETS})
    chosen = pick_device(device)
    if isinstance(parameters, FlowParameters):
        tool = VideoFlow(parameters, lesions, CAMERA if adapt else None)
        return tool, torch.device("cpu"), MOST_FRAME_PIXELS
    if adapt:
        raise UserError("--adapt needs the preset video or fast; the circuit has its own synapses")
    return circuit.MotionModel(parameters, lesions).to(chosen), chosen, MOST_PIXELS_WITH_GRID


def _steps(
    clip: Clip, model: FilmModel[Any], device: torch.device, most_pixels: int, cuts: bool
) -> tuple[tuple[int, ...], Iterator[Pair]]:
    first, frames = two_or_more(clip)
    height, width = first.image.shape[-2:]
    check_size(height, width, most_pixels)
    return (height, width), follow(frames, model, lambda image: image.to(device), cuts)


def _truth_needs_a_pair() -> UserError:
    return UserError("--truth scores one pair of frames; give the two images that it belongs to")


def _truth(truth: str | Path | Tensor, png: str, size: tuple[int, ...], clip: Clip) -> Tensor:
    if (clip.count or 0) > 2:
        raise _truth_needs_a_pair()
    named = isinstance(truth, str | Path)
    field = read_flow(str(truth), png) if named else torch.as_tensor(truth).cpu()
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
    rows, flows, confidences = [], [], []
    for index, (earlier, _, motion, cut, _) in enumerate(steps):
        field, confidence = motion.flow.cpu(), motion.confidence.cpu()
        speed = torch.nan if cut else top_speed(field[..., ::2, ::2])
        rows.append((index, earlier.time, speed, float(confidence.mean()), cut))
        if folder:
            folder.path(f"{index:06d}{suffix}").write_bytes(encode_flow(field, suffix == ".png"))
            flows, confidences = [field], [confidence]
        else:
            _check_memory(index + 1, field.shape[-2:])
            flows.append(field)
            confidences.append(confidence)
    frames = pd.DataFrame(rows, columns=["frame", "time_ms", "top_speed", "confidence", "cut"])
    return FlowResult(torch.cat(flows), torch.cat(confidences), frames)


def _draw(folder: ResultFolder, frames: pd.DataFrame, suffix: str, scale: float | None) -> None:
    """Read the fields back, since the clip's one colour scale is known only at its end."""
    scale = scale or float(np.fmax(frames["top_speed"].quantile(0.9), 0.1))
    fields = (read_flow(folder.path(f"{index:06d}{suffix}"))[0] for index in frames["frame"])
    pictures = (with_legend(colour_flow(field, scale), scale) for field in fields)
    if len(frames) == 1:
        write_png(folder.path("flow.png"), next(pictures))
        return
    with VideoWriter(folder.path("flow.mp4")) as video:
        for time in progress(frames["time_ms"], label="colour video", unit="frame"):
            video.write(next(pictures), time)
