"""What can only be seen from outside a process: hangs, crashes and stray output."""

import os
import subprocess
import sys

FORKS = """
import multiprocessing, numpy as np, torch, bipole

image = np.random.default_rng(0).random((200, 200), np.float32)

def flow():
    return bipole.flow(np.stack([image, np.roll(image, 2, 1)])).flow.numpy()

def contours():
    return bipole.contours(image)

def events():
    t, y = np.divmod(np.arange(900), 30)
    return bipole.events({"t": 5000 * t, "x": t, "y": y, "p": 0 * t}).flow

def crowding():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 8, 8), torch.nn.ReLU())
    result = bipole.crowding(network, trials=8, repeats=1, images=64, device="cpu")
    return len(str(result).splitlines())

torch.set_num_threads(2)
for task in (contours, flow, events, crowding):
    expected = task()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_allclose(pool.apply_async(task).get(120), expected, atol=0.01)
assert torch.get_num_threads() == 2
"""

FULL_DISK = """
import resource, sys, numpy as np, bipole
from bipole.cli.app import main

t, y = np.divmod(np.arange(900), 30)
np.savez("a.npz", t=5000 * t, x=t, y=y, p=0 * t)
bipole.events("a.npz", out="out", video=False)
before = open("out/flow.h5", "rb").read()
for room in (0, 1000, 4096, 10_000, len(before) - 1):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    try:
        main(["events", "a.npz", "--no-video", "--out", "out"])
    except SystemExit as stop:
        assert stop.code == 2
    assert open("out/flow.h5", "rb").read() == before
"""


def run(program, folder, **environment):
    command, env = [sys.executable, "-c", program], os.environ | environment
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_a_forked_worker_gives_the_result_of_its_parent(tmp_path):
    threads = {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    finished = run(FORKS, tmp_path, **threads)
    assert finished.returncode == 0, finished.stderr


def test_a_full_disk_under_an_hdf5_file_gives_one_line_and_keeps_the_last_result(tmp_path):
    finished = run(FULL_DISK, tmp_path, TQDM_DISABLE="1")
    assert finished.returncode == 0, finished.stderr
    assert [line[:33] for line in finished.stderr.splitlines()] == [
        "bipole: [Errno 27] File too large"
    ] * 5
