"""Choosing the layer that speaks for a network, before any of its test trials are seen."""

from bipole.paradigms.crowding.observer import Observer
from bipole.stimuli.crowding.display import Stream
from bipole.stimuli.crowding.flankers import Configuration
from bipole.stimuli.crowding.sets import VERNIER, row

SELECTION_TRIALS = 256


def headline_layer(
    observer: Observer, flanked: Configuration | None = None, trials: int = SELECTION_TRIALS
) -> str:
    """The plain network's best layer for a `flanked` display, by default that with one square."""
    if len(observer.layers) == 1:
        return observer.layers[0]
    flanked = flanked or row("square", 1)
    lone = Configuration(VERNIER.name, large=flanked.large, changes=flanked.changes)
    hits = observer.behind(None).respond([lone, flanked], trials, Stream.SELECT)
    return observer.judge.headline({n: (h[lone.name], h[flanked.name]) for n, h in hits.items()})
