"""A two-area circuit in which feedback favours the bar that continues a contour."""

import torch

from bipole import circuit as c
from bipole.stimuli.bars import flanked_bar

v1 = c.Area(c.Column(feedback_gain=30, beta_q=100), filter=torch.abs, pool=c.Pool(sigma=14))
v2 = c.Area(c.Column(alpha=0.1), filter=c.Bipole(c.bipole_lobes(8, reach=12, gap=3)))
wiring = [
    c.Projection("input", "V1", c.Kernel(c.gabor(8, wavelength=5, sigma=2.2)[:, None])),
    c.Projection("V1", "V2", c.Shrink(2)),
    c.Projection("V2", "V1", modulates=True),
]
circuit = c.Circuit({"V1": v1, "V2": v2}, wiring)

images = torch.cat([flanked_bar(0, [0]), flanked_bar(0, range(-3, 4))])
intact = circuit.settle(images)["V1"][:, 0, 64, 64]
lesioned = circuit.lesioned("feedback").settle(images)["V1"][:, 0, 64, 64]
print(f"alone and flanked: {intact.numpy()}, without feedback: {lesioned.numpy()}")
