import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bipole
from bipole.io.images import write_png
from bipole.tasks import sweep as sweeping
from bipole.tasks.plans import read_plan

PLAN = """
models = ["nets.py:reader", "nets.py:uncrowded"]
seeds = [0, 1]

[settings]
configs = "rows.csv"
trials = 32
repeats = 1
images = 480
"""


@pytest.fixture
def plan(tmp_path):
    shutil.copy(Path(__file__).with_name("toy_networks.py"), tmp_path / "nets.py")
    with (tmp_path / "nets.py").open("a") as nets:
        nets.write("\ndef uncrowded():\n    return Swayed(0.0, 1.0)\n")
    (tmp_path / "rows.csv").write_text("name,flankers\nNA," + "square " * 7)

    def write(text=PLAN):
        (tmp_path / "plan.toml").write_bytes(text.encode())
        return tmp_path / "plan.toml"

    return write


def test_a_sweep_ranks_models_names_failures_and_reruns_only_what_is_missing(
    plan, cli, tmp_path, monkeypatch
):
    out = tmp_path / "out"
    run = cli("sweep", plan(PLAN.replace('["nets', '["nets.py:broken", "nets')), "--out", out)
    assert run.status == 1
    assert "4 of 6 cells" in run.out
    assert "Failed, nets.py_broken-seed1" in (out / "report.html").read_text()
    ranking = pd.read_csv(out / "ranking.csv")
    assert ranking["model"].tolist() == ["nets.py:uncrowded", "nets.py:reader"]
    assert ranking["agreement"].tolist() == [1, 0]
    before = (out / "accuracy.csv").read_text()
    assert ",NA," in before

    shutil.rmtree(next((out / "cells").glob("*reader-seed1*")))
    ran, run_cell = [], sweeping.run_cell
    monkeypatch.setattr(sweeping, "run_cell", lambda c, **kw: ran.append(c) or run_cell(c, **kw))
    assert not bipole.sweep(plan(), out).failed
    assert [(cell.subject, cell.seed) for cell in ran] == [("nets.py:reader", 1)]
    assert (out / "accuracy.csv").read_text() == before


def test_any_experiment_can_be_swept(plan, tmp_path):
    result = bipole.sweep(plan('experiment = "column"\nseeds = [1, 2]'), tmp_path / "out")
    assert set(result.tables["effects"]["seed"]) == {1, 2}


def test_lists_are_crossed_unless_they_are_one_value(plan):
    cells = read_plan(
        plan(PLAN + 'noise = [0.1, 0.2]\nlayers = ["a", "b"]\noffsets = [[2], [3]]')
    ).cells
    assert len({cell.name for cell in cells}) == 2 * 2 * 2 * 2
    assert list(cells[0].labels) == ["seed", "noise", "offsets"]


def test_an_edited_file_makes_new_cells_and_a_resaved_plan_does_not(plan, tmp_path):
    cells = read_plan(plan()).cells
    assert read_plan(plan("\ufeff" + PLAN.replace("\n", "\r\n"))).cells == cells
    (tmp_path / "rows.csv").write_text("name,flankers\na,star")
    assert not {cell.name for cell in cells} & {cell.name for cell in read_plan(plan()).cells}


def test_an_edited_picture_of_a_shape_makes_new_cells(plan, tmp_path):
    (tmp_path / "rows.csv").write_text("name,flankers\na,own.png")
    names = []
    for picture in (np.eye(9), np.eye(9)[::-1]):
        write_png(tmp_path / "own.png", picture)
        names.append({cell.name for cell in read_plan(plan()).cells})
    assert not names[0] & names[1]


def test_files_under_the_home_folder_are_watched_too(plan, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path, names = (
        plan(PLAN.replace("rows.csv", "~/rows.csv").replace("nets.py", "~/nets.py")),
        set(),
    )
    for file in ("rows.csv", "nets.py", "rows.csv"):
        with (tmp_path / file).open("a") as edited:
            edited.write("\n")
        names.add(read_plan(path).cells[0].name)
    assert len(names) == 3


def test_a_folder_does_not_hide_the_set_of_its_name(plan, tmp_path):
    (tmp_path / "shapes").mkdir()
    assert (
        read_plan(plan(PLAN.replace("rows.csv", "shapes"))).cells[0].settings["configs"] == "shapes"
    )


def test_displays_without_human_pairs_are_ranked_too(plan, tmp_path):
    (tmp_path / "rows.csv").write_text("name,flankers\na,blob1")
    result = bipole.sweep(plan(PLAN.replace("[0, 1]", "0")), tmp_path / "out")
    assert result.tables["ranking"]["pairs"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("models = [", "plan.toml"),
        ('model = "resnet50"', "unknown key 'model'"),
        ("seeds = [1]", "models must be"),
        (PLAN + "seeds = [3]", "belongs above"),
        (PLAN + "seed = 3", "seeds above"),
        (PLAN + 'precision = "fp32"', "unknown precision"),
        (PLAN + "noies = 1", "unknown setting"),
        (PLAN + 'cell = "18 cubits"', "unknown unit"),
        (PLAN + 'thresholds = "no"', "takes bool"),
        (PLAN + f"spacing = {list(range(100))}\ncell = {list(range(10, 110))}", "at most 10,000"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(plan, text, cause):
    with pytest.raises(bipole.UserError, match=cause):
        read_plan(plan(text))
