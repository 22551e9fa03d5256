"""Sweeps against scripts that stand in for Slurm's commands. A job runs when the sweep waits."""

import os
import pickle

import pytest

import bipole
from bipole.errors import UserError
from bipole.tasks import slurm

SCRIPTS = {
    "srun": "",
    "scancel": "",
    "scontrol": 'echo "$CONFIG"',
    "sbatch": """
last=$(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' "$1")
if [ "${last:-0}" -ge "$LIMIT" ]; then echo "sbatch: error: $REFUSAL" >&2; exit 1; fi
echo $((${last:-0} + 1)) >> "$HERE/arrays"
echo "Submitted batch job $(wc -l < "$HERE/arrays")"
""",
    "squeue": """
if [ -e "$HERE/down" ]; then echo "Unable to contact slurm controller" >&2; exit 1; fi
if [ ! -e "$HERE/queued" ]; then echo "Invalid job id specified" >&2; exit 1; fi
case "$*$SQUEUE_PARTITION" in *other) ;; *--all*|*--jobs*) echo 1 ;; esac
""",
}


class Cluster:
    """Its partition is hidden. `tick` is called with the seconds that the sweep has waited."""

    def __init__(self, root):
        self.root, self.folder, self.seconds = root, root / "slurm", 0
        self.tick = lambda seconds: self.work()

    def sleep(self, seconds):
        self.seconds += seconds
        self.tick(self.seconds)

    def work(self, skip=()):
        for path in self.folder.glob("*_submitted.pkl"):
            job = path.name.removesuffix("_submitted.pkl")
            if job not in skip:
                result = "success", pickle.loads(path.read_bytes()).result()
                (self.folder / f"{job}_0_result.pkl").write_bytes(pickle.dumps(result))
            path.unlink()

    def lines(self, name):
        return (self.root / name).read_text().splitlines()

    def run(self, count):
        return list(slurm.run_on_slurm(str, range(count), self.folder, {"partition": "hidden"}))


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    for name, script in SCRIPTS.items():
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$*" >> "$HERE/{name}.calls"\n{script}\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    settings = {"HERE": tmp_path, "LIMIT": 1001, "REFUSAL": "Invalid job array specification"}
    for name, value in (settings | {"CONFIG": "MaxArraySize = 1001"}).items():
        monkeypatch.setenv(name, str(value))
    cluster = Cluster(tmp_path)
    monkeypatch.setattr(slurm, "sleep", cluster.sleep)
    return cluster


@pytest.mark.parametrize(
    ("configuration", "count", "arrays"),
    [
        ("MaxArraySize            = 1001\nMaxJobCount             = 10000", 1100, [1001, 99]),
        ("MaxArraySize = 9\nSchedulerParameters = bf_continue,max_array_tasks=4", 9, [4, 4, 1]),
        ("MaxArraySize = 9\nMaxJobCount = 10", 7, [5, 2]),
        ("MaxArraySize = 0", 2, [1, 1]),
    ],
)
def test_cells_are_split_under_the_limits(cluster, monkeypatch, configuration, count, arrays):
    monkeypatch.setenv("CONFIG", configuration)
    assert cluster.run(count) == [str(cell) for cell in range(count)]
    assert [int(line) for line in cluster.lines("arrays")] == arrays


def test_an_array_over_a_users_limit_is_halved_and_other_refusals_are_named(
    cluster, monkeypatch, capsys
):
    monkeypatch.setenv("LIMIT", "3")
    with pytest.raises(UserError, match="Invalid job array"):
        cluster.run(10)
    assert capsys.readouterr().err == ""
    monkeypatch.setenv("REFUSAL", "QOSMaxSubmitJobPerUserLimit")
    assert cluster.run(6) == list("012345")
    assert cluster.lines("arrays") == ["3", "3"]


@pytest.mark.parametrize("state", ["queued", "down"])
def test_hidden_jobs_are_awaited_with_few_queries(cluster, monkeypatch, state):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    (cluster.root / state).touch()
    cluster.tick = lambda seconds: seconds >= 3600 and cluster.work()
    assert cluster.run(2) == ["0", "1"]
    assert 0 < len(cluster.lines("squeue.calls")) < 35


def test_a_job_that_leaves_the_queue_without_a_result_fails_its_own_cell(cluster):
    cluster.tick = lambda seconds: cluster.work(skip=["1_1"])
    first, second, third = cluster.run(3)
    assert (first, third) == ("0", "2")
    assert "job 1_1 was cancelled or killed" in second


def test_an_interrupt_cancels_the_array_with_one_call(cluster):
    def interrupt(seconds):
        raise KeyboardInterrupt

    cluster.tick = interrupt
    with pytest.raises(KeyboardInterrupt):
        cluster.run(5)
    assert cluster.lines("scancel.calls") == ["1"]


def test_a_sweep_merges_the_cells_of_all_its_arrays(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("CONFIG", "MaxArraySize = 2")
    (tmp_path / "plan.toml").write_text('experiment = "column"\nseeds = [1, 2, 3]\n[slurm]')
    cluster.folder = tmp_path / "out" / "slurm"
    result = bipole.sweep(tmp_path / "plan.toml", tmp_path / "out", device="cpu")
    assert set(result.tables["effects"]["seed"]) == {1, 2, 3}
    assert cluster.lines("arrays") == ["2", "1"]
