"""On how many fresh seeds each motion effect holds: `python -m benchmarks.motion_effects`.

Give experiments' names to run only those. With `video` first, the experiments that need no grid of
velocities run under the real-video parameters, on one seed.
Parameters were chosen on seed 0.
"""

import sys

import pandas as pd

from bipole.papers.experiment import Settings, experiments
from bipole.papers.motion import skew

SEEDS = range(101, 106)
ON_VIDEO = ("aperture", "windmill", "motion-lesions", "curveball", "hysteresis", "plaid")

if __name__ == "__main__":
    skew.VARIANTS = dict(list(skew.VARIANTS.items())[-2:])  # The effects read only these two.
    preset = sys.argv[1:2] if sys.argv[1:2] == ["video"] else []
    motion = {n: e for n, e in experiments().items() if ".motion." in e.run.__module__}
    for name in sys.argv[1 + len(preset) :] or (ON_VIDEO if preset else motion):
        runs = [
            motion[name].run(Settings(seed), *preset).effects
            for seed in (SEEDS[:1] if preset else SEEDS)
        ]
        table = pd.DataFrame([effect for effects in runs for effect in effects])
        for effect, rows in table.groupby("effect", sort=False):
            worst = rows.sort_values("holds", kind="stable")["measured"].iloc[0]
            print(f"{name}: {rows['holds'].sum()}/{len(rows)} {effect} ({worst})", flush=True)
