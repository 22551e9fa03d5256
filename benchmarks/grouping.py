"""The grouping circuit on displays that it was not designed on, and its harm to photos."""

import argparse
import os
from pathlib import Path

import torch
from torchvision.transforms import functional

import bipole
from bipole.io.images import list_images, read_image
from bipole.models.grouping import Grouping
from bipole.subjects.names import load_module

CASES = {
    "20 random closed shapes": {
        "configs": {f"7_blob{seed}": f"blob{seed} " * 7 for seed in range(1001, 1021)}
    },
    "cell 14": {"cell": 14},
    "cell 22": {"cell": 22},
    "cell 28": {"cell": 28},
    "gaps of 4": {"spacing": 4},
    "jitter 1": {"jitter": 1},
    "noise 0.2": {"noise": 0.2},
}
LAYER = "layer2.3"


def generalisation(cases, **settings):
    for name in cases or CASES:
        result = bipole.crowding(
            "grouping+resnet50", **{"configs": "human"} | settings | CASES[name]
        )
        accuracy = result.accuracy.query("headline").set_index("config")["accuracy"]
        sevens = [c for c in accuracy.index if c.startswith("7_") and "alt" not in c]
        gains = [accuracy[c] - max(accuracy[f"1{c[1:]}"], 0.5) for c in sevens]
        print(f"{name}: {sum(g >= 0.05 for g in gains)} of {len(gains)} shapes gain.", result)


@torch.no_grad()
def photos():
    """How often ResNet-50's top class changes, with ImageNet's usual resizing and crop."""
    network, circuit, changed = load_module("resnet50"), Grouping(), []
    scaling = network.pretrained_cfg["mean"], network.pretrained_cfg["std"]
    for path in list_images(Path(os.environ["BIPOLE_DATA"], "bsds500/images/val")):
        image = functional.center_crop(functional.resize(read_image(path), 256), 224)
        both = functional.normalize(torch.cat([image, circuit(image)]), *scaling)
        changed.append(network(both).argmax(1).diff().item() != 0)
    print(f"the top class changes on {sum(changed)} of {len(changed)} photos")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["generalisation", "photos"])
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--device")
    parser.add_argument("--layer", default=LAYER)
    parser.add_argument("--seed", type=int, default=11)
    arguments = parser.parse_args()
    if arguments.part == "photos":
        photos()
    else:
        generalisation(
            arguments.cases,
            device=arguments.device,
            seed=arguments.seed,
            layers=arguments.layer,
            trials=128,
        )
