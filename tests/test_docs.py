"""Every code block in the README and the manual runs, or for a command, parses."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from bipole.cli.app import app
from bipole.tasks.configurations import read_configurations
from bipole.tasks.plans import read_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "DESIGN.md", *sorted((ROOT / "docs").glob("*.md"))]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pages
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)


@pages
def test_commands_and_files_parse(page, tmp_path):
    commands = get_command(app).commands
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if Path(program).name == "bipole":
            commands[words[0]].make_context(words[0], words[1:])
        elif program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        elif words[:1] == ["-m"] and words[1].startswith("benchmarks."):
            assert (ROOT / f"{words[1].replace('.', '/')}.py").is_file()
    for language, read in (("toml", read_plan), ("csv", read_configurations)):
        for block in blocks(page, language):
            (tmp_path / "file").write_text(block)
            assert read(tmp_path / "file")


@pages
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_every_name_in_the_api_reference_exists():
    names = re.findall(r"`(bipole(?:\.\w+)+)`", (ROOT / "docs/api.md").read_text())
    assert len(names) > 10
    for name in names:
        assert pkgutil.resolve_name(name)
