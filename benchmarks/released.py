"""The crowding test beside that of the released commit: time, verdicts and widths of intervals.

Both start without cached decoders, and test the same 15 displays. Finished runs that are found in
the folder of --keep are not repeated.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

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


def width(out, table):
    """The mean width of a table's intervals, in points."""
    rows = pd.read_csv(out / f"{table}.csv")
    return 100 * (rows["ci_high"] - rows["ci_low"]).mean()


def compare(old, new):
    before, now = (pd.read_csv(out / "verdicts.csv", index_col="layer") for out in (old, new))
    calls = [table["crowding"] + "/" + table["uncrowding"] for table in (before, now)]
    changed = calls[0] != calls[1]
    print(f"  {sum(~changed)} of {len(changed)} layers have the same verdicts")
    for layer in changed.index[changed]:
        print(f"    {layer}: {calls[0][layer]} -> {calls[1][layer]}")
    for table in ("accuracy", "contrasts"):
        print(f"  intervals of {table}: {width(old, table):.1f} -> {width(new, table):.1f} points")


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
                compare(old, new)


if __name__ == "__main__":
    main()
