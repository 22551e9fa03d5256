"""Kill a run at random moments, and check that it resumes to the tables of an unbroken one."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = f"{Path(__file__).parents[1]}/tests/crowding/toy_networks.py:convnet"
# The command line, with checkpoints close enough together for a short run.
PROGRAM = """
import bipole.io.cache, bipole.cli.app, bipole.tasks.crowding
bipole.io.cache.CHECKPOINT_SECONDS = 0.2
print(flush=True)
bipole.cli.app.main()
"""
OPTIONS = "--protocol paper --canvas 64x136 --images 6400 --trials 128 --repeats 2 --device cpu"


def start(root, name, cache):
    command = [sys.executable, "-c", PROGRAM, "crowding", MODEL, *OPTIONS.split()]
    run = subprocess.Popen(
        [*command, "--out", root / name],
        env=os.environ | {"BIPOLE_CACHE": str(root / cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    run.stdout.readline()
    return run


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def main():
    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        run, began = start(root, "unbroken", "a"), time.monotonic()
        assert run.wait() == 0
        seconds = time.monotonic() - began
        for _ in range(10):
            run = start(root, "killed", "b")
            time.sleep(draw.uniform(0.04, 0.16) * seconds)
            assert run.poll() is None, "the run ended before it could be killed"
            run.kill()
            run.wait()
        assert start(root, "killed", "b").wait() == 0
        assert tables(root / "killed") == tables(root / "unbroken")
        print("Killed 10 times: the same tables.")
        assert [run.wait() for run in [start(root, out, "c") for out in ("x", "y")]] == [0, 0]
        assert tables(root / "x") == tables(root / "y") == tables(root / "unbroken")
        print("Two runs at once on one cache: the same tables.")


if __name__ == "__main__":
    main()
