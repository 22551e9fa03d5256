"""Moving patterns as `(T, 1, H, W)` films in 0..1. Speeds are in pixels per frame."""

import math

import numpy as np
import torch
from torch import Tensor


def heading(degrees: float, speed: float = 1.0) -> Tensor:
    """The velocity (u, v) for a direction counter-clockwise from rightward."""
    angle = math.radians(degrees)
    return torch.tensor([speed * math.cos(angle), -speed * math.sin(angle)])


def axes(size: int, turned: float = 0.0) -> tuple[Tensor, Tensor]:
    """Coordinates from the centre, to the right and up, of a display turned by some degrees."""
    steps = torch.arange(size) - (size - 1) / 2
    (u, v), x, y = heading(turned), steps[None, None, :], steps[None, :, None]
    return x * u + y * v, x * v - y * u


def clock(frames: int) -> Tensor:
    """Time in frames, with 0 in the middle of the film."""
    return (torch.arange(frames) - (frames - 1) / 2).view(-1, 1, 1, 1)


def within(distance: Tensor, limit: float) -> Tensor:
    """1 where `distance` is within `limit` of zero, with an edge one pixel wide."""
    return (limit + 0.5 - distance.abs()).clamp(0, 1)


def noisy(film: Tensor, seed: int, sd: float = 0.01) -> Tensor:
    """The film at 80% contrast with sensor noise."""
    noise = torch.randn(film.shape, generator=torch.Generator().manual_seed(seed))
    return (0.1 + 0.8 * film + sd * noise).clamp(0, 1)


def bar(size: int, frames: int, length: float, turned: float) -> Tensor:
    """An upright bar that moves two pixels right and two up per frame, through the centre."""
    (x, y), time = axes(size, turned), clock(frames)
    return within(x - 2 * time, 1) * within(y - 2 * time, length / 2)


def sweeping_bar(size: int, frames: int, direction: float, speed: float, length: float) -> Tensor:
    """A film of a bar, 5 pixels wide, that crosses the centre at right angles to itself."""
    ahead, along = axes(size, direction)
    travelled = speed * clock(frames)
    return (3 - (ahead - travelled).abs()).clamp(0, 1) * (length / 2 - along.abs()).clamp(0, 1)


def windmill(size: int, frames: int, spin: float, turned: float) -> Tensor:
    """Four arms that turn counter-clockwise by `spin` degrees per frame."""
    poses = [axes(size, turned + spin * frame) for frame in range(frames)]
    x, y = (torch.stack(part) for part in zip(*poses, strict=True))
    arms = torch.maximum(within(x, 1.5), within(y, 1.5))
    return arms * within(torch.hypot(x, y), size / 2 - 5)


def draw_dots(places: np.ndarray, size: int) -> Tensor:
    """Gaussian dots at `(T, N, 2)` places (x, y), on a display whose sides wrap around."""
    offsets = (torch.arange(size) - torch.from_numpy(places).float()[..., None]) % size
    across, down = torch.exp(-(torch.minimum(offsets, size - offsets) ** 2) / 1.5).unbind(2)
    return (down.transpose(1, 2) @ across).clamp(max=1)[:, None]


def dots(size: int, steps: Tensor, seed: int, coherence: float = 1.0) -> Tensor:
    """Dots that take the `(T - 1, N, 2)` steps. In each frame 1 - `coherence` of them jump."""
    random = np.random.default_rng(seed)
    jumps = random.uniform(0, size, steps.shape)
    moves = np.where(random.random((*steps.shape[:2], 1)) < coherence, steps.numpy(), jumps)
    start = random.uniform(0, size, (1, *steps.shape[1:]))
    return draw_dots(np.concatenate([start, moves]).cumsum(0), size)


def spiral_dots(size: int, frames: int, pitch: float, coherence: float, seed: int) -> Tensor:
    """Dots that move at `pitch` degrees to the outward direction: 0 expands and 90 rotates."""
    random = np.random.default_rng(seed)
    count, centre = size * size // 40, (size - 1) / 2 * (1 + 1j)
    places = [random.uniform(0, size, (count, 2)) @ [1, 1j]]
    for _ in range(frames - 1):
        outward = places[-1] - centre
        moved = places[-1] + 2.5 * outward / abs(outward) * np.exp(-1j * math.radians(pitch))
        fresh = random.uniform(0, size, (count, 2)) @ [1, 1j]
        places.append(np.where(random.random(count) < coherence, moved, fresh))
    return draw_dots(np.stack([np.real(places), np.imag(places)], -1), size)
