"""The crowding test beside that of the released commit: time, verdicts and widths of intervals.

Both start without cached decoders, and test the same 15 displays. Finished runs that are found in
the folder of --keep are not repeated. The release's intervals covered too little, so its responses
are also judged by the present rules, which leaves only what the faster run has changed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from bipole.measure.verdicts import Judge
from bipole.paradigms.crowding import tables
from bipole.paradigms.crowding.human import published
from bipole.stimuli.crowding.sets import built_in

RELEASED = "ae01760"
ROOT = Path(__file__).parents[1]


def unpack(folder):
    archive = subprocess.check_output(["git", "archive", RELEASED, "src"], cwd=ROOT)
    subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
    return Path(folder, "src")


def run(source, arguments, out):
    """Seconds of the whole command, or NaN if its result is there already."""
    if out.exists():
        return float("nan")
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"PYTHONPATH": str(source), "BIPOLE_CACHE": cache}
        words = [sys.executable, "-m", "bipole", "crowding", *arguments, "--out", out]
        start = time.perf_counter()
        subprocess.run(words, env=settings, check=True, capture_output=True)
        return time.perf_counter() - start


def as_written(out):
    return [pd.read_csv(out / f"{name}.csv") for name in ("verdicts", "contrasts", "accuracy")]


def by_present_rules(out):
    hits, displays = {}, built_in("demo")
    trials = pd.read_csv(out / "responses.csv")
    for (layer, config), rows in trials.groupby(["layer", "config"], sort=False):
        hits.setdefault(layer, {})[config] = rows.filter(like="correct_").to_numpy(bool).T
    headline = as_written(out)[0].query("headline")["layer"].item()
    judged = tables.verdicts(Judge(), hits, displays, published(displays), headline)
    return [*judged, tables.accuracies(hits)]


def compare(label, before, now):
    calls = before[0].merge(now[0], on="layer").set_index("layer")
    old, new = (calls[f"crowding_{side}"] + "/" + calls[f"uncrowding_{side}"] for side in "xy")
    widths = []
    for first, second, key in zip(before[1:], now[1:], ("contrast", "config"), strict=True):
        both = first.merge(second, on=["layer", key])
        means = (100 * (both[f"ci_high_{s}"] - both[f"ci_low_{s}"]).mean() for s in "xy")
        widths.append("{} {:.1f} -> {:.1f}".format(key, *means))
    print(f"  {label}: {sum(old == new)} of {len(old)} layers agree; widths: {', '.join(widths)}")
    for layer in calls.index[old != new]:
        print(f"    {layer}: {old[layer]} -> {new[layer]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50"])
    parser.add_argument("--seeds", nargs="+", default=["0"])
    parser.add_argument("--layers")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        released, kept = unpack(folder), options.keep or Path(folder)
        for model in options.models:
            for seed in options.seeds:
                shared = [
                    model,
                    "--seed",
                    seed,
                    *["--layers", options.layers] * bool(options.layers),
                ]
                old, new = (kept / f"{age}_{model.split(':')[-1]}_{seed}" for age in ("old", "new"))
                before = run(released, [*shared, "--configs", "human"], old)
                now = run(ROOT / "src", [*shared, "--configs", "demo"], new)
                print(f"{model}, seed {seed}: {before:.0f} s -> {now:.0f} s, {before / now:.2f}x")
                compare("as written", as_written(old), as_written(new))
                compare("by the present rules", by_present_rules(old), by_present_rules(new))


if __name__ == "__main__":
    main()
