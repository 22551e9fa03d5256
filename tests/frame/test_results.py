import errno
import itertools
import json
import threading
from pathlib import Path

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bipole import UserError
from bipole.io.cache import Cache
from bipole.io.results import ResultFolder
from bipole.io.tables import _inert


def write(out, command="flow", **files):
    with ResultFolder(out, command) as folder:
        for name, text in files.items():
            folder.text(name, text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != "run.json"}


def test_a_new_run_replaces_the_old_and_keeps_the_users_files(tmp_path):
    write(tmp_path, a="1", b="1")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, b="2", c="2")
    assert contents(tmp_path) == {"b": "2", "c": "2", "notes": "mine"}
    assert json.loads((tmp_path / "run.json").read_text())["format"] == 1


@pytest.mark.parametrize("name", ["a", "b", "run.json"])
def test_a_file_that_the_user_wrote_or_edited_is_never_lost(tmp_path, name):
    write(tmp_path, a="1")
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=name):
        write(tmp_path, b="2")
    assert (tmp_path / name).read_text() == "mine"


def test_another_commands_results_and_a_runs_inputs_are_kept(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(UserError, match="bipole flow"):
        write(tmp_path, "contours", b="2")
    with pytest.raises(UserError, match="is an input"):
        ResultFolder(tmp_path, "flow", inputs=[tmp_path / "a"]).__enter__()
    assert contents(tmp_path) == {"a": "1"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_run_leaves_the_earlier_results_whole(tmp_path, failure):
    write(tmp_path, a="1")
    with pytest.raises(type(failure)), ResultFolder(tmp_path, "flow") as folder:
        folder.text("a", "2")
        raise failure
    assert contents(tmp_path) == {"a": "1"}


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("moves", range(6))
def test_a_swap_that_is_cut_short_is_undone(tmp_path, monkeypatch, moves, killed):
    write(tmp_path, a="1", b="1")
    record, replace, count = (tmp_path / "run.json").read_text(), Path.replace, itertools.count()

    def move(old, new):
        if (done := next(count)) == moves or (killed and done > moves):
            raise KeyboardInterrupt
        return replace(old, new)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", move)
        write(tmp_path, b="2", c="2")
    if killed:  # Nothing could be moved back, so the next run does that first.
        with pytest.raises(ZeroDivisionError), ResultFolder(tmp_path, "flow"):
            raise ZeroDivisionError
    assert contents(tmp_path) == {"a": "1", "b": "1"}
    assert (tmp_path / "run.json").read_text() == record


def test_a_rerun_keeps_the_result_of_an_input_that_fails(tmp_path, cli):
    for name in "ab":
        Image.radial_gradient("L").resize((32, 32)).save(tmp_path / f"{name}.jpg")
    command = ("contours", tmp_path / "a.jpg", tmp_path / "b.jpg", "--out", tmp_path / "out")
    cli(*command)
    earlier = (tmp_path / "out/b.png").read_bytes()
    (tmp_path / "b.jpg").write_text("x")
    assert [cli(*command).status for _ in range(2)] == [2, 2]
    assert (tmp_path / "out/b.png").read_bytes() == earlier
    assert json.loads((tmp_path / "out/run.json").read_text())["kept"] == ["b.png"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with ResultFolder(tmp_path, "flow"), pytest.raises(UserError, match="another run"):
        write(tmp_path, a="1")


def test_runs_that_share_the_cache_only_see_whole_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("BIPOLE_CACHE", str(tmp_path))
    seen = []

    def work(value):
        for _ in range(15):
            Cache().save("key", torch.full((50_000,), value))
            seen.append(Cache().load("key").unique().numel())

    threads = [threading.Thread(target=work, args=(value,)) for value in (1.0, 2.0)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [1] * 30
    assert [path.name for path in tmp_path.iterdir()] == ["key.pt"]


@given(st.text("=+-@ \ta1"))
def test_no_cell_starts_a_formula(text):
    assert not _inert(text).lstrip(" ").startswith(("=", "+", "-", "@", "\t"))
    assert _inert(text).endswith(text)


def test_tables_write_true_and_false_and_leave_numbers_alone(tmp_path):
    with ResultFolder(tmp_path, "flow") as folder:
        folder.table("t.csv", pd.DataFrame({"yes": [True, False], "n": [-1.5, 2]}))
    assert (tmp_path / "t.csv").read_text() == "yes,n\ntrue,-1.5\nfalse,2.0\n"


def test_one_lesion_is_recorded_by_its_whole_name(tmp_path):
    with ResultFolder(tmp_path, "crowding", lesions="feedback"):
        pass
    assert json.loads((tmp_path / "run.json").read_text())["lesions"] == ["feedback"]
