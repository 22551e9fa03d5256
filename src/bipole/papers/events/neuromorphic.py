"""Moving bars through the chip-ready circuit, in our simulator and in snnTorch."""

from contextlib import redirect_stdout
from io import StringIO

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bipole.errors import require
from bipole.measure.effects import Effect, at_least, at_most
from bipole.measure.flow import direction, turn
from bipole.measure.intervals import range_of
from bipole.models.events.chip import ChipCircuit, population_vector, to_frames
from bipole.papers.experiment import Experiment, Outcome
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli.event_camera import EventCamera
from bipole.stimuli.moving import sweeping_bar

_SIZE, _STEPS, _STEP_MS = 32, 48, 2.0
_SENSOR = (_SIZE, _SIZE)
_LESIONS = {"intact": (), "no feedback": ("feedback",), "no veto": ("V1:veto",)}


def bars(count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Event frames of light and dark bars at 75 to 400 px/s, and their directions."""
    random = np.random.default_rng(seed)
    directions, frames = random.uniform(0, 360, count), []
    for angle in directions:
        bar = sweeping_bar(_SIZE, _STEPS, angle, random.uniform(0.15, 0.8), random.uniform(12, 30))
        film = 0.2 + 0.6 * (bar if random.random() < 0.5 else 1 - bar)
        camera = EventCamera(noise=5.0, seed=int(random.integers(2**32)))
        frames.append(to_frames(camera.record(film, _STEP_MS), _SENSOR, _STEP_MS, _STEPS))
    return torch.stack(frames), torch.tensor(directions)


def in_snntorch(circuit: ChipCircuit, frames: Tensor) -> tuple[Tensor, int]:
    """MT's spike counts from the exported graph, and how many spikes differ from ours."""
    importer = require("snntorch.import_nir", "spiking")
    with redirect_stdout(StringIO()):  # It prints its progress.
        network = importer.import_from_nir(circuit.to_nir(_SENSOR))
    ours, theirs, total, differing = None, None, torch.zeros(()), 0
    for frame in frames.unbind(1):
        ours = circuit.step(frame, ours)
        spikes, theirs = network(frame, theirs)
        total, differing = total + spikes, differing + int((spikes != ours["MT"][1]).sum())
    return total, differing


@torch.no_grad()
def run(settings: Settings) -> Outcome:
    frames, directions = bars(200 if settings.full else 30, settings.seed)
    exported, differing = in_snntorch(ChipCircuit(), frames)
    counts = {name: ChipCircuit(cut)(frames) for name, cut in _LESIONS.items()}
    parts = []
    for model, layers in counts.items():
        mt = exported if model == "intact" else layers["MT"]
        found = direction(population_vector(mt), 1)
        spikes = sum(layer.sum((1, 2, 3)) for layer in layers.values())
        columns = {
            "true_direction": directions,
            "direction": found % 360,
            "error": turn(found, directions).abs().where(mt.sum((1, 2, 3)) > 0, 180.0),
            "mt_spikes": mt.sum((1, 2, 3)),
            "spikes_per_event": spikes / frames.sum((1, 2, 3, 4)),
        }
        parts.append(pd.DataFrame({"model": model} | {k: v.numpy() for k, v in columns.items()}))
    table = pd.concat(parts, ignore_index=True)
    right = (table["error"] <= 30).groupby(table["model"]).mean()
    spikes = table.groupby("model")["mt_spikes"].sum()
    gain = spikes["intact"] / spikes["no feedback"]
    effects = [
        Effect(
            "snnTorch runs the exported graph with the same spikes",
            range_of(differing),
            "MT spikes that differ",
            at_most(0),
        ).given(exported.any()),
        Effect(
            "MT is within 30° of the direction",
            range_of(100 * right["intact"]),
            "% of bars",
            at_least(90),
        ),
        Effect(
            "control: without V1's veto it is not",
            range_of(100 * right["no veto"]),
            "% of bars",
            at_most(49),
        ),
        Effect("feedback amplifies MT's spikes", range_of(gain), "times", at_least(1.1)),
        Effect(
            "feedback never drives",
            range_of(int((counts["intact"]["gated"] > counts["intact"]["V1"]).sum())),
            "gated neurons that outfire their V1 neuron",
            at_most(0),
        ),
    ]
    plot = Plot("Direction read from MT", "true_direction", "direction", "model", kind="scatter")
    return Outcome(table, effects, [plot])


EXPERIMENT = Experiment(
    "neuromorphic",
    "Schmid, Jarvers & Neumann 2023, section 5.2",
    "V1 and MT with feedback need only integer weights and integrate-and-fire neurons.",
    run,
)
