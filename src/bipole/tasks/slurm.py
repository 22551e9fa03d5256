"""Running a sweep's cells as Slurm job arrays, within the cluster's limits."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path
from time import sleep
from typing import Any

from bipole.errors import UserError, require
from bipole.progress import say

_LOOK = 2
"""Seconds between looks for result files, which cost Slurm nothing."""
_FIRST_QUERY, _RAREST_QUERY = 10, 120
"""Seconds between calls of `squeue`. Its manual asks for as few as possible."""
_TOO_MANY = re.compile(r"(?i)MaxSubmit|GrpSubmit|submit limit|temporarily unavailable")


def run_on_slurm(
    run: Callable[[Any], str | None],
    cells: Sequence[Any],
    folder: Path,
    parameters: Mapping[str, Any],
) -> Iterator[str | None]:
    """What `run` returns for each cell, or why its job gave nothing. `folder` takes the logs.

    One array follows another, so that `array_parallelism` holds for the whole sweep. An array that
    is refused for its number of jobs is halved, as limits on users cannot be read beforehand.
    """
    submitit = require("submitit", "cluster")
    try:
        executor = submitit.SlurmExecutor(folder=folder)
        executor.update_parameters(**{"job_name": "bipole", "time": 240, **parameters})
    except (RuntimeError, ValueError, TypeError) as error:
        raise UserError(f"Slurm did not take the jobs: {error}") from error
    size, done = _largest_array(), 0
    while batch := cells[done : done + size]:
        try:
            with redirect_stderr(StringIO()):  # submitit prints a refusal as well as raising it.
                jobs = executor.map_array(run, batch)
        except RuntimeError as error:
            if len(batch) == 1 or not _TOO_MANY.search(str(error)):
                raise UserError(f"Slurm did not take the jobs: {error}") from error
            size = len(batch) // 2
            continue
        array = jobs[0].job_id.partition("_")[0]
        try:
            say(f"Cells {done + 1} to {done + len(batch)} of {len(cells)}: Slurm job {array}")
            _wait(jobs, array)
        except KeyboardInterrupt:
            _ask("scancel", array)
            raise
        yield from map(_outcome, jobs)
        done += len(batch)


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    """Run one of Slurm's commands, without the user's own filters, which could hide our jobs."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(command, capture_output=True, text=True, env=kept)


def _largest_array() -> int:
    """Slurm's defaults stand in for what it does not tell. Half of its jobs are left to others."""
    configuration = _ask("scontrol", "show", "config").stdout

    def setting(name: str, default: int) -> int:
        found = re.search(rf"(?i)\b{name}\s*=\s*(\d+)", configuration)
        return int(found[1]) if found else default

    size = setting("MaxArraySize", 1001)
    return max(1, min(size, setting("max_array_tasks", size), setting("MaxJobCount", 10_000) // 2))


def _wait(jobs: Sequence[Any], array: str) -> None:
    """Until every job has left its result, or Slurm has none of them any more."""
    waiting, interval, waited, queued = list(jobs), _FIRST_QUERY, 0, True
    while queued and (waiting := [job for job in waiting if not job.paths.result_pickle.exists()]):
        if waited >= interval:
            queued, waited, interval = _is_queued(array), 0, min(2 * interval, _RAREST_QUERY)
        sleep(_LOOK)
        waited += _LOOK


def _is_queued(array: str) -> bool:
    """submitit would ask `sacct`, which not all sites run. A silent controller keeps its jobs."""
    queue = _ask("squeue", "--all", "--noheader", f"--jobs={array}", "--format=%F")
    return "Invalid job id" not in queue.stderr if queue.returncode else bool(queue.stdout.strip())


def _outcome(job: Any) -> str | None:
    if job.paths.result_pickle.exists():
        with suppress(RuntimeError):
            return job.result()
    return f"Slurm job {job.job_id} was cancelled or killed; see {job.paths.stderr}"
