"""Section 5.1.2: MSTd tells large patterns of flow apart."""

import pandas as pd
import torch

from bipole.measure.effects import Effect, at_least, at_most
from bipole.measure.intervals import range_of
from bipole.models.motion.patterns import PATTERNS
from bipole.models.motion.readouts import flow_patterns
from bipole.papers.experiment import Experiment, Outcome
from bipole.papers.motion import common
from bipole.paradigms.paradigm import Plot, Settings
from bipole.stimuli import moving

SIZE, FRAMES = 96, 7
SHOWN = list(PATTERNS)[::2]
COHERENCES = (0.0, 0.15, 0.3, 0.5, 1.0)


def run(settings: Settings) -> Outcome:
    """The answer is the most active of MSTd's eight patterns, so chance is 1 in 8."""
    shown = SHOWN * (12 if settings.full else 3)
    rows = []
    for coherence in COHERENCES:
        films = torch.stack(
            [
                moving.spiral_dots(SIZE, FRAMES, PATTERNS[name], coherence, 100 * settings.seed + n)
                for n, name in enumerate(shown)
            ]
        ).to(settings.device)
        for cut in [[], ["MSTd:MT"]] if coherence == 0.5 else [[]]:
            *_, state = common.model(settings, [*cut, "V1:layers"]).watch(films.unbind(1))
            assert state.motion
            answers = [list(PATTERNS)[n] for n in flow_patterns(state).argmax(1)]
            field = torch.view_as_complex(state.motion.flow.cpu().permute(0, 2, 3, 1).contiguous())
            x, y = moving.axes(SIZE)
            pitches = torch.tensor([PATTERNS[name] for name in shown]).deg2rad()[:, None, None]
            along = (field * (x + 1j * y).sgn() * torch.exp(1j * pitches)).real.mean((1, 2))
            for name, answer, signal in zip(shown, answers, along.tolist(), strict=True):
                rows.append((not cut, coherence, name, answer, answer == name, signal))
    columns = ["feedback", "coherence", "pattern", "answer", "correct", "MT_along_pattern"]
    table = pd.DataFrame(rows, columns=columns)
    intact = table[table["feedback"]]
    accuracy = intact.groupby("coherence")["correct"].mean()
    signal = table[table["coherence"] == 0.5].groupby("feedback")["MT_along_pattern"].mean()
    drawn = "MSTd's feedback draws MT towards the pattern"
    effects = [
        Effect(
            "expansion, contraction and both rotations are told apart when half the dots are noise",
            range_of(100 * accuracy[0.5]),
            "% correct",
            at_least(90),
        ),
        Effect(drawn, range_of(signal[True] - signal[False]), "px/frame", at_least(0.01)),
        Effect(
            "control: pure noise gives no pattern away",
            range_of(100 * accuracy[0.0]),
            "% correct",
            at_most(49),
        ),
    ]
    plot = Plot("Accuracy", "coherence", "correct", "pattern", reference=1 / 8, table=intact)
    return Outcome(table, effects, [plot], {"Expansion": films[0].cpu()}, predicted=[drawn])


EXPERIMENT = Experiment(
    "flow-patterns",
    "Schmid, Jarvers & Neumann 2023, section 5.1.2",
    "MSTd's templates recognise expansion, contraction and rotation among randomly jumping dots.",
    run,
)
