"""Event recordings in any common format, streamed in chunks."""

from bipole.io.events.columns import as_events
from bipole.io.events.recording import EventsLike, Recording, Summary

__all__ = ["EventsLike", "Recording", "Summary", "as_events"]
