import ast
import subprocess
import sys
from pathlib import Path

import pytest

import bipole

ROOT = Path(bipole.__file__).parent
LEVELS = [
    {
        "errors",
        "arrays",
        "allocator",
        "devices",
        "progress",
        "event_arrays",
        "compiling",
        "forks",
        "threads",
        "__version__",
    },
    {"circuit"},
    {"models", "measure", "stimuli", "io", "data"},
    {"subjects"},
    {"paradigms"},
    {"papers"},
    {"report"},
    {"tasks"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LEVELS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    for path in ROOT.rglob("*.py"):
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for package, *rest in imports(path):
            assert package != "matplotlib" or own == "report", f"{path} draws"
            if package == "bipole" and rest and rest[0] != own:
                assert LEVEL[rest[0]] < max(LEVEL[own], 1), f"{path} imports {rest[0]}"
                assert (own, rest[0]) != ("paradigms", "models"), f"{path} knows a model"


def test_no_module_hides_a_function():
    assert not {path.stem for path in ROOT.iterdir()} & set(bipole.__all__)


@pytest.mark.parametrize(
    "program",
    [
        "import sys, bipole.cli.app, bipole.tasks.listing\n"
        "assert not {'torch', 'numpy'} & set(sys.modules)",
        "import sys; from bipole import events, flow, hazards, texture\n"
        "assert 'matplotlib' not in sys.modules",
        """
import sys, tempfile, bipole
with tempfile.TemporaryDirectory() as out:
    bipole.events(dict.fromkeys("txyp", [0, 1]), time_unit="ms", out=out)
assert not {"torch", "pandas"} & set(sys.modules)
""",
        """
import os, numba, torch
def state():
    threads = torch.get_num_threads(), numba.config.THREADING_LAYER
    return threads, torch.is_grad_enabled(), torch.get_rng_state().tolist()
torch.set_num_threads(2)
before = state()
from bipole import *
assert state() == before
if not os.fork():
    os._exit(state() != before)
assert os.wait()[1] == 0
""",
    ],
    ids=[
        "help and the list of models load no library",
        "analysing a file loads no Matplotlib",
        "events need neither torch nor pandas",
        "importing changes no global state",
    ],
)
def test_in_a_new_process(program):
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
