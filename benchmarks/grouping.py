"""The grouping circuit against people, its feedforward twin and its lesions; and its speed."""

import argparse
import os
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import io, ndimage

import bipole
from bipole.io.images import list_images, read_image, write_png
from bipole.models.grouping import FeedforwardTwin, Grouping, GroupingParameters, TwinParameters
from bipole.papers.uncrowding import LAYER
from bipole.paradigms.crowding.human import published
from bipole.paradigms.crowding.study import Study
from bipole.report.binding import overlay
from bipole.stimuli.crowding.canvas import smallest_canvas
from bipole.stimuli.crowding.display import Display
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import VERNIER, named
from bipole.stimuli.curves import LAYOUTS, interleaved
from bipole.subjects.names import load_networks
from bipole.tasks.configurations import read_configurations
from bipole.tasks.settings import make_design

HUMAN = published().thresholds
SHAPES = HUMAN.query("group == 'shapes' and config != 'vernier'")
FITTED = ["circles", "hexagons", "stars", "square_star_grids"]
"""The shape experiments on which the parameters were chosen. The others are reported apart."""
STROKES = ((1, 0.05), (2, 0.0), (3, 0.1))
"""The width and the noise of the curves."""
CONTROLS = {"twin": FeedforwardTwin(), "plain": None, "lesioned": Grouping(lesions="feedback")}


def seven(centre, other=None):
    return " ".join([other or centre, centre] * 3 + [other or centre])


VARIANTS = {
    "squares": ("square", {}),
    "dark on light": ("square", {"background": 1, "target_colour": 0, "flanker_colour": 0}),
    "faint": ("square", {"target_colour": 0.4, "flanker_colour": 0.4}),
    "filled": ("filled_square", {"flanker_colour": 0.7}),
    "coloured": ("square", {"target_colour": "#ff0000", "flanker_colour": "#ff0000"}),
    "tilted 25": ("square", {"tilt": 25}),
    "tilted 45": ("square", {"tilt": 45}),
    **{f"blob{seed}": (f"blob{seed}", {}) for seed in range(1001, 1006)},
    **{f"cell {cell}": ("square", {"cell": cell}) for cell in (14, 28, 40)},
    **{f"stars, cell {cell}": ("star", {"cell": cell}) for cell in (28, 40)},
    "gaps of 4": ("square", {"spacing": 4}),
    "jitter 1": ("square", {"jitter": 1}),
    "noise 0.2": ("square", {"noise": 0.2}),
}
UNLIKE = {
    "sides": "square_sides " * 3 + "square" + " square_sides" * 3,
    "diamond_star4": seven("diamond", "star4"),
    "diamond_star": seven("diamond", "star"),
    "star_diamond": seven("star", "diamond"),
    "hexagon_diamond": seven("hexagon", "diamond"),
}


def agreement(errors):
    """The correlation with log threshold: over the fitted half, the other half, and both."""
    fitted = SHAPES["experiment"].isin(FITTED)
    parts = (SHAPES[fitted], SHAPES[~fitted], SHAPES)
    return [np.corrcoef(p["config"].map(errors), np.log(p["threshold"]))[0, 1] for p in parts]


def _tables(name, configs, seed):
    if name == "circuit":
        return bipole.crowding("grouping+resnet50", configs=configs, layers=LAYER, seed=seed)
    displays, design = (
        read_configurations(configs),
        make_design(seed, None, {"layers": LAYER, "trials": 64}),
    )
    study = Study(load_networks("resnet50")[0], displays, design)
    return study.tables(name, CONTROLS[name], published(displays), False)


def people(cases, seed):
    """The human pairs, for the circuit or for the named `CONTROLS`, which get 64 trials."""
    counts = {f"{n}_square": "square " * n for n in (3, 5)}
    for name in cases or ["circuit"]:
        runs = [_tables(name, configs, seed) for configs in ("human", "gestalts", "lines", counts)]
        accuracy = pd.concat(run.accuracy for run in runs).groupby("config")["accuracy"].first()
        pairs = pd.concat([run.pairs for run in runs[:3]], ignore_index=True)
        part = pairs["group"].mask(pairs["experiment"].isin(FITTED), "shapes, fitted")
        print(f"\n{name}, seed {seed}\n{pd.crosstab(part, pairs['outcome']).to_string()}")
        print(pairs.query("outcome != 'reproduced'")[["better", "worse"]].to_numpy().tolist())
        print("r: fitted, held out, all", np.round(agreement(1 - accuracy), 3))
        print("with errors capped at chance", np.round(agreement(1 - accuracy.clip(0.5)), 3))
        print(accuracy.round(3).to_dict(), flush=True)


def variants(cases, seed):
    """The gain from one shape to seven, in points above chance, with one thing changed."""
    for name in cases or [*VARIANTS, "unlike"]:
        if name == "unlike":
            centres = {text.split()[3] for text in UNLIKE.values()}
            rows, settings = UNLIKE | {f"7_{c}": seven(c) for c in sorted(centres)}, {}
        else:
            shape, settings = VARIANTS[name]
            rows = {f"7_{shape}": seven(shape)}
        result = bipole.crowding(
            "grouping+resnet50", configs=rows, layers=LAYER, seed=seed, trials=128, **settings
        )
        accuracy = result.accuracy.set_index("config")["accuracy"]
        for row, text in rows.items():
            one, many = accuracy[f"1_{text.split()[3]}"], accuracy[row]
            gain = 100 * (max(many, 0.5) - max(one, 0.5))
            lone = accuracy["vernier"]
            print(f"{name}, {row}: {lone:.2f} {one:.2f} {many:.2f}, gain {gain:.0f}", flush=True)


def _curves(seed, length, count):
    """Noisy images of two curves and six lines, with the cue and the two far ends."""
    for number, layout, (stroke, noise) in product(range(count), LAYOUTS, STROKES):
        random = np.random.default_rng([seed, length, number, stroke])
        curves = interleaved(random, length, layout)
        image = curves.draw(stroke)[None]
        image += noise * torch.from_numpy(random.standard_normal(image.shape, np.float32))
        yield stroke, image, curves.pair[0][0], [curve[-1] for curve in curves.pair]


def _trace(model, image, cue, ends):
    """Whether the cued curve's far end is bound and the other's is not, and after which pass."""
    (scene,), (spread,) = model.from_cue(image, torch.tensor([[cue.real, cue.imag]]))
    rows, columns = np.round(np.imag(ends)).astype(int), np.round(np.real(ends)).astype(int)
    places = scene.picture(np.arange(scene.owner.size))[rows, columns]
    passes = 0
    while not spread.settled:
        passes += spread.selection[places[0]] < 0.5
        spread.step()
    own, other = spread.selection[places]
    return own >= 0.5 and other <= 0.15, passes


def curves(cases, seed):
    """The share of displays that are traced rightly, and the passes that it takes."""
    rows = []
    for length in map(int, cases or (400, 750, 1500, 3000)):
        for stroke, *display in _curves(seed, length, 40 if length == 1500 else 5):
            right, passes = _trace(Grouping(), *display)
            twin, _ = _trace(FeedforwardTwin(), *display)
            rows.append((length, stroke, right, twin, passes if right else np.nan))
    table = pd.DataFrame(rows, columns=["length", "stroke", "circuit", "twin", "passes"])
    print(table.groupby("length").mean().drop(columns="stroke").round(3))
    print(table.query("length == 1500").groupby("stroke")["circuit"].mean())
    print("r of passes with length:", table["passes"].corr(table["length"]).round(4))


def fit_twin(cases, seed):
    """The least reach that does best on curves of up to 400 px; then the best fit to people.

    That fit is to the fitted half, by how much of the central shape is left. Below 35% of it,
    the network makes next to no errors.
    """
    short = [display for n in (200, 400) for _, *display in _curves(seed, n, 10)]
    right = {
        reach: sum(_trace(FeedforwardTwin(TwinParameters(reach)), *d)[0] for d in short)
        for reach in range(70, 131, 10)
    }
    reach, scores, shown = max(right, key=right.get), {}, {}
    fitted = SHAPES[SHAPES["experiment"].isin(FITTED)]
    for configuration in named(*fitted["config"]):
        display = Display(
            Geometry(), smallest_canvas([configuration], Geometry()), (1, 1), seed=seed
        )
        (images,) = display.test(configuration, 4, 4)
        ink = (display.picture(configuration) - display.picture(VERNIER)).mean(0)
        y, x = (n // 2 for n in ink.shape)
        near = torch.zeros_like(ink)
        near[y - 9 : y + 9, x - 9 : x + 9] = 1
        shown[configuration.name] = images, ink * near
    for gain, power, fill in product((25.0, 50.0, 100.0, 200.0, 400.0), (1.0, 2.0, 3.0), (0, 8)):
        twin = FeedforwardTwin(stages := TwinParameters(reach, gain, power, fill))
        left = [float((twin(x) * w).sum() / (x * w).sum()) for x, w in shown.values()]
        scores[stages] = np.corrcoef(np.clip(left, 0.35, 1), np.log(fitted["threshold"]))[0, 1]
    best = max(scores, key=scores.get)
    print(right, best, scores[best])


def photos(cases, seed):
    """Overlap with a segment that a person drew in BSDS500, from a cue at its innermost point."""
    root, random, rows = Path(os.environ["BIPOLE_DATA"], "bsds500"), np.random.default_rng(seed), []
    for path in list_images(root / "images/val"):
        truth = io.loadmat(root / f"groundTruth/val/{path.stem}.mat")["groundTruth"]
        labels = truth[0, 0]["Segmentation"][0, 0]
        segment = labels == random.choice(
            [k for k in np.unique(labels) if (labels == k).mean() > 0.02]
        )
        depth = ndimage.distance_transform_edt(np.pad(segment, 1))[1:-1, 1:-1]
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        try:
            found = {"circuit": bipole.group(path, (x, y)) >= 0.5}
        except bipole.UserError:
            found = {"circuit": np.zeros_like(segment)}
        smooth = ndimage.median_filter(read_image(path)[0].numpy(), (1, 5, 5))
        distance = np.linalg.norm(smooth - smooth[:, y, x, None, None], axis=0)
        for tolerance in (0.1, 0.15, 0.2, 0.3):
            regions = ndimage.label(distance < tolerance)[0]
            found[f"flood fill {tolerance}"] = regions == regions[y, x]
        rows.append({k: (v & segment).sum() / (v | segment).sum() for k, v in found.items()})
    print(pd.DataFrame(rows).mean().round(3))


def speed(cases, seed):
    """`bipole.group` at 512 by 512, and testing with and without the circuit once trained."""
    drawing = interleaved(np.random.default_rng(seed), 6000)
    photo = read_image(list_images(Path(os.environ["BIPOLE_DATA"], "bsds500/images/val"))[0])
    cue = drawing.pair[0][0] * 512 / drawing.side
    for name, image, at in (
        ("drawing", drawing.draw(2)[None], (cue.real, cue.imag)),
        ("photograph", photo, (256, 256)),
    ):
        image = torch.nn.functional.interpolate(image, (512, 512), mode="bilinear")
        print(name, [_seconds(bipole.group, image, at) for _ in range(3)])
    for layers, _ in product(cases or [LAYER], range(2)):
        settings = {"layers": None if layers == "all" else layers, "trials": 32, "seed": seed}
        models = ("resnet50", "grouping+resnet50")
        print(layers, {model: _seconds(bipole.crowding, model, **settings) for model in models})


def _seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return round(time.perf_counter() - start, 2)


def pictures(cases, seed):
    """The manual's pictures."""
    folder, rows = Path("docs/pictures"), []
    names = ("3_square", "7_square", "7_alt_square_star", "3x7_star_columns", "2_cuboids")
    for configuration in named(*names):
        display = Display(Geometry(noise=0), (88, 200), (1, 1), configuration.large)
        (image,) = display.test(configuration, 1, 1)
        course = [Grouping(GroupingParameters(passes=n))(image) for n in (1, 5, 16)]
        framed = torch.nn.functional.pad(torch.cat([image, *course]), (1, 1, 1, 1), value=0.4)
        rows.append(torch.cat(list(framed[:, 0]), 1))
    write_png(folder / "grouping-passes.png", torch.cat(rows).numpy())
    drawing = interleaved(np.random.default_rng(seed), 1500)
    image, cue = 1 - drawing.draw()[None], (drawing.pair[0][0].real, drawing.pair[0][0].imag)
    shown = [overlay(image, bipole.group(image, cue, passes=n), cue) for n in (40, 160, None)]
    write_png(folder / "grouping-curves.png", np.hstack(shown))


if __name__ == "__main__":
    functions = (people, variants, curves, fit_twin, photos, speed, pictures)
    parts = {function.__name__.replace("_", "-"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--seed", type=int, default=11)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.cases, arguments.seed)
