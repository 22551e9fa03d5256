"""Folders that earlier releases wrote. The archive of each format is never regenerated."""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import bipole
from bipole.io.results import ResultFolder


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.tar.xz"), tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize(("command", "count"), [("crowding", 7), ("reproduce", 2)])
def test_a_folder_of_format_1_opens_with_all_its_tables_and_columns(released, command, count):
    stored = bipole.load(released / command)
    assert len(stored.tables) == count
    for name, table in stored.tables.items():
        header, *rows = csv.reader((released / command / f"{name}.csv").read_text().splitlines())
        assert (list(table), len(table)) == (header, len(rows))


def test_a_new_run_replaces_it_and_has_all_its_columns(released):
    before = bipole.load(released / "reproduce").tables
    bipole.reproduce("column", out=released / "reproduce")
    for name, table in bipole.load(released / "reproduce").tables.items():
        assert set(table) >= set(before[name])


def test_text_comes_back_as_it_was_typed(tmp_path):
    table = pd.DataFrame({"config": ["=1+1", "NA", "007", "-x", "'a"], "headline": True})
    with ResultFolder(tmp_path, "crowding") as folder:
        folder.table("t.csv", table)
    assert bipole.load(tmp_path).tables["t"].to_dict() == table.to_dict()


@pytest.mark.parametrize("change", [{"format": 2}, {"files": ["a"]}, {"complete": False}])
def test_a_record_that_cannot_be_trusted_is_named(released, change):
    path = released / "crowding/run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(bipole.UserError, match="crowding"):
        bipole.load(path.parent)
