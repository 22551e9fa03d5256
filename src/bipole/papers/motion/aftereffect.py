"""Section 6.2: the waterfall illusion."""

from dataclasses import replace

import pandas as pd
import torch

from bipole.models.motion import DenseParameters
from bipole.models.motion.presets import ADAPTING
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.motion import common
from bipole.papers.motion.exposure import ADAPTING_MS, rest
from bipole.stimuli import moving

SIZE, DOTS, TEST_FRAMES = 48, 60, 8
EXPOSURES_S = (0.25, 0.5, 16.0)
RESTS_S = (0.1, 3.0, 30.0, 180.0)


def run(settings: Settings, preset: DenseParameters = ADAPTING) -> Outcome:
    """Adapt to coherent dots, rest on a blank screen, and decode the motion of incoherent ones.

    The drift is MT's mean velocity along the adapted direction, less that of a fresh model.
    """
    turns = common.turns(settings)
    ways = torch.stack([moving.heading(turned) for turned in turns]).to(settings.device)
    stops = {round(1000 * seconds / ADAPTING_MS): seconds for seconds in EXPOSURES_S}

    def dots(frames: int, coherence: float) -> tuple[torch.Tensor, ...]:
        films = [
            moving.dots(
                SIZE, 3 * way.cpu().expand(frames, DOTS, 2), 100 * settings.seed + n, coherence
            )
            for n, way in enumerate(ways)
        ]
        return torch.stack(films, 1).to(settings.device).unbind()

    adaptor, test = dots(max(stops), 1.0), dots(TEST_FRAMES, 0.0)
    fixed = replace(preset, feedforward_synapse=None, feedback_synapse=None)
    rows = []
    for name, parameters in (("adapting", preset), ("fixed synapses", fixed)):
        model = common.model(settings, parameters)
        states = {(0.0, 0.0): None} | {
            (stops[count], pause): rest(model, state, pause)
            for count, state in enumerate(model.watch(adaptor, dt=ADAPTING_MS), 1)
            if count in stops
            for pause in RESTS_S
        }
        drifts = {}
        for case, start in states.items():
            seen = [s.motion.mt.mean() for s in model.watch(test, start) if s.motion]
            drifts[case] = (torch.stack(seen[-TEST_FRAMES:]).mean(0) * ways).sum(1)
        fresh = drifts.pop((0.0, 0.0))
        for case, drift in drifts.items():
            rows += [
                (name, *case, *own) for own in zip(turns, (drift - fresh).tolist(), strict=True)
            ]
    table = pd.DataFrame(rows, columns=["model", "exposure_s", "rest_s", "turned", "drift"])
    adapting = table[table["model"] == "adapting"]
    at_once = adapting[adapting["rest_s"] == RESTS_S[0]].pivot_table(
        "drift", "exposure_s", "turned"
    )
    longest = adapting[adapting["exposure_s"] == EXPOSURES_S[-1]]
    fading = longest.pivot_table("drift", "rest_s", "turned")
    control = table[table["model"] != "adapting"]["drift"].abs().max()

    def listed(drifts: pd.DataFrame) -> str:
        return ", ".join(
            f"{drift:.2f} at {time:g} s" for time, drift in drifts.mean(axis=1).items()
        )

    effects = [
        Effect(
            "incoherent dots drift against the adapted direction",
            "below -0.1 px/frame after the longest exposure",
            f"{common.span(at_once.iloc[-1], '.2f')} px/frame",
            at_once.iloc[-1].max() < -0.1,
        ),
        Effect(
            "the drift grows with exposure",
            "stronger at each step, in every direction",
            listed(at_once),
            bool((at_once.diff().iloc[1:] < 0).all(axis=None)),
        ),
        Effect(
            "the drift decays afterwards",
            "weaker at each step, and to under a quarter",
            listed(fading),
            bool((fading.diff().iloc[1:] > 0).all(axis=None))
            and (fading.iloc[-1] / fading.iloc[0]).max() < 0.25,
        ),
        Effect(
            "control: fixed synapses leave no drift",
            "under 0.02 px/frame",
            f"{control:.3f} px/frame",
            control < 0.02,
        ),
    ]
    plot = Plot("Drift along the adapted direction", "rest_s", "drift", "exposure_s", "model")
    return Outcome(table, effects, [plot])


EXPERIMENT = Experiment(
    "aftereffect",
    "Schmid, Jarvers & Neumann 2023, section 6.2",
    "After long motion in one direction, dots that move in none seem to drift the other way.",
    run,
)
