"""The manual builds, its Python runs, and its links and files are sound."""

import copy
import pkgutil
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import timm
import torch

import bipole
from benchmarks.tutorials import PAGES, blocks, pictures, run_page, shell_lines
from bipole.tasks.configurations import read_configurations
from bipole.tasks.plans import read_plan

ROOT = Path(__file__).parents[1]


def pages_with(pattern):
    found = [page for page in PAGES if re.search(pattern, page.read_text())]
    return pytest.mark.parametrize("page", found, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def small(tmp_path, monkeypatch):
    """An empty folder, few trials, and networks that are not downloaded."""
    monkeypatch.chdir(tmp_path)
    crowding, create = bipole.crowding, timm.create_model
    monkeypatch.setattr(bipole, "crowding", partial(crowding, trials=4, images=32, repeats=2))
    monkeypatch.setattr(timm, "create_model", lambda *a, **k: create(*a, **k | {"pretrained": 0}))


@pages_with("```python")
def test_python_blocks_run(page, small):
    names = run_page(page)
    assert all(path.exists() for path in pictures(page).values())
    if page.parent.name == "tutorials" and page.stem == "circuit":
        alone, flanked = names["circuit"].settle(names["images"])["V1"][:, 0, 64, 64]
        assert flanked > 1.2 * alone
        assert names["cell"][1, -1] < names["cell"][0, -1]  # That is without feedback.
        assert names["accuracy"] > 0.95
        assert abs(names["layer"].area("V1").column.beta_q - 4) > 0.1
        loaded = copy.deepcopy(names["network"])
        for parameter in loaded.parameters():
            parameter.data.zero_()
        loaded.load_state_dict(torch.load("network.pt"))
        assert torch.equal(names["network"](names["bars"]), loaded(names["bars"]))


@pages_with("```(sh|toml|csv)")
def test_other_commands_exist_and_files_parse(page, tmp_path):
    for program, *words in shell_lines(page):
        if program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        elif words[:1] == ["-m"] and words[1].startswith("benchmarks."):
            assert (ROOT / f"{words[1].replace('.', '/')}.py").is_file()
    for language, read in (("toml", read_plan), ("csv", read_configurations)):
        for block in blocks(page, language):
            (tmp_path / "file").write_text(block)
            assert read(tmp_path / "file")


def test_the_site_builds_strictly(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert "Decoders for each layer" in (tmp_path / "reference/api/index.html").read_text()


def test_links_outside_the_site_lead_somewhere():
    for page in ROOT.glob("*.md"):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (ROOT / target).exists(), target


def test_every_name_in_the_list_of_parts_exists():
    names = re.findall(r"`(bipole(?:\.\w+)+)`", (ROOT / "docs/reference/parts.md").read_text())
    assert len(names) > 10
    for name in names:
        assert pkgutil.resolve_name(name)
