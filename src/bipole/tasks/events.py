"""`bipole events`: the flow of every event in a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bipole.circuit.lesions import lesion_names
from bipole.devices import large_array
from bipole.event_arrays import EVENT, Events, Size
from bipole.forks import guard_forks
from bipole.io.events import EventsLike, Recording, Summary
from bipole.io.events.output import BYTES_PER_EVENT, write_flow, write_video
from bipole.io.results import optional_folder
from bipole.models.events import EventModel
from bipole.progress import progress
from bipole.tasks.result import Result

if TYPE_CHECKING:
    from bipole.report.charts import Figure

_CHUNK = 1 << 20
"""How many kept events go to the model between two steps of the progress bar."""


@dataclass(frozen=True, repr=False)
class EventFlow(Result):
    """What `events` found.

    Attributes:
        summary: The recording's size, duration and number of events.
        events: The N events in order of time, with the fields `t` (in µs), `x`, `y` and `p`.
        flow: `(N, 2)`, in pixels per second to the right and down. Unknown flow is NaN.
    """

    summary: Summary
    events: Events
    flow: NDArray[np.float32]

    def __str__(self) -> str:
        known = np.isfinite(self.flow[:, 0])
        return f"{self.summary}." + (f" {known.mean():.0%} have a flow." if len(known) else "")

    def plot(self) -> "Figure":
        """Draw the last 40 ms of events. The hue gives the direction of their flow."""
        from bipole.report.motion import event_chart

        return event_chart(self.events, self.flow, self.summary.size)


def events(
    source: EventsLike,
    *,
    size: Size | None = None,
    time_unit: str | None = None,
    columns: str | None = None,
    lesions: str | Sequence[str] = (),
    video: bool = True,
    out: str | Path | None = None,
    keep: bool = True,
) -> EventFlow:
    """Give every event of an event camera's recording its flow.

    For packets from a live camera, use `bipole.models.events.EventModel`.

    Args:
        source: A camera's file, a table with the columns `t`, `x`, `y` and `p`, or a `Recording`.
        size: The sensor's width and height, if the file does not state them.
        time_unit: `s`, `ms`, `us` or `ns`, for a table whose unit is not plain.
        columns: The order of a table that has no headings, as in `"x,y,p,t"`.
        lesions: Pathways to cut, such as `feedback`.
        video: Also write the flow as a colour video, if there is an `out`.
        out: A folder for `flow.h5` and `flow.mp4`. Without it, nothing is written.
        keep: If false, no events are returned, so that a recording of any length fits in memory.

    Examples:
        >>> import bipole, numpy as np
        >>> from bipole.stimuli.event_camera import EventCamera
        >>> from bipole.stimuli.moving import sweeping_bar
        >>> film = 0.2 + 0.6 * sweeping_bar(size=64, frames=100, direction=0, speed=0.5, length=20)
        >>> found = bipole.events(EventCamera().record(film, interval=5.0))  # 100 px/s rightward
        >>> print(80 < np.nanmedian(found.flow[:, 0]) < 120)
        True
    """
    guard_forks()
    opened = isinstance(source, Recording)
    recording = source if opened else Recording(source, size, time_unit, columns)
    summary = recording.summary
    cuts = lesion_names(lesions)
    model = EventModel((max(summary.size[0], 1), max(summary.size[1], 1)), lesions=cuts)
    whole = recording.read() if keep else np.empty(0, EVENT)
    flows = large_array((len(whole), 2), np.float32)

    def results() -> Iterator[tuple[Events, NDArray[Any]]]:
        start = 0
        with progress(label="events", total=summary.count, unit="event") as bar:
            for chunk in np.split(whole, range(_CHUNK, len(whole), _CHUNK)) if keep else recording:
                end = start + len(chunk)
                yield chunk, model(chunk, out=flows[start:end] if keep else None)
                bar.update(len(chunk))
                start = end

    layout = recording.layout
    destination = optional_folder(
        out,
        "events",
        options={"source": recording.path, "size": summary.size, "video": video} | vars(layout),
        lesions=cuts,
        device="cpu",
        inputs=[recording.path] if recording.path else [],
        expect=["flow.h5", "flow.mp4"] if video else ["flow.h5"],
    )
    with destination as folder:
        if folder:
            folder.check_space(summary.count * BYTES_PER_EVENT)
            write_flow(folder.path("flow.h5"), results(), summary)
            if video and summary.count:
                write_video(folder.path("flow.mp4"), folder.path("flow.h5"))
        else:
            for _ in results():
                pass
    return EventFlow(summary, whole, flows)
