"""Charts of flow fields, of events and of hazard zones."""

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor

from bipole.event_arrays import Events, Size
from bipole.io.events.output import FRAME_TIME, latest_flow
from bipole.io.wheel import colour_flow, top_speed, with_legend
from bipole.report.charts import image_panels, message, panels


def field_chart(flow: Tensor, title: str, unit: str = "px/frame") -> Figure:
    """A field `(2, H, W)` in the colours of the wheel, beside that wheel."""
    scale = max(top_speed(flow), 0.1)
    pixels = with_legend(colour_flow(flow, scale), scale, unit)
    figure = image_panels([title], pixels.shape)
    figure.axes[0].imshow(pixels)
    return figure


def event_chart(events: Events, flow: NDArray[np.float32], size: Size) -> Figure:
    """The latest flow at each pixel that has fired lately."""
    if not len(events):
        return message("No events were kept.")
    late = slice(np.searchsorted(events["t"], events["t"][-1] - FRAME_TIME), None)
    field = np.full((2, size[1], size[0]), np.nan, np.float32)
    pixels, latest = latest_flow([(events["x"][late], events["y"][late], *flow[late].T)], size)
    field.reshape(2, -1)[:, pixels] = latest
    return field_chart(torch.from_numpy(field), f"The last {FRAME_TIME // 1000} ms", "px/s")


def zone_chart(zones: pd.DataFrame, frames: int) -> Figure:
    """The area of all zones in each frame."""
    figure, (ax,) = panels(1, 1, (6.5, 2.8))
    ax.plot(zones.groupby("frame")["area"].sum().reindex(range(frames), fill_value=0))
    ax.set(xlabel="frame", ylabel="area of the zones (pixels)")
    return figure
