"""How often each 95% interval covers the truth, and how often no effect is called uncrowding.

Observers are simulated with probit noise from three sources: the trial, the decoder and both.
The trials' part is partly shared between displays, as it is when they are shown the same noise.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from bipole.measure.intervals import accuracy, mean_difference
from bipole.measure.psychometric import fit_threshold
from bipole.measure.verdicts import Judge

LEVELS = np.array([0.125, 0.25, 0.5, 1, 2, 3, 4])
SPREADS = (0.0, 0.1, 0.25, 0.5)  # The decoders' SD in probit units; 0.25 is about 8 points.
AGREEMENTS = (0.0, 0.5, 0.9)  # The share of a trial's noise that all decoders share.


def simulate(random, truths, repeats, trials, spread, agreement):
    """Hits, (displays, repeats, trials), whose expected accuracies are `truths`."""
    truths = np.array(truths, float).reshape(len(truths), 1, -1)
    shared = (random.normal(size=trials) + random.normal(size=(len(truths), 1, trials))) / 2**0.5
    own = random.normal(size=(len(truths), repeats, trials))
    noise = agreement**0.5 * shared + (1 - agreement) ** 0.5 * own
    noise += spread * random.normal(size=(len(truths), repeats, 1))
    return noise < special.ndtri(truths) * np.hypot(1, spread)


def covers(kind, random, *design):
    """One simulated run of one kind of interval."""
    if kind.startswith("accuracy"):
        truth = float(kind.split()[1])
        found = accuracy(simulate(random, [truth], *design)[0])
    elif kind.startswith("difference"):
        a, b = map(float, kind.split()[1:])
        hits = simulate(random, [a, b], *design)
        found, truth = mean_difference(1.0 * hits[0] - hits[1]), a - b
    elif kind.startswith("pooled"):
        a, b = map(float, kind.split()[1:])
        hits = dict(enumerate(simulate(random, [a, b] * 7, *design)))
        found, truth = (
            Judge().pooled(hits, [(i, i + 1) for i in range(0, 14, 2)]),
            max(a, 0.5) - max(b, 0.5),
        )
    else:
        repeats, trials, *rest = design
        levels, truth = np.tile(LEVELS, trials // 4), 1.0
        curve = 0.5 + 0.49 * -np.expm1(np.log1p(-0.25 / 0.49) * levels**1.5)
        hits = simulate(random, [curve], repeats, len(levels), *rest)[0]
        found = fit_threshold(levels, hits, int(random.integers(2**32)))
    return found.low <= truth <= found.high


def false_alarm(random, level, *design, layers=16):
    """Whether any layer of a model that ignores the number of flankers is called uncrowded."""
    for layer in range(layers):
        hits = dict(zip("vab", simulate(random, [0.99, level, level], *design), strict=True))
        alpha = 0.05 / (layers - 1) if layer else 0.05
        if Judge().verdict(hits, [("v", "b")], [("a", "b")], alpha).uncrowding == "present":
            return True
    return False


KINDS = (
    *("accuracy 0.5", "accuracy 0.75", "accuracy 0.97"),
    *("difference 0.7 0.7", "difference 0.98 0.6", "difference 0.99 0.96"),
    *("pooled 0.7 0.7", "pooled 0.7 0.5", "pooled 0.5 0.4", "pooled 0.9 0.55"),
    "threshold",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--repeats", type=int, nargs="+", default=[3, 5, 10])
    parser.add_argument("--kinds", nargs="+", default=["accuracy", "diff", "pooled", "thr", "null"])
    options = parser.parse_args()
    random, rows = np.random.default_rng(0), []
    designs = list(product(options.repeats, (64, 256), SPREADS, AGREEMENTS))
    for kind in (*KINDS, "null 0.5", "null 0.7"):
        if not kind.startswith(tuple(options.kinds)):
            continue
        runs = options.runs // {"threshold": 10, "null": 4}.get(kind.split()[0], 1)
        for design in designs:
            if kind.startswith("null"):
                good = [not false_alarm(random, float(kind[5:]), *design) for _ in range(runs)]
            else:
                good = [covers(kind, random, *design) for _ in range(runs)]
            rows.append((kind, runs, *design, np.mean(good)))
    columns = ["kind", "runs", "repeats", "trials", "spread", "agreement", "share"]
    table = pd.DataFrame(rows, columns=columns)
    print("The share of runs that cover the truth or, for null, are not called uncrowded:")
    print(table.groupby(["kind", "runs", "repeats"])["share"].agg(["mean", "min"]).round(3))
    print(table.nsmallest(8, "share").to_string(index=False))


if __name__ == "__main__":
    main()
