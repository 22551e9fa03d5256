"""The folder that a run writes into."""

import errno
import hashlib
import json
import platform
import shutil
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from filelock import FileLock, Timeout

from bipole import __version__
from bipole.circuit.lesions import lesion_names
from bipole.errors import UserError
from bipole.io.atomic import atomic
from bipole.progress import say

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
RECORD = "run.json"
STAGE = ".bipole-partial"


def digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def read_record(folder: Path) -> dict[str, Any] | None:
    """The `run.json` of the run that wrote `folder`, or None if there is none."""
    path = folder / RECORD
    if not path.exists():
        return None
    with suppress(ValueError):
        record = json.loads(path.read_bytes())
        if isinstance(record, dict) and record.keys() >= {"format", "command", "files"}:
            if record["format"] != FORMAT:
                raise UserError(f"{path} has another format than {FORMAT}")
            if all(isinstance(record.get(key, {}), dict) for key in ("files", "replacing")):
                return record
    raise UserError(f"{path} was not written by this version of bipole; choose another --out")


class ResultFolder:
    """A context manager that collects a run's files and publishes them together.

    Files wait in a hidden subfolder. When the block ends without an error they replace the files
    of the previous run, which `run.json` lists with their digests. No other file is touched: a
    name that is taken, or a result that the user has edited, is an error. Enter the folder before
    the work starts, and name the known outputs in `expect`, so that such errors come early.
    """

    def __init__(
        self,
        out: str | Path,
        command: str,
        *,
        options: Mapping[str, object] | None = None,
        lesions: str | Iterable[str] = (),
        seed: int | None = None,
        device: object = None,
        inputs: Iterable[str | Path] = (),
        expect: Iterable[str] = (),
    ) -> None:
        self.root = Path(out).expanduser()
        self.record: dict[str, Any] = {
            "format": FORMAT,
            "command": command,
            "versions": {"bipole": __version__, "python": platform.python_version()}
            | {name: version(name) for name in ("torch", "numpy")},
            "options": dict(options or {}),
            "lesions": lesion_names(lesions),
            "seed": seed,
            "device": None if device is None else str(device),
        }
        self._inputs = {Path(path).resolve() for path in inputs}
        self._expect = list(expect)
        self._kept: set[str] = set()
        self._stage = self.root / STAGE / "files"
        self._earlier = self.root / STAGE / "earlier"
        self._lock = FileLock(self.root / STAGE / "lock", timeout=0)
        self._previous: dict[str, str] = {}

    def __enter__(self) -> Self:
        if self.root.exists() and not self.root.is_dir():
            raise UserError(f"{self.root} is a file; --out takes a folder")
        self._created = not self.root.exists()
        self._stage.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout as error:
            raise UserError(f"another run is writing to {self.root}") from error
        try:
            self._undo()
            shutil.rmtree(self._stage, ignore_errors=True)
            self._stage.mkdir()
            self._previous = self._replaceable()
            for name in self._expect:
                self._check_free(name)
        except BaseException:
            self._leave()
            raise
        return self

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> None:
        try:
            if failure is None:
                self._publish()
            elif isinstance(failure, OSError) and failure.errno == errno.ENOSPC:
                failure.filename = failure.filename or str(self.root)
        except BaseException:
            self._undo()
            raise
        finally:
            self._leave()

    def path(self, name: str) -> Path:
        """Where to write the result that will be published as `name`."""
        self._check_free(name)
        path = self._stage / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def keep(self, names: Iterable[str]) -> None:
        """Leave the previous run's files of these names, which this run has failed to make."""
        self._kept.update(names)

    def table(self, name: str, table: "pd.DataFrame") -> None:
        """Add a CSV file."""
        from bipole.io.tables import write_table  # pandas slows the start of other runs.

        write_table(table, self.path(name))

    def text(self, name: str, text: str) -> None:
        """Add a UTF-8 file."""
        self.path(name).write_text(text, encoding="utf-8")

    def check_space(self, size: int) -> None:
        """Refuse a run that would write `size` bytes to a disk with less room."""
        free = shutil.disk_usage(self.root).free
        if size > free:
            raise UserError(
                f"the results need {size / 1e9:.1f} GB, but {self.root} has {free / 1e9:.1f} GB"
            )

    def _check_free(self, name: str) -> None:
        target = self.root / name
        if (target.exists() or target.is_symlink()) and name not in self._previous:
            raise UserError(f"{target} is not bipole's to overwrite; choose another --out")

    def _replaceable(self) -> dict[str, str]:
        """The previous run's files that are still there, with their digests."""
        record = read_record(self.root)
        if record is None:
            return {}
        if record["command"] != self.record["command"]:
            raise UserError(
                f"{self.root} holds results of bipole {record['command']}; choose another --out"
            )
        found: dict[str, set[str]] = {}
        for name, written in [*record["files"].items(), *record.get("replacing", {}).items()]:
            if self._owns(self.root / name):
                found.setdefault(name, set()).add(written)
        current = {name: digest(self.root / name) for name in found}
        for name in found:
            path = self.root / name
            if path.resolve() in self._inputs:
                raise UserError(f"{path} is an input and would be replaced; choose another --out")
            if current[name] not in found[name]:
                raise UserError(f"{path} was edited after its run; move it or choose another --out")
        return current

    def _publish(self) -> None:
        staged = sorted(path for path in self._stage.rglob("*") if path.is_file())
        files = {path.relative_to(self._stage).as_posix(): digest(path) for path in staged}
        previous = self._previous = self._replaceable()
        for name in files:
            self._check_free(name)
        kept = {
            name: previous[name] for name in sorted(self._kept & previous.keys() - files.keys())
        }
        self._earlier.mkdir()
        if (self.root / RECORD).exists():
            shutil.copyfile(self.root / RECORD, self._earlier / RECORD)
        # If the swap is cut short, this record and the files set aside are enough to undo it.
        self._write_record(files=files, complete=False, replacing=previous)
        for name in previous.keys() - kept:
            _move(self.root / name, self._earlier / name)
        for name in files:
            _move(self._stage / name, self.root / name)
        self._write_record(files=files | kept, complete=True, **{"kept": [*kept]} if kept else {})
        shutil.rmtree(self._earlier)
        if kept:
            say(f"Kept from the earlier run: {', '.join(list(kept)[:10])}")

    def _undo(self) -> None:
        """Put the previous run's files back, if a swap was cut short. It may be cut short too."""
        record = read_record(self.root) if self._earlier.exists() else None
        if record and not record["complete"]:
            for name, written in record["files"].items():
                path, staged = self.root / name, self._stage / name
                if self._owns(path) and not staged.exists() and digest(path) == written:
                    _move(path, staged)
            for path in [path for path in self._earlier.rglob("*") if path.is_file()]:
                if not (target := self.root / path.relative_to(self._earlier)).exists():
                    _move(path, target)
            if (self._earlier / RECORD).exists():
                _move(self._earlier / RECORD, self.root / RECORD)
            else:
                (self.root / RECORD).unlink()
        shutil.rmtree(self._earlier, ignore_errors=True)

    def _owns(self, path: Path) -> bool:
        return path.is_file() and path.resolve().is_relative_to(self.root.resolve())

    def _write_record(self, **fields: object) -> None:
        with atomic(self.root / RECORD) as draft:
            text = json.dumps(self.record | fields, indent=2, default=_plain)
            draft.write_text(text + "\n", encoding="utf-8")

    def _leave(self) -> None:
        if not self._earlier.exists():  # Otherwise the next run has a swap to undo.
            shutil.rmtree(self._stage.parent, ignore_errors=True)
        self._lock.release()
        if self._created:
            with suppress(OSError):  # Not empty: the run has published its results.
                self.root.rmdir()


def optional_folder(
    out: str | Path | None, command: str, **details: Any
) -> AbstractContextManager[ResultFolder | None]:
    """A `ResultFolder`, or a block that yields None for a call from Python without `out`."""
    return nullcontext() if out is None else ResultFolder(out, command, **details)
