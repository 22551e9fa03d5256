"""What a crowding run showed and how it was read, for a methods section."""

from collections.abc import Sequence
from importlib.metadata import version

import pandas as pd

from bipole import __version__
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.finetune import LEARNING_RATE
from bipole.paradigms.crowding.headline import SELECTION_TRIALS
from bipole.paradigms.crowding.tables import Tables
from bipole.stimuli.crowding.flankers import Configuration
from bipole.stimuli.crowding.geometry import Colour, Geometry

TARGETS = {
    "vernier": "a vernier, two bars of which the lower lay to the left or to the right",
    "gabor": "a Gabor patch that leant to the left or to the right",
    "t": "a T that pointed in one of four directions",
    "c": "a Landolt C with its gap on one of four sides",
    "letters": "one of several Sloan letters",
    "pictures": "one of several pictures",
}


def _tone(colour: Colour) -> str:
    grey = len(set(colour)) == 1
    return f"{colour[0]:.3g}" if grey else "#" + "".join(f"{round(255 * c):02x}" for c in colour)


def sizes(geometry: Geometry, configurations: Sequence[Configuration]) -> pd.DataFrame:
    """Each display's colours, and its sizes in pixels and degrees."""
    rows = []
    for configuration in configurations:
        own = configuration.within(geometry)
        ink = configuration.flankers.draw(own).shape if configuration.flankers else (0, 0)
        lengths = {"target": own.height(configuration.large), "height": ink[0], "width": ink[1]}
        row: dict[str, object] = {"config": configuration.name}
        for name, pixels in lengths.items():
            row |= {f"{name}_px": pixels, f"{name}_deg": pixels / own.screen.ppd}
        row |= zip(
            ("background", "target_colour", "flanker_colour"), map(_tone, own.colours), strict=True
        )
        rows.append(row | {"tilt_deg": own.tilt, "eccentricity_deg": own.eccentricity})
    return pd.DataFrame(rows)


def _displays(geometry: Geometry, canvas: str) -> str:
    def length(pixels: float) -> str:
        return f"{pixels:g} px ({pixels / geometry.screen.ppd:.2g}°)"

    target, (background, ink, flanker) = geometry.target, map(_tone, geometry.colours)
    if target.unit == "px":
        levels = "an offset of " + " or ".join(map(length, geometry.offsets))
    else:
        levels = " or ".join(f"{level:g}" for level in geometry.offsets)
        levels = f"a tilt of {levels}°" if target.name == "gabor" else f"a contrast of {levels}"
    place = f" It lay {length(geometry.shift)} to the right of fixation." if geometry.shift else ""
    pointers = " Lines above and below it pointed to it." if geometry.display == "people" else ""
    return (
        f"Images had {canvas} pixels, at {geometry.screen.ppd:g} to a degree. The target was "
        f"{TARGETS[target.name]}, with {levels}; guessing gives {target.chance:.0%}.{place}"
        f"{pointers} On a scale from 0 (black) to 1 (white), the background was {background}, the "
        f"target {ink} and the flankers {flanker}, unless a display had colours of its own, and "
        f"the Gaussian noise had an SD of {geometry.noise:g}. Strokes were "
        f"{length(geometry.stroke)} wide. Shapes filled cells of {length(geometry.cell)}, "
        f"{length(geometry.spacing)} apart, jittered by up to {length(geometry.jitter)} and tilted "
        f"by {geometry.tilt:g}°."
    )


def methods(tables: Tables, design: Design) -> str:
    """A methods paragraph with this run's numbers."""
    decoders, accuracy = tables.decoders, tables.accuracy

    def values(column: pd.Series) -> str:
        return " or ".join(map(str, column.unique()))

    kind = (
        "standardised channels, hidden units shared by all positions and a maximum over positions"
        if design.protocol == "fast"
        else "flattening, batch normalisation and one dense hidden layer"
    )
    tuning = (
        f"fine-tuned on the task with Adam (rate {LEARNING_RATE:g}) and then " * design.finetune
    )
    scalings = "; ".join(
        f"{model}: {sd}" for model, sd in decoders[["model", "input_sd"]].drop_duplicates().values
    )
    return (
        f"We tested {', '.join(accuracy['model'].unique())} for crowding with bipole {__version__} "
        f"(PyTorch {version('torch')}, {values(decoders['precision'])}, seed {design.seed}), after "
        "Doerig, Bornet, Choung & Herzog (2020). "
        f"{_displays(design.geometry, values(decoders['canvas']))} The networks were {tuning}"
        f"frozen. Their input was divided by an SD per colour channel ({scalings}), after the "
        "background was subtracted where that SD is not 1. For each layer, "
        f"{design.repeats} decoders ({kind}; {values(decoders['hidden'])} ELU units) started from "
        f"different weights and were trained with Adam (rate {values(decoders['learning_rate'])}) "
        f"on the same {decoders['images'].min():,} to {decoders['images'].max():,} images, in "
        "which the target lay outside the flankers, and without any grouping circuit. Each of "
        f"{accuracy['config'].nunique()} displays was then shown in {values(accuracy['trials'])} "
        "trials, with the same positions, answers and noise for all. Intervals treat both trials "
        f"and decoders as random effects. The headline layer was chosen on {SELECTION_TRIALS} "
        "separate trials each of the lone target and one square; the other layers' verdicts are "
        "Bonferroni-corrected. An effect was called present if it was at least 5 points and its "
        "95% interval excluded 0, and absent if the interval lay below 5 points. In these "
        "contrasts, accuracy below chance counted as chance, and a gain counted as uncrowding "
        "only if at least half of it remained after correcting for response bias with d′."
    )
