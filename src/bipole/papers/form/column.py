"""What one sheet of columns computes: modulation, normalisation and biased competition."""

from itertools import product

import numpy as np
import pandas as pd
import torch

from bipole.circuit import Area, Circuit, Column, Pool, Projection
from bipole.measure.effects import Criterion, Effect, at_least, at_most
from bipole.measure.intervals import range_of
from bipole.papers.experiment import Experiment, Outcome
from bipole.paradigms.paradigm import Plot, Settings

_FEATURES = 8
_LESIONS = {"intact": (), "no pool": ("V1:pool",), "no feedback": ("attention:V1",)}
# Drive to the recorded cell, drive to its rival, feedback to the cell, feedback to the rival.
_CONDITIONS = {
    "nothing": (0, 0, 0, 0),
    "feedback alone": (0, 0, 1, 0),
    "drive alone": (1, 0, 0, 0),
    "drive and feedback": (1, 0, 1, 0),
    "with rival": (1, 1, 0, 0),
    "attend cell": (1, 1, 1, 0),
    "attend rival": (1, 1, 0, 1),
}


def run(settings: Settings) -> Outcome:
    circuit = Circuit(
        {"V1": Area(Column(alpha=0.1, feedback_gain=2, beta_q=24), pool=Pool())},
        [Projection("input", "V1"), Projection("attention", "V1", modulates=True)],
    )
    random = np.random.default_rng(settings.seed)
    rows = []
    for trial, (model, lesions) in product(range(20 if settings.full else 4), _LESIONS.items()):
        if model == "intact":
            cells, strengths = random.permutation(_FEATURES)[:2], random.uniform(0.3, 1, 4)
        inputs = torch.zeros(2, len(_CONDITIONS), _FEATURES, 1, 1)
        levels = torch.tensor(np.array(list(_CONDITIONS.values())) * strengths).float()
        inputs[:, :, cells, 0, 0] = levels.view(-1, 2, 2).transpose(0, 1)
        drive, attention = inputs.to(settings.device)
        state = circuit.lesioned(*lesions).settle({"input": drive, "attention": attention})
        responses = state["V1"][:, cells[0], 0, 0].tolist()
        rows += [(trial, model, *pair) for pair in zip(_CONDITIONS, responses, strict=True)]
    table = pd.DataFrame(rows, columns=["trial", "model", "condition", "response"])
    r = table.pivot(index="trial", columns=["model", "condition"], values="response")

    def change(name: str, condition: str, base: str, rises: bool, control: str) -> list[Effect]:
        intact, cut = (
            range_of(100 * (r[m, condition] / r[m, base] - 1)) for m in ("intact", control)
        )
        return [
            Effect(name, intact, "%", at_least(5) if rises else at_most(-5)),
            Effect(
                f"control, {control}: no longer true that {name}", cut, "%", Criterion(-0.1, 0.1)
            ),
        ]

    effects = [
        Effect(
            "feedback alone drives nothing", range_of(r["intact", "feedback alone"]), "", at_most(0)
        ),
        *change(
            "feedback amplifies a drive", "drive and feedback", "drive alone", True, "no feedback"
        ),
        *change(
            "a second stimulus lowers the response", "with rival", "drive alone", False, "no pool"
        ),
        *change(
            "attention to the cell restores it", "attend cell", "with rival", True, "no feedback"
        ),
        *change(
            "attention to the rival lowers it more", "attend rival", "with rival", False, "no pool"
        ),
    ]
    plot = Plot("One cell's steady response", "condition", "response", hue="model", kind="bar")
    return Outcome(table, effects, [plot])


EXPERIMENT = Experiment(
    "column",
    "Schmid, Jarvers & Neumann 2023, Fig. 2b and eqs. 2-4",
    "Feedback amplifies but never drives, and through the pool it biases competition.",
    run,
)
