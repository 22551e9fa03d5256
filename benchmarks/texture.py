"""Pixel error of `bipole texture --regions` and of Gabor energy with k-means. Needs BIPOLE_DATA."""

import os
import time
from pathlib import Path

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq
from scipy.optimize import linear_sum_assignment

import bipole
from bipole.circuit import convolve, gabor
from bipole.io.images import list_images, read_image, to_grey
from bipole.stimuli.mosaics import mosaic


def grey(path):
    return to_grey(read_image(path))[0, 0].numpy()


def cases():
    """Parameters were chosen on even-numbered tiles and texmos2; odd tiles are held out."""
    root = Path(os.environ["BIPOLE_DATA"]) / "textures"
    tiles = [grey(path) for path in list_images(root / "brodatz")]
    shades = grey(root / "mosaics" / "texmos2.s512.tiff")
    labels = np.unique(shades, return_inverse=True)[1].reshape(shades.shape)
    return {
        "texmos2": [(grey(root / "mosaics" / "texmos2.p512.tiff"), labels)],
        "tuning mosaics": [mosaic(tiles[1::2], 2 + seed % 5, seed) for seed in range(10)],
        "held-out mosaics": [mosaic(tiles[::2], 2 + seed % 5, seed) for seed in range(100, 120)],
    }


def pixel_error(found, labels):
    """The share of wrong pixels under the best one-to-one naming of regions."""
    overlap = np.zeros((found.max() + 1, labels.max() + 1))
    np.add.at(overlap, (found, labels), 1)
    return 1 - overlap[linear_sum_assignment(-overlap)].sum() / labels.size


def gabor_k_means(image, regions, sigma):
    """Log energy at 4 scales and 6 orientations, smoothed and standardised; best of 10 starts."""
    x = torch.from_numpy(image)[None, None]
    energy = [
        torch.hypot(
            *(convolve(x, gabor(6, w, 0.56 * w, odd=odd)[:, None]) for odd in (False, True))
        )
        for w in (3, 6, 12, 24)
    ]
    features = convolve(torch.cat(energy, 1).add(1e-3).log(), sigma)[0].flatten(1).T.numpy()
    features = (features - features.mean(0)) / features.std(0)
    centres, _ = kmeans(features[::37], regions, iter=10, seed=0)
    return vq(features, centres)[0].reshape(image.shape)


METHODS = {
    "bipole": lambda image, k: bipole.texture(image, regions=k).regions,
    "feedback cut": lambda image, k: bipole.texture(image, regions=k, lesions="feedback").regions,
    "bars preset": lambda image, k: bipole.texture(image, regions=k, preset="bars").regions,
    "Gabor, SD 8": lambda image, k: gabor_k_means(image, k, 8.0),
    "Gabor, SD 16": lambda image, k: gabor_k_means(image, k, 16.0),
}


def main():
    for name, pairs in cases().items():
        for method, segment in METHODS.items():
            start = time.perf_counter()
            errors = [pixel_error(segment(x, labels.max() + 1), labels) for x, labels in pairs]
            seconds = (time.perf_counter() - start) / len(pairs)
            print(f"{name:17} {method:13} error {np.mean(errors):6.1%}  {seconds:.2f} s per image")


if __name__ == "__main__":
    main()
