"""Damage files at random and read them: `python -m benchmarks.fuzz [READER ...] [--cases N]`.

Each reader must give a result or a `UserError` of one line, within the caps on time and memory.
The readers run in a process of their own, so a crash or a hang is reported like any other fault.
The cap on memory needs Linux. To add a reader, add an entry to `READERS`.
"""

import argparse
import io
import random
import re
import resource
import shutil
import sys
import tempfile
import threading
import traceback
from collections import Counter, deque
from collections.abc import Callable
from contextlib import redirect_stderr
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import psutil
from tqdm import tqdm

from benchmarks import fuzz_events, fuzz_pictures, fuzz_tables
from bipole.errors import UserError
from bipole.io.events import Recording
from bipole.io.flow import read_flow
from bipole.io.images import read_image
from bipole.io.video import Clip
from bipole.subjects.networks.checkpoints import read_checkpoint
from bipole.tasks.configurations import read_configurations
from bipole.tasks.plans import read_plan

SECONDS = 20
MEMORY = 4_000_000_000
"""The bytes that a reader may take beyond those of the loaded libraries."""


class Reader(NamedTuple):
    """`seeds` writes small sound files into an empty folder, and `read` reads one to its end."""

    seeds: Callable[[Path], object]
    read: Callable[[Path], object]


READERS = {
    "image": Reader(fuzz_pictures.images, read_image),
    "tiff": Reader(fuzz_pictures.tiffs, read_image),
    "stack": Reader(fuzz_pictures.stacks, lambda path: deque(Clip(path), 0)),
    "video": Reader(fuzz_pictures.videos, lambda path: deque(Clip(path), 0)),
    "flow": Reader(fuzz_pictures.flows, read_flow),
    "event-records": Reader(fuzz_events.records, lambda path: Recording(path).summary),
    "event-packets": Reader(fuzz_events.packets, lambda path: Recording(path).summary),
    "event-text": Reader(fuzz_events.texts, lambda path: Recording(path).summary),
    "event-arrays": Reader(fuzz_events.arrays, lambda path: Recording(path).summary),
    "event-hdf5": Reader(fuzz_events.hdf5, lambda path: Recording(path).summary),
    "configurations": Reader(fuzz_tables.configurations, read_configurations),
    "observers": Reader(fuzz_tables.observers, fuzz_tables.read_people),
    "plan": Reader(fuzz_tables.plans, read_plan),
    "checkpoint": Reader(fuzz_tables.checkpoints, read_checkpoint),
    "record": Reader(fuzz_tables.records, fuzz_tables.read_record),
}

_WORDS = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\0\0\0\x80", b"\1\0"]
_NUMBERS = [b"", b"0", b"-1", b"0.5", b"99999", b"1e400", b"nan", b"9" * 30, b"\xe9", b'"']


def damage(content, draw):
    """One to four changes. Half of them fall near an end, where formats keep their headers."""
    content = bytearray(content)
    for _ in range(draw.randint(1, 4)):
        size = len(content)
        near = draw.randint(0, min(size, 300))
        at = draw.choice([near, size - near, draw.randint(0, size), draw.randint(0, size)])
        length = draw.choice([1, 2, 4, 16, 200])
        match draw.choice(["byte", "byte", "bit", "word", "word", "number", "cut", "drop", "copy"]):
            case "byte":
                content[at : at + 1] = draw.randbytes(1)
            case "bit" if at < size:
                content[at] ^= 1 << draw.randrange(8)
            case "word":
                word = draw.choice(_WORDS)
                content[at : at + len(word)] = word
            case "number" if numbers := list(re.finditer(rb"[0-9]+", bytes(content))):
                content[slice(*draw.choice(numbers).span())] = draw.choice(_NUMBERS)
            case "cut":
                del content[at:]
            case "drop":
                del content[at : at + length]
            case "copy":
                content[at:at] = content[at : at + length]
    return bytes(content)


def _serve(pipe):
    tqdm.set_lock(threading.RLock())  # Its own lock would outlive a killed process.
    cap = psutil.Process().memory_info().vms + MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    pipe.send("ready")
    while True:
        name, path = pipe.recv()
        printed = io.StringIO()
        try:
            with redirect_stderr(printed):
                READERS[name].read(path)
            outcome = "read"
        except UserError as error:
            outcome = "refused" if len(str(error).splitlines()) == 1 else f"not one line: {error}"
        except Exception:
            outcome = traceback.format_exc(-3)
        pipe.send(printed.getvalue() if "Traceback" in printed.getvalue() else outcome)


class _Worker:
    """The process that reads. A new one takes the place of one that has crashed or hung."""

    process = None

    def read(self, name, path):
        if self.process is None:
            context = get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=[theirs], daemon=True)
            self.process.start()
            theirs.close()
            self.pipe.recv()
        self.pipe.send((name, path))
        try:
            if self.pipe.poll(SECONDS):
                return self.pipe.recv()
            outcome = f"no answer in {SECONDS} s"
        except EOFError:
            outcome = "the process crashed"
        self.stop()
        return outcome

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
        self.process = None


def fuzz(names, cases, seed=0, keep=None):
    """Read each seed file whole, and then `cases` damaged copies of it.

    Returns each reader's count of outcomes, and the faults. Their files are copied into `keep`.
    """
    worker, counts, faults = _Worker(), {name: Counter() for name in names}, []
    try:
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                READERS[name].seeds(Path(folder))
                for path in sorted(Path(folder).iterdir()):
                    sound = path.read_bytes()
                    for case in range(cases + 1):
                        draw = random.Random(f"{seed} {name} {path.name} {case}")
                        path.write_bytes(damage(sound, draw) if case else sound)
                        outcome = worker.read(name, path)
                        if outcome != "read" and not (case and outcome == "refused"):
                            faults.append(f"{name}, case {case} of {path.name}: {outcome}")
                            outcome = "faults"
                            if keep:
                                keep.mkdir(parents=True, exist_ok=True)
                                shutil.copy(path, keep / f"{name}-{case}-{path.name}")
                        counts[name][outcome] += 1
                    path.write_bytes(sound)
    finally:
        worker.stop()
    return counts, faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=list(READERS), help=", ".join(READERS))
    parser.add_argument("--cases", type=int, default=500, help="damaged copies of each seed file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the files that show a fault")
    options = parser.parse_args()
    counts, faults = fuzz(options.readers, options.cases, options.seed, options.keep)
    print(*faults, *(f"{name}: {dict(count)}" for name, count in counts.items()), sep="\n")
    sys.exit(bool(faults))
