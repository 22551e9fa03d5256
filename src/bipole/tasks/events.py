"""`bipole events`: the flow of every event in a recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bipole.circuit.lesions import lesion_names
from bipole.event_arrays import EVENT, Events, Size
from bipole.forks import guard_forks
from bipole.io.events import EventsLike, Recording, Summary
from bipole.io.events.output import BYTES_PER_EVENT, write_flow, write_video
from bipole.io.results import optional_folder
from bipole.models.events import EventModel
from bipole.progress import progress


@dataclass(frozen=True)
class EventFlow:
    """The events in order of time, and their ``(N, 2)`` flow in px/s, NaN where it is unknown."""

    summary: Summary
    events: Events
    flow: NDArray[Any]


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
    """Run the event model on a file, a table of events or an open `Recording`.

    With ``out``, ``flow.h5`` and ``flow.mp4`` are written there. ``keep=False`` then returns no
    events, so that a recording of any length fits in memory. For packets from a live camera, use
    `bipole.models.events.EventModel`.
    """
    guard_forks()
    opened = isinstance(source, Recording)
    recording = source if opened else Recording(source, size, time_unit, columns)
    summary = recording.summary
    cuts = lesion_names(lesions)
    model = EventModel((max(summary.size[0], 1), max(summary.size[1], 1)), lesions=cuts)
    kept = [(np.empty(0, EVENT), np.empty((0, 2), np.float32))]

    def results() -> Iterator[tuple[Events, NDArray[Any]]]:
        with progress(label="events", total=summary.count, unit="event") as bar:
            for chunk in recording:
                flow = model(chunk)
                if keep:
                    kept.append((chunk, flow))
                bar.update(len(chunk))
                yield chunk, flow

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
    return EventFlow(summary, *(np.concatenate(parts) for parts in zip(*kept, strict=True)))
