"""Occlusion beside plain loops: the same scores, and how much sooner."""

import argparse
import time

import numpy as np
import torch

from bipole.paradigms.crowding.bench import set_up
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.observer import Observer
from bipole.paradigms.crowding.occlusion import frozen_images, occlude, paper_stimuli
from bipole.paradigms.crowding.store import Store
from bipole.stimuli.crowding.display import Stream
from bipole.subjects.names import load_module
from bipole.subjects.networks.tuning import has_bfloat16
from bipole.subjects.protocols import FeatureSubject


@torch.no_grad()
def plain_scores(subject, observer, configuration, corners, patch=6, share_layers=True):
    """The paper's score, (layers, patches), from the untuned network and one image at a time."""
    decoders = {r.layer.name: r.decoder for group in observer.store for r in group}
    deviation = torch.tensor(getattr(subject.module, "pretrained_cfg", {}).get("std", [1.0]))

    def one_pass(image, layers):
        found = []
        hooks = [
            subject.module.get_submodule(name).register_forward_hook(
                lambda _m, _i, out, name=name: found.append(decoders[name](out.flatten(2).mT)[0])
            )
            for name in layers
        ]
        subject.module(image[None] / deviation[:, None, None])
        for hook in hooks:
            hook.remove()
        return found

    def outputs(image):
        passes = [decoders] if share_layers else [[name] for name in decoders]
        return torch.stack([m for layers in passes for m in one_pass(image, layers)]).softmax(-1)

    scores = torch.zeros(len(decoders), len(corners))
    inks, noise = frozen_images(observer.bench.display, configuration)
    for image, target in zip(inks + noise, torch.tensor([[1.0, -1], [-1, 1]]), strict=True):
        original = outputs(image)
        fresh = observer.bench.display.noise(Stream.PATCH, 0, len(corners))
        for index, (y, x) in enumerate(corners):
            hidden, place = image.clone(), np.s_[:, y : y + patch, x : x + patch]
            hidden[place] = fresh[index][place]
            scores[:, index] += ((outputs(hidden) - original) @ target).mean(1) / 2
    return scores.numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="resnet50")
    subject = FeatureSubject("model", load_module(parser.parse_args().model))
    squares = paper_stimuli()[2]
    rates = {}
    for precision in ("bfloat16", "float32")[not has_bfloat16(torch.device("cpu")) :]:
        # Time and agreement do not depend on how long the decoders have trained.
        observer = Observer(
            Store(set_up(subject, [squares], Design(precision=precision, images=160)))
        )
        list(observer.store)
        start = time.perf_counter()
        found = occlude(observer, [squares])[squares.name]
        images = 2 * sum(map(len, found.occluders.values()))
        rates[f"bipole, {observer.bench.network.precision}"] = images / (
            time.perf_counter() - start
        )
    corners = found.occluders["patch"].corners
    plain_scores(subject, observer, squares, corners[:1])
    for label, count, share in (("a pass per patch", 100, True), ("and per layer", 3, False)):
        start = time.perf_counter()
        plain = plain_scores(subject, observer, squares, corners[:count], share_layers=share)
        rates[f"plain loop, {label}"] = 2 * (count + 1) / (time.perf_counter() - start)
        error = np.abs(plain - found.scores["patch"].probability[:, :count]).max()
        print(f"largest difference from the plain loop, {label}: {error:.1e}")
    for label, rate in rates.items():
        print(
            f"{label}: {rate:.1f} patches/s; default ÷ this {next(iter(rates.values())) / rate:.1f}"
        )


if __name__ == "__main__":
    main()
