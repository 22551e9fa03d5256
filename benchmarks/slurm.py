"""Check sweeps on a real one-node Slurm, which this script starts on loopback and stops again.

Its partition is hidden, and its job arrays are smaller than the sweep. It needs root and
Debian's slurmctld, slurmd, slurm-client and munge.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PLAN = """
models = ["toy_networks.py:reader", "toy_networks.py:convnet"]
seeds = [0, 1]
[settings]
trials = 16
repeats = 2
images = 160
[slurm]
time = 10
"""
CONFIG = """
ClusterName=bipole
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
KillWait=2
MaxArraySize=3
NodeName={host} NodeAddr=127.0.0.1 CPUs=1
PartitionName=main Nodes={host} Default=YES State=UP Hidden=YES
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def wait_for(condition, what):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.3)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def cluster(root):
    host, ports = socket.gethostname().partition(".")[0], (free_port(), free_port())
    (root / "slurm.conf").write_text(CONFIG.format(host=host, ports=ports, root=root))
    (root / "munge.key").write_bytes(os.urandom(128))
    (root / "munge.key").chmod(0o600)
    os.environ["SLURM_CONF"] = str(root / "slurm.conf")
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge = ["munged", "-F", "-f", *(f"--{k}={root}/munge.{v}" for k, v in files.items())]
    with ExitStack() as stack:
        log = stack.enter_context((root / "daemons.log").open("w"))
        for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D"]):
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            wait_for((root / "munge.socket").exists, "munged did not start")
        wait_for(lambda: output("sinfo", "-ah", "-o", "%t") == ["idle"], "the node is not idle")
        # A job's processes outlive its result for a moment, and hang if the daemons go first.
        stack.callback(wait_for, lambda: not output("squeue", "-ah"), "a job does not end")
        yield


def main():
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        shutil.copy(Path(__file__).parents[1] / "tests/crowding/toy_networks.py", root)
        (root / "plan.toml").write_text(PLAN)

        def sweep(out, *options):
            command = [sys.executable, "-m", "bipole", "sweep", "plan.toml", "--out", out]
            environment = os.environ | {"BIPOLE_CACHE": str(root / f"{out}-cache")}
            return subprocess.Popen(
                [*command, "--device", "cpu", *options], cwd=root, env=environment
            )

        assert sweep("local", "--local").wait() == 0
        with cluster(root):
            first = sweep("cluster")
            running = wait_for(
                lambda: output("squeue", "-ah", "-t", "R", "-o", "%i"), "no job runs"
            )
            output("scancel", running[0])
            assert first.wait() == 1, "the cancelled cell should be reported"
            assert sweep("cluster").wait() == 0
        tables = [path.name for path in (root / "local").glob("*.csv")]
        for table in tables:
            assert (root / "local" / table).read_bytes() == (root / "cluster" / table).read_bytes()
        print(
            f"After one job was cancelled and rerun, all {len(tables)} tables equal the local ones."
        )


if __name__ == "__main__":
    main()
