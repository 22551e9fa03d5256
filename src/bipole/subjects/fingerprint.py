"""What tells one subject from another, so that saved work is not given to the wrong one."""

import hashlib

import torch

from bipole.subjects.networks.inputs import noise
from bipole.subjects.networks.network import describe
from bipole.subjects.networks.taps import seeded
from bipole.subjects.protocols import BindingSubject, ContourSubject, FlowSubject, Subject


def fingerprint(subject: Subject) -> str:
    """A digest of the name, of any weights, and of the response to a sample input."""
    digest = hashlib.sha256(subject.name.encode())
    film = noise(1, 1, (64, 64)).expand(4, -1, -1, -1)
    film = torch.stack([frame.roll(step, -1) for step, frame in enumerate(film)])
    with seeded(0):
        if isinstance(subject, ContourSubject):
            digest.update(subject.strength(film).numpy().tobytes())
        elif isinstance(subject, FlowSubject):
            digest.update(subject.watch(film).numpy().tobytes())
        elif isinstance(subject, BindingSubject):
            for bound in subject.bind(film[0].round(), 32, 32):
                digest.update(bound.numpy().tobytes())
        else:
            network = subject.network((64, 136))
            sample = noise(2, network.channels, network.canvas)
            for part in filter(None, (subject.front, subject.module)):
                describe(part, digest.update)
            sums = network.read(sample, network.layers, lambda _, features: float(features.norm()))
            digest.update(repr(sums).encode())
    return digest.hexdigest()
