"""The manual's scoreboard: `python -m benchmarks.scoreboard`.

Given result folders of `bipole battery`, it draws those instead of running the models.
"""

import os
import sys
from pathlib import Path

import pandas as pd

import bipole
from bipole.paradigms.registry import paradigms
from bipole.report.battery import scoreboard
from bipole.subjects.networks.weights import Weights
from bipole.subjects.peers import Raft

MODELS = {
    "ResNet-50": "resnet50",
    "ViT (DeiT-tiny)": "timm:deit_tiny_patch16_224.fb_in1k",
    "Canny": "opencv:canny",
    "bipole:form": "bipole:form",
    "DIS": "opencv:dis",
    "DeepFlow": "opencv:deepflow",
    "Farnebäck": "opencv:farneback",
    "RAFT-small": "torchvision:raft_small",
    "bipole:flow": "bipole:flow",
    "bipole:motion": "bipole:motion",
}


def run():
    """RAFT's weights come from `BIPOLE_DATA` if it is set, and otherwise from torchvision."""
    models = dict(MODELS)
    if data := os.environ.get("BIPOLE_DATA"):
        models["RAFT-small"] = Raft(
            "raft_small", Weights(Path(data, "models/raft_small.safetensors"))
        )
    print(bipole.battery(models, kind="flow", out="results/scoreboard"))
    return ["results/scoreboard"]


if __name__ == "__main__":
    stored = [bipole.load(folder).tables for folder in sys.argv[1:] or run()]
    labels = {name: label for label, name in MODELS.items()} | {label: label for label in MODELS}
    effects, scores = (
        pd.concat(tables[name] for tables in stored)
        .assign(model=lambda t: t["model"].map(labels))
        .dropna(subset="model")
        for name in ("effects", "scores")
    )
    effects = effects.sort_values(
        "model", key=lambda names: names.map(list(MODELS).index), kind="stable"
    )
    figure = scoreboard(effects, scores, list(paradigms()))
    figure.savefig(Path(__file__).parents[1] / "docs/pictures/scoreboard.png", dpi=110)
    print(scores.dropna(subset="agreement").round(2).to_string(index=False))
