"""One two-area circuit written twice: on the engine, and plainly in NumPy and SciPy.

It uses every term of eqs. 2-5. The plain form shares only constants and kernel weights with the
engine, so the tests use it as their reference and ``benchmarks.engine`` times both.
"""

import numpy as np
import torch
from scipy import ndimage

from bipole.circuit import (
    Area,
    Bipole,
    Circuit,
    Column,
    Kernel,
    Pool,
    Projection,
    Synapse,
    bipole_lobes,
    gabor,
    oriented_gaussian,
)

V1 = Column(delta=0.2, kappa=0.2, feedback_gain=3, beta_q=4, tonic=0.1, self_inhibition=1, tau_q=5)
V2 = Column(alpha=0.3, beta_q=2, tau=15)
SYNAPSE = Synapse(alpha=1, beta=2, tau=40)
FIELDS = gabor(8, wavelength=6, sigma=2)
LATERAL = oriented_gaussian(8, length=2, width=0.7)
LOBES = bipole_lobes(8, reach=6)
SURROUND_SD, POOL_SD, SOFTNESS = 2.0, 4.0, 1e-3


def on_engine():
    """The circuit as a user would wire it."""
    fields = Kernel(FIELDS[:, None])
    v1 = Area(
        V1,
        filter=torch.abs,
        lateral=Kernel(LATERAL),
        surround=Kernel(SURROUND_SD),
        pool=Pool(POOL_SD),
    )
    v2 = Area(V2, filter=Bipole(LOBES, SOFTNESS), pool=Pool(POOL_SD))
    projections = [
        Projection("input", "V1", fields),
        Projection("V1", "V2", synapse=SYNAPSE),
        Projection("V2", "V1", modulates=True),
    ]
    return Circuit({"V1": v1, "V2": v2}, projections)


def correlate_each(sheet, kernels, correlate):
    return np.stack([correlate(s, k) for s, k in zip(sheet, kernels.numpy(), strict=True)])


def correlate_directly(plane, kernel):
    return ndimage.correlate(plane, kernel, mode="mirror")


def blur(sheet, sigma):
    return ndimage.gaussian_filter(sheet, sigma, mode="mirror", truncate=3, axes=(-2, -1))


class Plain:
    """The right-hand sides of the equations, for one ``(H, W)`` image."""

    def __init__(self, image, correlate=correlate_directly):
        self.correlate = correlate
        self.drive = np.abs(correlate_each([image] * len(FIELDS), FIELDS, correlate))
        self.surround = blur(self.drive, SURROUND_SD)

    def v1_excitation(self, r1, r2):
        lateral = correlate_each(np.maximum(r1, 0), LATERAL, self.correlate)
        return (self.drive + V1.kappa * lateral) * (1 + V1.feedback_gain * np.maximum(r2, 0))

    def v2_excitation(self, signal):
        ahead = correlate_each(signal, LOBES, self.correlate)
        behind = correlate_each(signal, LOBES.flip(1, 2), self.correlate)
        return ahead * behind / np.sqrt(ahead * behind + SOFTNESS**2)

    def derivatives(self, r1, q1, r2, q2, w):
        """Eqs. 3 and 5 as the paper writes them."""

        def column(c, r, q, excitation, surround):
            dr = -c.alpha * r + (c.beta - r) * excitation - (c.delta + r) * surround - r * q
            dq = -c.alpha_q * q + c.beta_q * pooled(r) + c.tonic - c.self_inhibition * q
            return dr / c.tau, dq / c.tau_q

        signal = np.maximum(r1, 0)
        dw = (SYNAPSE.alpha * (1 - w) - SYNAPSE.beta * w * signal) / SYNAPSE.tau
        return (
            *column(V1, r1, q1, self.v1_excitation(r1, r2), self.surround),
            *column(V2, r2, q2, self.v2_excitation(w * signal), 0),
            dw,
        )

    def settle(self, passes):
        """Set each derivative to zero in turn, ``passes`` times. Returns V1's and V2's output."""

        def column(c, q, excitation, surround):
            net, shunt = c.beta * excitation - c.delta * surround, c.alpha + excitation + surround
            target = c.beta_q * pooled(net / (shunt + q)) + c.tonic
            target /= c.alpha_q + c.self_inhibition
            q = (np.sqrt(c.alpha**2 + 4 * target * (c.alpha + q)) - c.alpha) / 2
            return net / (shunt + q), q

        r1 = r2 = np.zeros_like(self.drive)
        q1 = q2 = 0
        for _ in range(passes):
            r1, q1 = column(V1, q1, self.v1_excitation(r1, r2), self.surround)
            signal = np.maximum(r1, 0)
            signal = signal * SYNAPSE.alpha / (SYNAPSE.alpha + SYNAPSE.beta * signal)
            r2, q2 = column(V2, q2, self.v2_excitation(signal), 0)
        return np.maximum(r1, 0), r2


def pooled(r):
    return blur(np.maximum(r, 0).mean(0), POOL_SD)
