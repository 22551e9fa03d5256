"""Null models, simple wrong strategies, and small models that are built to have each effect."""

import torch
from torch.nn import functional

from bipole.circuit import convolve, gabor, oriented_grid, resize


def zero_flow(first, second):
    return torch.zeros_like(first[:, :2])


def constant_flow(first, second):
    return zero_flow(first, second) + torch.tensor([1.5, -1.0]).view(2, 1, 1)


def random_flow(first, second):
    return torch.randn_like(first[:, :2]) + torch.randn(len(first), 2, 1, 1)


def unknown_flow(first, second):
    return zero_flow(first, second) * torch.nan


def random_contours(images):
    return torch.rand_like(images[:, :1])


def ink_density(images):
    return convolve((images[:, :1] - 0.5).abs(), 6.0)


def over_film(pairwise):
    """The same model, offered as one that takes films."""

    def model(film):
        flow = pairwise(film[:, :-1].flatten(0, 1), film[:, 1:].flatten(0, 1))
        return flow.unflatten(0, (len(film), -1))

    return model


def gradients(first, second, blur=1.0):
    both = convolve(torch.cat([first[:, :1], second[:, :1]], 1), blur)
    down, right = torch.gradient(both.mean(1, keepdim=True), dim=(2, 3))
    return torch.cat([right, down], 1), both[:, 1:] - both[:, :1]


def normal_flow(first, second, prior=1e-6):
    """Motion across the local edge. A larger `prior` draws faint motion towards rest."""
    slope, change = gradients(first, second, 1.5)
    return convolve(-change * slope, 2.0) / (convolve(slope.square().sum(1, True), 2.0) + prior)


def slow_prior(first, second):
    """A prior with a heavy tail takes a fixed amount off the speed, more so at low contrast."""
    flow, energy = normal_flow(first, second), gradients(first, second)[0].square().sum(1, True)
    speed = flow.norm(dim=1, keepdim=True) + 1e-9
    doubt = 0.004 / (convolve(energy, 3.0).sqrt() + 1e-4)
    return flow * speed / (speed + doubt)


def leaky(flows, rate):
    """A running average along a film's time axis."""
    kept, state = [], 0 * flows[:, 0]
    for flow in flows.unbind(1):
        kept.append(state := state.lerp(flow, rate))
    return torch.stack(kept, 1)


def _whole(film):
    return over_film(normal_flow)(film).mean((3, 4), keepdim=True)


def sluggish(film):
    return leaky(_whole(film), 0.1).expand(-1, -1, -1, *film.shape[3:])


def tiring(film):
    flow = _whole(film)
    return (flow - leaky(flow, 0.012)).expand(-1, -1, -1, *film.shape[3:])


def double_drift(first, second):
    """The envelope's velocity, plus 0.74 of the stripes' motion across themselves."""
    places = torch.stack(torch.meshgrid(*map(torch.arange, first.shape[2:]), indexing="ij")).flip(0)
    weights = [(frame[:, :1] - 0.5).square() for frame in (first, second)]
    before, after = ((w * places).sum((2, 3), True) / w.sum((2, 3), True) for w in weights)
    slope, change = gradients(first, second, 0.0)
    tensor = torch.einsum("bihw,bjhw->bij", slope, slope).nan_to_num()
    across = torch.linalg.eigh(tensor)[1][:, :, 1, None, None]
    steepness = (slope * across).sum(1, True)
    drift = -(change * steepness).sum((2, 3), True) / steepness.square().sum((2, 3), True)
    return (after - before + 0.74 * drift * across).expand_as(slope)


def integrator(film):
    """Lucas and Kanade's method, in a window that grows and with a prior that fades with time."""
    slope, t = gradients(film[0, :-1], film[0, 1:], 1.5)
    x, y = slope.split(1, 1)
    products = torch.cat([x * x, x * y, y * y, -x * t, -y * t], 1)
    pooled = torch.cat([convolve(p[None], 0.5 + 2 * n) for n, p in enumerate(products)])
    xx, xy, yy, xt, yt = pooled.split(1, 1)
    prior = (xx + yy) * 0.3 * 0.6 ** torch.arange(len(t)).view(-1, 1, 1, 1) + 1e-12
    xx, yy = xx + prior, yy + prior
    return (torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy + 1e-30))[
        None
    ]


def _slide(first, second, axis):
    """The velocity along `axis` that fits the normal flow, or across it if there are panels."""
    panels = (first[:, :1, [0, -1]][..., [0, -1]] - 0.5).abs().amax((1, 2, 3)) > 0.05
    turned = torch.stack([-axis[:, 1], axis[:, 0]], 1)
    axis = torch.where(panels[:, None], turned, axis)[..., None, None]
    normal = normal_flow(first, second)
    along = (normal * axis).sum(1, True)
    return axis * normal.square().sum(1, True) * along / (along.square() + 1e-3)


def _principal(vectors, weights):
    moments = torch.einsum("bihw,bjhw,bhw->bij", vectors, vectors, weights[:, 0])
    return torch.linalg.eigh(moments)[1][:, :, 1]


def slot_follower(first, second):
    """Stripes slide along the long axis of the region that changes."""
    steps = [torch.arange(n) - (n - 1) / 2 for n in first.shape[2:]]
    places = torch.stack(torch.meshgrid(*steps, indexing="ij")).flip(0).expand_as(first[:, :2])
    return _slide(first, second, _principal(places, ((second - first).abs() > 0.01).float()))


def end_follower(first, second):
    """Bars slide at right angles to their mean motion, which is that of their crossing."""
    u, v = functional.normalize(normal_flow(first, second).mean((2, 3))).T
    return _slide(first, second, torch.stack([-v, u], 1))


def _energy(images, wavelength):
    grey = images[:, :1] - 0.5
    even, odd = (gabor(8, wavelength, wavelength / 2.5, odd=odd)[:, None] for odd in (False, True))
    return convolve(grey, even).square() + convolve(grey, odd).square()


def association_field(images, wavelength=8.0):
    """Oriented energy counts only with like energy both ahead of it and behind it."""
    energy = functional.avg_pool2d(
        _energy(functional.avg_pool2d(images, int(wavelength / 4)), 4.0), 2
    )
    along, across = oriented_grid(8, 13)
    lobe = torch.exp(-(((along - 8) / 3) ** 2) - (across / 2) ** 2)
    joined = energy * convolve(energy, lobe) * convolve(energy, lobe.flip(1, 2))
    return resize(joined.sum(1, True), images.shape[2:])


def completer(images):
    """A line is drawn between collinear edges, the more faintly the further they are."""
    grey = convolve(images[:, :1], 0.7)
    down, right = torch.gradient(grey, dim=(2, 3))
    angles = torch.arange(16).view(1, -1, 1, 1) * torch.pi / 16
    edge = torch.hypot(down, right)
    tuned = edge * ((right * angles.sin() + down * angles.cos()) / (edge + 1e-6)) ** 40
    along, across = oriented_grid(16, 30)
    lobe = (along > 0) * (across.abs() < 1 + along / 8) * torch.exp(-along.abs() / 5)
    both = convolve(tuned, lobe, "zero").minimum(convolve(tuned, lobe.flip(1, 2), "zero"))
    return both.amax(1, True)


def orientation_contrast(images):
    """How fast the prevailing orientation changes."""
    (x, y), _ = (part.split(1, 1) for part in gradients(images, images))
    doubled = convolve(torch.cat([x * x - y * y, 2 * x * y], 1), 7.0)
    doubled = doubled / (doubled.norm(dim=1, keepdim=True) + 1e-3)
    return sum(slope.square() for slope in torch.gradient(doubled, dim=(2, 3))).sum(1, True)
