"""Training decoders on a stream of fresh images, with one network pass for all of them."""

import copy
import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bipole.io.cache import Checkpoints
from bipole.measure.decoders import Decoder
from bipole.paradigms.crowding.bench import Bench
from bipole.paradigms.crowding.design import Protocol
from bipole.progress import progress
from bipole.subjects.networks.network import Network
from bipole.subjects.networks.probing import Layer

WINDOW = 640  # Images over which the loss is averaged.
LEARNT = 0.03  # A loss that leaves nothing to learn.
SURE = 0.4  # Below this loss about nine answers in ten are right, so the layer is decodable.
HASTY, PATIENT = (2, 0.03), (4, 0.01)
"""Training stops after so many windows without so large a gain: below the loss `SURE`, and above.

Above that loss a slow gain can still decide whether a layer counts as decodable.
"""
AVERAGING = 0.01  # The weight of each step in the average that is kept; it evens out Adam's noise.
BYTES_PER_WEIGHT = 20  # The weight, its gradient, Adam's two moments, and room to work.


@dataclass
class Readout:
    """The decoders of one layer for some repeats, and how far their training has come.

    Each batch is new when its loss is taken, so `losses` are validation losses.
    """

    layer: Layer
    repeats: tuple[int, ...]
    protocol: Protocol
    key: str
    seen: int = 0
    answers: int = 2
    losses: list[float] = field(default_factory=list)
    decoder: Decoder = field(init=False, repr=False)

    @property
    def size(self) -> int:
        """The bytes needed to train."""
        inputs = self.protocol.decoder.inputs(self.layer.positions, self.layer.channels)
        return BYTES_PER_WEIGHT * inputs * self.protocol.hidden * len(self.repeats)

    @property
    def done(self) -> bool:
        """Whether training is over."""
        return self.seen >= self.protocol.images or (self.protocol.stops_early and self.converged)

    @property
    def converged(self) -> bool:
        """Whether the decoders have learnt, or stopped improving."""
        if not self.losses:
            return False
        windows, gain = HASTY if min(self.losses) < SURE else PATIENT
        before, recent = self.losses[:-windows], self.losses[-windows:]
        # Decoders idle at chance before they find the target, and that is not a plateau.
        waiting = (
            min(recent) > 0.967 * math.log(self.answers) and self.seen < self.protocol.images // 2
        )
        stalled = bool(before) and min(recent) > min(before) - gain and not waiting
        return stalled or recent[-1] < LEARNT

    def start(self, bench: Bench, saved: dict[str, Any] | None = None) -> None:
        """Make the decoders, afresh or as they were saved."""
        layer, protocol, display = self.layer, self.protocol, bench.display
        self.answers = display.answers
        name = zlib.crc32(layer.name.encode())
        seeds = [
            np.random.default_rng([display.seed, name, r]).integers(2**62) for r in self.repeats
        ]
        self.decoder = protocol.decoder(
            layer.positions,
            layer.channels,
            protocol.hidden,
            [int(seed) for seed in seeds],
            self.answers,
        ).to(display.device)
        self.decoder.in_integers = bench.network.precision == "int8"
        self._loss = torch.zeros((), device=display.device)
        if saved:
            self.seen, self.losses = saved["seen"], saved["losses"]
            self.decoder.load_state_dict(saved["decoder"])
        if not self.done:
            self._learner = copy.deepcopy(self.decoder) if protocol.stops_early else self.decoder
            self._optimiser = torch.optim.Adam(
                self._learner.parameters(), protocol.learning_rate, fused=True
            )
            if saved:
                self._learner.load_state_dict(saved["learner"])
                self._optimiser.load_state_dict(saved["optimiser"])
                self._loss += saved["loss"]
        self.decoder.train(not self.done)

    def learn(self, features: Tensor, answers: Tensor) -> Tensor:
        """Take one step, and return its loss."""
        with torch.enable_grad():
            logits = self._learner(features)
            wanted = answers[:, None].expand(logits.shape[:2])
            losses = functional.cross_entropy(logits.mT, wanted, reduction="none").mean(0)
            losses.sum().backward()
        self._optimiser.step()
        self._optimiser.zero_grad()
        if self._learner is not self.decoder:
            rate = max(AVERAGING, 6 / (6 + self.seen / len(answers)))  # Forget the start quickly.
            for kept, new in zip(
                self.decoder.parameters(), self._learner.parameters(), strict=True
            ):
                kept.data.lerp_(new.data, rate)
            for kept_buffer, buffer in zip(
                self.decoder.buffers(), self._learner.buffers(), strict=True
            ):
                kept_buffer.copy_(buffer)
        loss = losses.detach().mean()
        self._loss += loss * len(answers) / WINDOW
        self.seen += len(answers)
        if self.seen % WINDOW == 0:
            self.losses.append(float(self._loss))
            self._loss.zero_()
        return loss

    def state(self) -> dict[str, Any]:
        """The decoders, and while they are still learning, what resuming needs."""
        entry = {"seen": self.seen, "losses": self.losses, "decoder": self.decoder.state_dict()}
        if not self.done:
            entry["learner"] = self._learner.state_dict()
            entry |= {"optimiser": self._optimiser.state_dict(), "loss": float(self._loss)}
        return entry

    def finish(self) -> None:
        """Free what only training needs."""
        del self._learner, self._optimiser
        self.decoder.eval()


def train(bench: Bench, group: Sequence[Readout], save: Callable[[Readout], None]) -> None:
    """Bring every read-out to the end of its training. `save` gets each now and then, and last.

    Image i is the same for all of them, so a read-out ends up the same whatever its company and
    however often the run was interrupted. The network runs only as deep as a learner needs.
    """
    protocol, checkpoints = bench.protocol, Checkpoints()
    learning = [readout for readout in group if not readout.done]
    with progress(label=f"{bench.name}: training", total=protocol.images, unit="image") as bar:
        while learning:
            start = min(readout.seen for readout in learning)
            due = [readout for readout in learning if readout.seen == start]
            _step(bench.network, due, *bench.display.training(start, protocol.batch))
            bar.update(min(start + protocol.batch, protocol.images) - bar.n)
            for readout in due:
                if readout.done:
                    readout.finish()
                    save(readout)
            learning = [readout for readout in learning if not readout.done]
            checkpoints.offer(partial(_save, learning, save))


def _step(network: Network, due: Sequence[Readout], images: Tensor, answers: Tensor) -> None:
    def learn(name: str, features: Tensor) -> list[Tensor]:
        return [readout.learn(features, answers) for readout in due if readout.layer.name == name]

    network.read(images, {readout.layer.name for readout in due}, learn)


def _save(readouts: Sequence[Readout], save: Callable[[Readout], None]) -> None:
    for readout in readouts:
        save(readout)
