"""What the motion experiments share."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from bipole.io.wheel import colour_flow, with_legend
from bipole.models.motion import Motion, MotionModel, Preset
from bipole.papers.experiment import INTACT
from bipole.paradigms.paradigm import Settings
from bipole.stimuli.moving import noisy
from bipole.subjects.protocols import FlowSubject


def turns(settings: Settings) -> list[float]:
    """The angles by which a display is turned: evenly spaced, from one that the seed picks."""
    count = 7 if settings.full else 3
    start = int(np.random.default_rng(settings.seed).integers(360))
    return [round(start + 360 * n / count) % 360 for n in range(count)]


def with_noise(films: Iterable[Tensor], settings: Settings) -> Tensor:
    """A batch of the films, each with its own sensor noise."""
    return torch.stack([noisy(film, 1000 * settings.seed + n) for n, film in enumerate(films)])


def model(settings: Settings, lesions: Sequence[str] = (), preset: Preset = "paper") -> MotionModel:
    """The motion model on the chosen device."""
    return MotionModel(preset, lesions).to(settings.device)


def subject(name: str, circuit: MotionModel) -> FlowSubject:
    """A circuit as the paradigms take it."""
    device = next(circuit.buffers()).device
    return FlowSubject(name, lambda film: circuit(film.to(device)).cpu(), memory=True)


def subjects(settings: Settings, *lesions: str) -> list[FlowSubject]:
    """The intact circuit, and one with each lesion."""
    cuts = {INTACT: list[str]()} | {f"no {lesion}": [lesion] for lesion in lesions}
    return [subject(name, model(settings, cut)) for name, cut in cuts.items()]


def watch(films: Tensor, settings: Settings, lesions: Sequence[str] = ()) -> Iterable[Motion]:
    """The model's response to each pair of frames of a batch of films."""
    return model(settings, lesions).motions(films.to(settings.device))


def flows(films: Tensor, settings: Settings, lesions: Sequence[str] = ()) -> Tensor:
    """The flow `(B, T - 1, 2, H, W)` of a batch of films."""
    return model(settings, lesions)(films.to(settings.device)).cpu()


def on_lines(films: Tensor) -> Tensor:
    """Where the bright lines are, in each frame that has a flow."""
    return (films[..., :-1, :, :, :] > 0.7).float()


def mean_over(values: Tensor, weight: Tensor) -> Tensor:
    """The weighted mean over the last two axes."""
    return (values * weight).sum((-2, -1)) / weight.sum((-2, -1)).clamp(min=1e-9)


def animation(film: Tensor, flow: Tensor, scale: float = 3.0) -> np.ndarray:
    """A film of lines beside its flow, enlarged, with the wheel."""
    grey = (255 * film[:-1]).byte().permute(0, 2, 3, 1).expand(-1, -1, -1, 3).numpy()
    pair = np.concatenate([grey, colour_flow(flow * on_lines(film), scale)], 2)
    return np.stack([with_legend(frame, scale) for frame in pair.repeat(3, 1).repeat(3, 2)])
