"""Motion from event cameras."""

from bipole.models.events.model import EventModel, EventParameters

__all__ = ["EventModel", "EventParameters"]
