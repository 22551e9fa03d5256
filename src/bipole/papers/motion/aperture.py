"""Fig. 8a: line ends correct the motion of a bar's centre."""

from dataclasses import replace

from bipole.measure.effects import Criterion, Effect
from bipole.measure.intervals import Estimate
from bipole.papers.experiment import INTACT, Experiment, Outcome, with_lesions
from bipole.papers.motion import common
from bipole.paradigms.aperture import LENGTHS, PARADIGM, SLANT
from bipole.paradigms.paradigm import Settings

SHORTEST = f"bar of {LENGTHS[0]:g}°"


def run(settings: Settings) -> Outcome:
    subjects = common.subjects(settings, "feedback")
    outcome, found = with_lesions(PARADIGM, settings, subjects, {"no feedback": ["true direction"]})
    course = found[INTACT].table.query("stimulus == @SHORTEST")
    times = [
        course["time_ms"][course[column] < 0.2 * SLANT].min()
        for column in ("direction", "ci_low", "ci_high")
    ]
    solved = Effect(
        "a short bar has turned 80% of the way after 60 to 80 ms",
        Estimate(*times),
        "ms",
        Criterion(60.0, 85.0),  # Frames end at 67 and 83 ms.
    )
    return replace(outcome, effects=[*outcome.effects, solved])


EXPERIMENT = Experiment(
    "aperture",
    "Schmid, Jarvers & Neumann 2023, Fig. 8a",
    "The centre of a moving bar first signals motion along its normal. Feedback spreads the true "
    "motion from the ends, which takes longer on a longer bar.",
    run,
)
