"""Depressing synapses for sparse populations, whose channels have no fixed velocity.

The synapses sit between MT and the read-out, in fixed bins of the axis of motion, and are shared by
all places. Axes that carry more than their share of motion lose weight, which undoes a lasting
stretch or skew of the picture. Opposite directions share a synapse, so a pan leaves no aftereffect.
"""

import numpy as np

from bipole.circuit import Synapse, depress
from bipole.circuit.population import DIRECTIONS, headings
from bipole.models.flow.kernels.layout import Planes

CAMERA = Synapse(alpha=1.0, beta=9.0, tau=40_000.0)
"""Chosen by us: under even motion it settles with a time constant of 4 s."""

_AXES = headings()[: DIRECTIONS // 2]
_SLOWEST = 0.2
_MOST_STRETCH = 1.6


def adapt(
    efficacy: Planes | None, flow: Planes, confidence: Planes, dt: float, synapse: Synapse
) -> Planes:
    """The synapses' weights, one per axis, after `flow` has lasted `dt` milliseconds."""
    efficacy = np.ones(len(_AXES), np.float32) if efficacy is None else efficacy
    sample, trust = flow[:, ::8, ::8].reshape(2, -1), confidence[::8, ::8].ravel()
    energy = np.square(_AXES @ sample)
    moving = trust * (energy.mean(0) > _SLOWEST**2 / 2)
    drive = (energy * moving).mean(1)
    signal = drive / (drive.mean() + _SLOWEST**2 / 2)
    return depress(efficacy, signal, dt, synapse).astype(np.float32)


def read_out(efficacy: Planes) -> Planes:
    """The 2 x 2 matrix that the weighted axes apply to a velocity. It keeps area.

    Its stretch is limited, because a scene that moves along one axis only is no distortion.
    """
    gains, axes = np.linalg.eigh((_AXES.T * efficacy) @ _AXES)
    stretch = np.sqrt(min(gains[1] / gains[0], _MOST_STRETCH))
    return ((axes * [1 / stretch, stretch]) @ axes.T).astype(np.float32)
