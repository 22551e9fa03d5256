"""Duration: uncrowding takes time, because groups need recurrence to form."""

import pandas as pd

from bipole.measure.intervals import mean_difference
from bipole.models.grouping import Grouping, GroupingParameters
from bipole.papers.experiment import Effect, Experiment, Outcome, Plot, Settings
from bipole.papers.uncrowding import LAYER, design_for
from bipole.paradigms.crowding.human import DURATIONS_MS, THRESHOLDS_BY_DURATION
from bipole.paradigms.crowding.observer import Observer, Subject
from bipole.stimuli.crowding.sets import named
from bipole.subjects.networks.zoo import load_module

PASS_MS = 40  # The time that we assign to one trip around the loops.


def run(settings: Settings) -> Outcome:
    """Train behind the settled circuit, then cut its viewing time short."""
    displays = named(*THRESHOLDS_BY_DURATION)
    subject = Subject("grouping+resnet50", load_module("resnet50"), Grouping())
    observer = Observer(subject, displays, design_for(settings))
    durations = DURATIONS_MS if settings.full else (40, 80, 160, 320)
    fronts = {ms: Grouping(GroupingParameters(passes=max(1, ms // PASS_MS))) for ms in durations}
    hits = {ms: observer.behind(front).respond(displays)[LAYER] for ms, front in fronts.items()}
    rows = [(ms, name, c.mean()) for ms, found in hits.items() for name, c in found.items()]
    table = pd.DataFrame(rows, columns=["duration_ms", "flankers", "accuracy"])
    people = pd.DataFrame(THRESHOLDS_BY_DURATION).assign(duration_ms=DURATIONS_MS)
    people = people.melt("duration_ms", var_name="flankers", value_name="threshold_arcsec")

    first, last = hits[durations[0]], hits[durations[-1]]
    cuboids, lines = (1.0 * last[name] - first[name] for name in ("2_cuboids", "2_lines"))
    effects = [
        Effect(
            "the settled circuit releases cuboids more than a single pass does",
            "a reliable gain",
            f"{cuboids.mean():+.2f}",
            mean_difference(cuboids).low > 0,
        ),
        Effect(
            "cuboids improve with time more than lines do",
            "a reliably larger gain",
            f"cuboids {cuboids.mean():+.2f}, lines {lines.mean():+.2f}",
            mean_difference(cuboids - lines).low > 0,
        ),
    ]
    plots = [
        Plot("The model: higher is better", "duration_ms", "accuracy", "flankers", reference=0.5),
        Plot(
            "People: lower is better", "duration_ms", "threshold_arcsec", "flankers", table=people
        ),
    ]
    return Outcome(table, effects, plots)


EXPERIMENT = Experiment(
    "duration",
    "Doerig et al. 2020, PLoS Comput Biol",
    "With longer viewing, people get better between cuboids and hardly better between lines.",
    run,
)
