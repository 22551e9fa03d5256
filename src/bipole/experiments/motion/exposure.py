"""The timing that both adaptation experiments use."""

import torch

from bipole.models.motion import MotionModel, MotionState

ADAPTING_MS = 125.0
"""Adapting films run at 8 frames per second, which keeps half a minute affordable."""
_BLANK_STEPS = 6


def rest(model: MotionModel, state: MotionState, seconds: float) -> MotionState:
    """The state after a blank screen: enough steps for activity to die, and eq. 5 is exact."""
    for _ in range(_BLANK_STEPS):
        state = model.step(torch.zeros_like(state.seen.grey), state, 1000 * seconds / _BLANK_STEPS)
    return state
