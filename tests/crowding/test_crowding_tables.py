"""Configurations and human thresholds as people save them."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from bipole import UserError
from bipole.paradigms.crowding.human import published
from bipole.stimuli.crowding.display import Display
from bipole.stimuli.crowding.geometry import Geometry
from bipole.tasks.configurations import read_configurations
from bipole.tasks.own_observers import read_observers
from bipole.tasks.pictures import save_stimuli

CLEAN = """name,flankers
row,square square square
plus,. star . / square@45 square square@45 / . star .
"""
SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "capitals": CLEAN.replace("square", "Square").replace("name,flankers", "Name,FLANKERS"),
    "spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "quotes": "\n".join(",".join(f'"{c}"' for c in line.split(",")) for line in CLEAN.split("\n")),
    "a title": "My displays,\n" + CLEAN,
    "empty columns": CLEAN.replace("\n", ",,\n"),
}


@pytest.fixture
def file(tmp_path):
    def write(text, name="configs.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("variant", SAVED)
def test_a_spreadsheets_file_reads_as_a_clean_one(file, variant):
    assert read_configurations(file(SAVED[variant])) == read_configurations(file(CLEAN))


def test_the_vernier_and_the_central_shape_are_always_measured(file):
    found = read_configurations(file(CLEAN))
    assert [(c.name, c.base) for c in found] == [
        ("vernier", None),
        ("1_square", None),
        ("row", "1_square"),
        ("plus", "1_square"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a,square sqare square", "row 4 .*'sqare'"),
        ("a,square / star star star / square", "row 4 .*ragged"),
        ("a,square square", "row 4 .*odd"),
        ("a,square@left", "row 4 .*degrees"),
        ("a,square,circle", "row 4 .*more cells"),
        ("square circle square", "row 4 .*fewer cells"),
        ("row,circle", "row 4: .*name of its own"),
        ("vernier,circle", "row 4: .*kept"),
        ("a,missing.png", "row 4 .*missing.png"),
        ("a," + "square " * 43, "row 4 .*at most 41"),
    ],
)
def test_a_bad_row_is_named(file, line, cause):
    with pytest.raises(UserError, match=cause):
        read_configurations(file(CLEAN + line))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(CLEAN.encode("utf-16"), "UTF-8"), ("a,b\n1,2", "header"), ("name,flankers\n", "no rows")],
)
def test_a_bad_file_names_its_cause(file, content, cause):
    with pytest.raises(UserError, match=cause):
        read_configurations(file(content))


@pytest.mark.parametrize(("paper", "pen"), [(0, 255), (0, 51), (102, 0), (102, 255)])
def test_a_picture_is_drawn_in_its_own_tones(file, tmp_path, paper, pen):
    picture = Image.new("L", (18, 18), paper)
    ImageDraw.Draw(picture).rectangle((2, 2, 15, 15), outline=pen)
    picture.save(tmp_path / "Frame.png")
    shown = read_configurations(file("name,flankers\na,Frame.png"))[1]
    drawn = Display(Geometry(), (18, 18), (1, 1)).flankers(shown)[0, 1]
    expected = torch.tensor(np.array(picture) / 255).float()
    torch.testing.assert_close(drawn, expected, atol=0.002, rtol=0)


def test_a_picture_that_would_hide_the_vernier_is_refused(file, tmp_path, cli):
    Image.new("L", (18, 18), 255).save(tmp_path / "page.png")
    run = cli("stimuli", "--configs", file("name,flankers\na,page.png"), "--out", tmp_path / "out")
    assert run.status == 2
    assert "background" in run.err


def test_every_offset_is_saved_as_a_picture(file, tmp_path):
    table = save_stimuli(tmp_path / "out", file(CLEAN), offsets=[0.5, 2, 8], noise=0)
    assert table.groupby("config")["offset"].agg(set).tolist() == [{-8, -2, -0.5, 0.5, 2, 8}] * 4
    assert len({(tmp_path / "out" / name).read_bytes() for name in table["file"]}) == 24


def test_names_of_experiments_and_displays_may_differ_in_case(file):
    text = "name,threshold,experiment\nROW,100,First\nplus,400,first.\n1_square,NA,"
    people = file(text, "human.csv")
    own = read_observers(people, read_configurations(file(CLEAN))).thresholds
    assert own[["experiment", "config"]].values.tolist() == [["First", "row"], ["First", "plus"]]


def test_the_human_set_has_30_pairs():
    displays = read_configurations("human")
    pairs = published(displays).pairs(displays)
    assert len(pairs) == 30


def test_published_thresholds_follow_the_display_and_not_its_name():
    found = published(read_configurations({"7_square": "circle", "mine": "hexagon"})).thresholds
    thresholds = found[found["config"] != "vernier"].set_index("config")["threshold"]
    assert thresholds.to_dict() == {"7_square": 1324.8, "mine": 1556.0}


@pytest.mark.parametrize(
    "text",
    [
        "name,threshold\nrow,300.5\nplus,1200",
        'name,threshold\nrow,300.5\nplus,"1,200.0"\n1_square,',
        "name;threshold\nrow;300,5\nplus;1.200,00",
        "Config;Threshold (arcsec)\r\nrow;300,5\r\nplus;1200\r\n",
        "condition,flankers,threshold_arcsec\nthree,square square square,300.5\nplus,,1200",
    ],
)
def test_users_thresholds(file, text):
    own = read_observers(file(text, "human.csv"), read_configurations(file(CLEAN))).thresholds
    assert dict(zip(own["config"], own["threshold"], strict=True)) == {"row": 300.5, "plus": 1200}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('row,"1,200"', "thousands"),
        ("rwo,3", "'rwo'"),
        ("row,-1", "above 0"),
        ("row,about 3", "number"),
    ],
)
def test_a_doubtful_threshold_is_named(file, line, cause):
    with pytest.raises(UserError, match=f"row 2: .*{cause}"):
        read_observers(
            file(f"name,threshold\n{line}", "human.csv"), read_configurations(file(CLEAN))
        )
