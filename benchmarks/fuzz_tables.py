"""Sound tables, plans, checkpoints and run records for `benchmarks.fuzz` to damage."""

import argparse
import json
import shutil

import numpy as np
import torch

import bipole
from bipole.tasks.configurations import read_configurations
from bipole.tasks.own_observers import read_observers

ROWS = {"one": "square", "three": "square square square"}


def configurations(folder):
    (folder / "plain.csv").write_text(
        "name,flankers\nrow,square square square\nplus,. star . / square@45 blob3 square@45 / . "
        "star .\n"
    )
    (folder / "varied.csv").write_text(
        "name;flankers;background;target_colour;tilt;ppd;eccentricity\n"
        "dark;circle circle circle;0,5;#000000;25;12;9deg\nplain;filled_star;;;;;\n"
    )


def observers(folder):
    (folder / "thresholds.csv").write_text(
        "name,threshold,observer,experiment\none,1200,a,x\nthree,300.5,a,x\none,900,b,x\n"
    )
    trials = (f"one,{1 + n % 4},{int(n % 4 > 0)},left,7\n" for n in range(24))
    (folder / "trials.csv").write_text(
        "config,offset,key.corr,key.keys,participant\n" + "".join(trials)
    )


def plans(folder):
    (folder / "plan.toml").write_text(
        'models = ["resnet50"]\nseeds = [0, 1]\n[settings]\nnoise = [0.1, 0.2]\ncell = "2deg"\n'
        'offsets = [1]\nbackground = 0.25\ntarget = "t"\n[slurm]\ntime = 60\n'
    )


def checkpoints(folder):
    content = {
        "model": {"weight": torch.ones(2, 3)},
        "best": np.float64(1),
        "options": argparse.Namespace(a=1),
    }
    for zipped in (True, False):
        torch.save(content, folder / f"{zipped}.pt", _use_new_zipfile_serialization=zipped)


def records(folder):
    record = {"format": 1, "command": "flow", "files": {"a.csv": "00"}, "complete": True}
    (folder / "record.json").write_text(json.dumps(record))


def read_people(path):
    return read_observers(path, read_configurations(ROWS))


def read_record(path):
    shutil.copy(path, path.with_name("run.json"))
    path.with_name("a.csv").write_text("a\n1\n")
    return bipole.load(path.parent)
