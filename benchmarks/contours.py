"""Score the contour model, its lesions and Canny on BSDS500's val split with pyEdgeEval.

Needs BIPOLE_DATA and the `bench` extra. Matching takes about 0.4 s per image and threshold.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import cv2
import numpy as np
from pyEdgeEval.common.binary_label.evaluate_boundaries import (
    evaluate_boundaries_threshold_multiple_gts as match,
)
from pyEdgeEval.common.metrics import compute_rec_prec_f1, interpolated_max_scores

import bipole
from benchmarks import bsds
from bipole.io.images import to_grey


def canny(image):
    """OpenCV's Canny after a blur of SD 2; strength is the highest threshold passed."""
    grey = cv2.GaussianBlur(to_grey(image)[0, 0].numpy(), (0, 0), 2)
    dx, dy = ((4000 * cv2.Sobel(grey, cv2.CV_32F, k, 1 - k)).astype(np.int16) for k in (1, 0))
    levels = np.geomspace(50, 4000, 60)
    return np.mean([cv2.Canny(dx, dy, 0.4 * t, t, L2gradient=True) > 0 for t in levels], 0)


def as_saved(image, **options):
    """The model's map at the 8 bits that the command writes."""
    return (bipole.contours(image, **options)[0, 0].cpu().numpy() * 255).round() / 255


METHODS = {
    "bipole": as_saved,
    "feedback cut": lambda image: bipole.contours(image, lesions="feedback")[0, 0].cpu().numpy(),
    "bars preset": lambda image: bipole.contours(image, preset="bars")[0, 0].cpu().numpy(),
    "Canny": canny,
}


def thresholds_for(maps, truths, count):
    """Thresholds on either side of the greedy optimum, from 0.8 to 1.4 times its pixels."""
    heights = np.sort(np.concatenate([m[m > 0] for m in maps]))[::-1]
    kept = (heights >= bsds.greedy_ods(maps, truths)[1]).sum() * np.geomspace(0.8, 1.4, count)
    return np.unique(heights[kept.astype(int).clip(max=len(heights) - 1)]).astype(float)


def score(maps, truths, count, workers):
    thresholds = thresholds_for(maps, truths, count)
    people = [list(drawn.astype(np.uint8)) for drawn in truths]
    counts = np.sum(list(workers.map(partial(match, thresholds), maps, people)), 0)
    recall, precision, _ = compute_rec_prec_f1(*counts)
    return interpolated_max_scores(thresholds, recall, precision)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--thresholds", type=int, default=3)
    parser.add_argument("--every", type=int, default=1, help="Take every n-th image only.")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    images, truths = zip(*bsds.load("val")[:: options.every], strict=True)
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as workers:
        for name in options.methods:
            maps = [METHODS[name](image) for image in images]
            threshold, recall, precision, f = score(maps, truths, options.thresholds, workers)
            print(
                f"{name:14} ODS {f:.4f}  (recall {recall:.3f}, precision {precision:.3f}, "
                f"threshold {threshold:.3f}, {len(maps)} images)",
                flush=True,
            )


if __name__ == "__main__":
    main()
