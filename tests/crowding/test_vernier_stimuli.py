import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bipole import UserError
from bipole.paradigms.crowding.human import published
from bipole.stimuli.crowding.canvas import smallest_canvas
from bipole.stimuli.crowding.display import Display, Stream
from bipole.stimuli.crowding.flankers import Configuration, Grid
from bipole.stimuli.crowding.geometry import Geometry
from bipole.stimuli.crowding.sets import VERNIER, built_in, named, row
from bipole.stimuli.crowding.shapes import POLYGONS

CLEAN = Geometry(noise=0)


def images(display, configuration, count=32, batch=32):
    return torch.cat(list(display.test(configuration, count, batch)))


def test_the_square_and_the_vernier_have_the_papers_sizes():
    square = Grid.parse("square").draw(CLEAN)
    assert square.shape == (16, 16)
    assert square.sum() == 60
    vernier = Display(CLEAN, (20, 20), (1, 1)).picture(VERNIER)[0]
    rows, columns = vernier.nonzero().T
    assert (rows - rows.min()).tolist() == [0, 1, 2, 3, 5, 6, 7, 8]
    assert (columns - columns.min()).tolist() == [0] * 4 + [3] * 4


def test_the_paper_has_72_configurations_and_people_47_pairs():
    assert len(built_in("paper")) == 1 + 72
    counts = published().pairs(built_in("all"))["group"].value_counts().to_dict()
    assert counts == {"shapes": 30, "gestalts": 9, "lines": 8}


def test_the_tables_are_the_published_ones(data):
    reference = data.parent / "reference"
    paper = pd.read_csv(reference / "doerig_configurations.csv").fillna("")
    assert [(c.name, str(c.flankers or "")) for c in built_in("paper")] == list(
        zip(paper["name"], paper["flankers"], strict=True)
    )
    human = pd.concat(pd.read_csv(reference / f"human_thresholds{n}.csv") for n in ("", "_more"))
    assert sorted(human["threshold_arcsec"]) == sorted(published().thresholds["threshold"])
    ours = published().thresholds.assign(
        flankers=[str(c.flankers) for c in named(*published().thresholds["config"])]
    )
    human = human.rename(columns={"threshold_arcsec": "threshold"})
    assert len(ours.merge(human, on=["flankers", "threshold"])) == 29


@given(st.floats(0.1, 4), st.integers(0, 99))
def test_a_sub_pixel_offset_is_the_distance_between_the_bars_centres(offset, seed):
    display = Display(Geometry(noise=0, offsets=(offset,)), (24, 24), seed=seed)
    drawn = images(display, VERNIER, 4)[:, 0]
    for image, trial in zip(drawn, display.trials(4).itertuples(), strict=True):
        upper, lower = (half.sum(0) for half in image.tensor_split([11 + trial.dy]))
        assert float((lower - upper) @ torch.arange(24.0)) / 4 == pytest.approx(
            trial.offset, abs=1e-4
        )


@given(st.integers(1, 40), st.integers(0, 99))
def test_the_batch_size_changes_no_image(batch, seed):
    display = Display(Geometry(jitter=1), (32, 72), seed=seed)
    assert images(display, row("star", 3), 40, batch).equal(images(display, row("star", 3), 40, 40))
    assert display.training(batch, 5)[0].equal(display.training(0, 48)[0][batch : batch + 5])


def test_trials_are_paired_balanced_and_apart_from_the_selection_trials():
    display = Display(Geometry(), (64, 136))
    trials = display.trials(256)
    assert len(trials[["offset", "dx", "dy"]].drop_duplicates()) == 256
    assert (trials["offset"] > 0).tolist() == [False, True] * 128
    added = images(display, row("square", 7)) - images(display, VERNIER)
    assert torch.allclose(added.sum((1, 2, 3)), torch.tensor(3 * 7 * 60.0), atol=0.01)
    assert not display.noise(Stream.SELECT, 0, 1).equal(display.noise(Stream.TEST, 0, 1))
    noise = display.noise(Stream.TEST, 0, 4)
    assert noise.std() == pytest.approx(0.1, rel=0.02)
    assert abs(np.corrcoef(noise[:, 0].flatten(), noise[:, 1].flatten())[0, 1]) < 0.03


@pytest.mark.parametrize("large", [False, True])
def test_a_training_vernier_is_never_touched_or_enclosed_by_flankers(large):
    display = Display(CLEAN, (88, 200) if large else (64, 136), large=large)
    drawn, right = display.training(0, 64)
    plan = np.concatenate([display._training_plan(chunk) for chunk in range(4)])
    y, x, answer, level, phase, _ = torch.tensor(plan[:, 3:]).float().T
    verniers = display.vernier(y, x, (level + 2) * (2 * answer - 1), phase)
    assert right.sum() == 32
    for image, vernier in zip(drawn[:, 0], verniers, strict=True):
        (top, left), (bottom, far) = (
            f((image - vernier).nonzero(), 0)[0] for f in (torch.min, torch.max)
        )
        assert vernier.sum() == 2 * CLEAN.bar(large)
        assert vernier[max(top - 2, 0) : bottom + 3, max(left - 2, 0) : far + 3].sum() == 0


@given(
    st.sampled_from([*POLYGONS, "blob3"]),
    st.integers(10, 30),
    st.integers(0, 5),
    st.integers(0, 90),
)
def test_the_smallest_canvas_clips_nothing(shape, cell, spacing, angle):
    geometry = Geometry(cell=cell, spacing=spacing, noise=0)
    configuration = Configuration("", Grid.parse(" ".join([f"{shape}@{angle}"] * 9)))
    display = Display(geometry, smallest_canvas([configuration], geometry))
    assert float(display.flankers(configuration)[0, 0].sum()) == pytest.approx(
        float(configuration.flankers.draw(geometry).sum()), rel=1e-5
    )


def test_clipping_is_an_error():
    with pytest.raises(UserError, match=r"7_square .* clipped"):
        Display(CLEAN, (64, 128)).flankers(row("square", 7))


def test_shapes_turn_counter_clockwise():
    upright, turned = (Grid.parse(text).draw(CLEAN) for text in ("star", "star@90"))
    assert torch.allclose(upright.rot90(), turned, atol=1e-4)


def test_stimuli_can_be_saved_as_pictures(cli, tmp_path):
    assert cli("stimuli", "--configs", "lines", "--noise", 0, "--out", tmp_path).status == 0
    files = pd.read_csv(tmp_path / "stimuli.csv").set_index("config").loc["2_equal_lines", "file"]
    left, right = (np.asarray(Image.open(tmp_path / name)) / 255 for name in files)
    assert left[..., 0].sum() == right[..., 0].sum() == 2 * 31 + 30
