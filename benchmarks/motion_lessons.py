"""The displays that the motion circuit is fitted to, each with a loss and the figures to watch.

Their sizes, wavelengths and speeds differ from the battery's, and the curveball is not among them.
"""

import copy
import random
from functools import cache, partial

import torch

from benchmarks.flow import data
from bipole.io.images import list_images, read_image, to_grey
from bipole.paradigms import flow_readout as read
from bipole.paradigms.flow_readout import SCREEN
from bipole.paradigms.hysteresis import film_of
from bipole.stimuli import motion_displays as draw
from bipole.stimuli import moving, scenes

choose, between = random.choice, random.uniform


def beyond(value, limit, scale):
    """0 up to the limit, and then rising ever more steeply to a slope of 1 / scale."""
    return (1 + ((value - limit).relu() / scale) ** 2).sqrt() - 1


def velocities(model, film, region, rotation_deg):
    """Along a direction and to its left, `(T - 1, 2)`."""
    axes = torch.stack([moving.heading(rotation_deg), moving.heading(rotation_deg + 90)], 1)
    flow = model(film[None])[0] if callable(model) else model
    return read.velocities(flow, region) @ axes


def angles(*display):
    along, left = velocities(*display).T
    return torch.atan2(left, along + 1e-6).rad2deg()


def grating(wave=None, contrast=None):
    wavelength = choose([7.5, 11, 18, 25]) / SCREEN.ppd
    wave, contrast = wave or choose(["sine", "square"]), contrast or choose([0.3, 0.7, 1.0])
    return draw.Grating(wave, wavelength, contrast, random.random())


def speed():
    return choose([0.9, 1.6, 2.4, 3.1]) / SCREEN.per_frame(1.0)


def slot(model, rotation_deg, side):
    shape = (choose([15, 21, 30]) / SCREEN.ppd, speed(), side * between(38, 52), rotation_deg, 250)
    error = (
        angles(model, *draw.barberpole(SCREEN, grating(), *shape), rotation_deg)[-3:].abs().mean()
    )
    return beyond(error, 4, 4), error


def occluded_slot(model, rotation_deg, side):
    shape = (choose([19, 22, 29]) / SCREEN.ppd, speed(), side * 45, rotation_deg, 250)
    display = draw.barberpole(SCREEN, grating("square", 0.8), *shape, choose([-0.5, 0.5]))
    direction = side * angles(model, *display, rotation_deg)[-3:].mean()
    return beyond(-direction, -55, 12), direction


def circle(model, rotation_deg, side):
    size = choose([1.9, 2.2, 3.3])
    film = draw.drifting(SCREEN, grating(), size, speed(), rotation_deg, 250)
    error = angles(model, film, draw.disc(SCREEN, size + 1, size), rotation_deg)[-3:].abs().mean()
    return beyond(error, 4, 4), error


def plaid(model, rotation_deg, side):
    one_sided, like = random.random() < 0.8, grating()
    ranges = [(25, 35), (65, 75)] if one_sided else [(-65, -30), (30, 65)]
    pair = [draw.Grating(like.wave, like.wavelength, 1.0, random.random()) for _ in ranges]
    normals = [side * between(*limits) for limits in ranges]
    course = side * angles(
        model, *draw.plaid(SCREEN, pair, normals, speed(), rotation_deg, 167), rotation_deg
    )
    error = course[-3:].abs().mean()
    return beyond(error, 4, 4) + one_sided * beyond(error - course[0], -22, 6), error, course[0]


def bar(model, rotation_deg, side):
    length = choose([1.4, 1.6, 2.6, 3.2])
    shape = (
        length,
        choose([-0.8, 0.8]),
        between(8, 10),
        side * 45,
        rotation_deg,
        100 + 60 * length,
    )
    course = side * angles(model, *draw.oblique_bar(SCREEN, *shape), rotation_deg)
    error = course[-2:].abs().mean()
    instant = beyond(course[4], 5, 4) + beyond(-course[2], -13, 4)
    return beyond(error, 4, 4) + beyond(-course[0], -35, 5) + (length < 2) * instant, error


def chopsticks(model, rotation_deg, side, hidden):
    shape = (choose([2.8, 3.3, 3.9]), 0.9 * side, between(3.6, 6), rotation_deg, 300)
    film, bars = draw.chopsticks(SCREEN, *shape, -0.45 * side * hidden)
    flow, seen = model(film[None])[0], 0 if hidden else 90
    found = [angles(flow, film, own, rotation_deg + 90)[-3:].mean() for own in bars]
    error = ((found[0] - seen).abs() + (found[1] + seen).abs()) / 2
    return beyond(error, 8, 4), error


def hysteresis(model, rotation_deg, side):
    """The vote should be even when two thirds of the dots have reversed."""
    fast = between(7, 11.5)
    film = film_of(choose([2.5, 3.5]), fast, rotation_deg, random.randrange(2**31))[18:50]
    vote = velocities(model, film, read.contrast_of(film), rotation_deg)[-17:, 0].mean()
    vote = vote / SCREEN.per_frame(fast)
    return beyond(vote.abs(), 0.03, 0.15), vote


def aftereffect(model, rotation_deg, side):
    """Both directions at once. A few long steps stand for two seconds of adapting."""
    seed, stripes = random.randrange(2**31), draw.Grating(wavelength=between(0.7, 1.1))
    if side > 0:
        films = [draw.drifting(SCREEN, stripes, 1.5, s, rotation_deg, 100) for s in (7, -7)]
        test = draw.flickering(SCREEN, stripes, 1.5, 7, rotation_deg, 150)
    else:
        films = [
            draw.dots(SCREEN, 2.5, torch.full((6, 42), s), rotation_deg, seed) for s in (7.0, -7.0)
        ]
        test = draw.dots(SCREEN, 2.5, torch.zeros(9, 42), rotation_deg, seed, 0.0)
    *_, state = model.watch(torch.stack(films, 1), dt=350.0)
    film = torch.cat([torch.full_like(test[:6], SCREEN.background), test])
    later = [s.motion.flow for s in model.watch(film[:, None].expand(-1, 2, -1, -1, -1), state)]
    flow = torch.stack(later[7:]).diff(dim=1)[:, 0] / 2 / SCREEN.per_frame(7)
    drift = velocities(flow, test, draw.disc(SCREEN, 2.5, 1.5), rotation_deg)[:, 0].mean()
    return beyond((drift - 0.15).abs(), 0.03, 0.05), *(drift * (side == s) * 2 for s in (1, -1))


def faintness(model, rotation_deg, side):
    """The logarithm of the seen speed rises evenly with that of contrast, more so when slow."""
    true, seen = choose([0.6, 1.2] if side > 0 else [6, 10]), []
    for contrast in (0.06, 0.18, 0.6):
        stripes = draw.Grating("sine", 0.7, contrast, random.random())
        film = draw.drifting(SCREEN, stripes, 2.0, true, rotation_deg, 100)
        found = velocities(model, film, draw.disc(SCREEN, 3, 1.2), rotation_deg)[-2:, 0].mean()
        seen.append((found / SCREEN.per_frame(true)).clamp(min=0.02).log())
    effects, wanted = seen[2] - torch.stack(seen[:2]), 0.45 if side > 0 else 0.25
    misses = (effects - wanted * torch.tensor([1, 0.5])).abs()
    return beyond(misses, 0.02, 0.1).sum() + beyond(seen[2].abs(), 0.2, 0.3), *effects, seen[2]


def cross(model, rotation_deg, side, spins):
    """Thin arms with sensor noise, which turn or slide."""
    size = choose([72, 88]) if spins else 64
    (x, y), spin = moving.axes(size), side * between(4.5, 6) * spins
    step = moving.heading(rotation_deg, choose([0.8, 1.1, 1.5]) * (not spins))
    film = moving.windmill(size, 10, spin, rotation_deg + choose([between(0, 15), between(15, 45)]))
    film = moving.noisy(film if spins else scenes.pan(film[0], (72, 72), step.expand(9, 2)), 0)
    truth = step[:, None, None] - torch.tensor(spin).deg2rad() * (torch.cat([y, x]) if spins else 0)
    error = (model(film[None])[0, -1] - truth).norm(dim=0)[film[-2, 0] > 0.7].mean()
    return beyond(error, 0.2, 0.08) if spins else beyond(error, 0.06, 0.08), error


def wide_help(model, rotation_deg, side):
    """A long bar's error should be larger without MSTl's feedback."""
    film = moving.noisy(moving.bar(72, 9, choose([38, 50]), rotation_deg), 0)
    cut, truth = copy.copy(model), moving.heading(45 + rotation_deg, 8**0.5)[:, None, None]
    cut._modules = model._modules | {"circuit": model.circuit.lesioned("MSTl:MT")}
    on_bar = film[:-1, 0] > 0.7
    intact, worse = ((m(film[None])[0] - truth).norm(dim=1)[on_bar].mean() for m in (model, cut))
    return beyond(intact - worse, -0.1, 0.05), worse - intact


@cache
def _photos():
    return [to_grey(read_image(p))[0] for p in list_images(data("bsds500", "images", "train"))]


def photographs(model, rotation_deg, side):
    """A disc of one photograph moves over another. The first pair counts, and the last."""
    steps, layers = [], []
    for _ in range(2):
        photo = choose(_photos())
        top, left = (random.randrange(n - 96) for n in photo.shape[-2:])
        steps.append(moving.heading(between(0, 360), choose([0.5, 1.5, 2, 5]) * between(0.3, 1)))
        crop = photo[:, top : top + 96, left : left + 96]
        layers.append(scenes.pan(crop, (64, 64), steps[-1].expand(4, 2)))
    (x, y), time = moving.axes(64), torch.arange(5).view(-1, 1, 1, 1)
    across, up = (
        x - between(-30, 30) - steps[0][0] * time,
        y - between(-30, 30) + steps[0][1] * time,
    )
    front = torch.hypot(across, up) < 25
    film = torch.where(front, *layers) + 0.003 * torch.randn(5, 1, 64, 64)
    truth = torch.where(front[:-1], *(step[:, None, None] for step in steps))
    errors = (model(film[None])[0] - truth).norm(dim=1)[:, 6:-6, 6:-6].mean((1, 2))
    return 4 * errors[0] + 3 * errors[-1], errors[0], errors[-1]


LESSONS = {
    "slot": (slot, 1),
    "occluded slot": (occluded_slot, 1),
    "circle": (circle, 2),
    "plaid": (plaid, 1),
    "bar": (bar, 1),
    "free ends": (partial(chopsticks, hidden=False), 1),
    "hidden ends": (partial(chopsticks, hidden=True), 1),
    "hysteresis": (hysteresis, 1),
    "aftereffect": (aftereffect, 1),
    "faintness": (faintness, 1),
    "turning cross": (partial(cross, spins=True), 1),
    "sliding cross": (partial(cross, spins=False), 1),
    "MSTl's help": (wide_help, 1),
    "photographs": (photographs, 2),
}
"""Each with the number of its displays in one step of the fit."""
