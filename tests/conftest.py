import os
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from bipole.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests' decoders out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIPOLE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public test files."""
    if not os.environ.get("BIPOLE_DATA"):
        pytest.skip("BIPOLE_DATA is not set")
    return Path(os.environ["BIPOLE_DATA"])


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("flow", a, b, "--out", folder)`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code, *capsys.readouterr())

    return run
