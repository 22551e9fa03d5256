"""Run the tutorials as they are written, time them, and renew their pictures.

python -m benchmarks.tutorials [NAME...]
"""

import os
import re
import shlex
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [*sorted(DOCS.parent.glob("*.md")), *sorted(DOCS.rglob("*.md"))]


def blocks(page, language):
    """The page's code blocks in one language."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def shell_lines(page):
    """The words of each of the page's shell commands."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def run_page(page):
    """Run the page's Python in the current folder, and return the names that it defines."""
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)
    return names


def pictures(page):
    """The files that a tutorial saves, by the names under which the page shows them."""
    shown = re.findall(r"pictures/(tutorial-(\w+)\.png)", page.read_text())
    return {name: Path(f"{stem}.png") for name, stem in shown}


if __name__ == "__main__":
    for page in sorted((DOCS / "tutorials").glob("*.md")):
        if page.stem in (sys.argv[1:] or [page.stem]):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                os.environ["BIPOLE_CACHE"], start = f"{folder}/cache", time.perf_counter()
                run_page(page)
                print(f"{page.stem}: {time.perf_counter() - start:.0f} s", flush=True)
                for name, saved in pictures(page).items():
                    Image.open(saved).save(DOCS / "pictures" / name, optimize=True)
