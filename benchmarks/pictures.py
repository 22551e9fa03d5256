"""Redraw the manual's picture of the crowding displays."""

from pathlib import Path

from matplotlib.figure import Figure

from bipole.stimuli.crowding.display import thumbnail
from bipole.tasks.configurations import read_configurations
from bipole.tasks.settings import make_design

SHOWN = {
    "the default": ("star square star", {}),
    "--display people": ("square square square", {"display": "people"}),
    "--tilt 25 --background 0.5\n--flanker-colour 0": (
        "hexagon hexagon hexagon",
        {"tilt": 25, "background": 0.5, "flanker_colour": 0},
    ),
    "filled shapes in colour": (
        "filled_blob3 filled_circle filled_blob3",
        {"flanker_colour": "#2060c0"},
    ),
    "--target gabor": ("gabor@90 . gabor@90", {"target": "gabor"}),
    "--target t": ("square_sides square square_sides", {"target": "t"}),
    "--target c": ("circle circle circle", {"target": "c"}),
    "--target letters": ("letter_k . letter_s", {"target": "letters:zr"}),
}

if __name__ == "__main__":
    figure = Figure(figsize=(9, 3.9), layout="constrained")
    for ax, (title, (flankers, settings)) in zip(
        figure.subplots(2, 4).flat, SHOWN.items(), strict=True
    ):
        geometry = make_design(0, "cpu", settings).geometry
        shown = read_configurations({"shown": flankers}, geometry)[-1]
        ax.imshow(thumbnail(shown, geometry).clamp(0, 1).permute(1, 2, 0), interpolation="nearest")
        ax.set_title(title, fontsize=9)
        ax.axis("off")
    figure.savefig(Path(__file__).parents[1] / "docs/pictures/displays.png", dpi=110)
