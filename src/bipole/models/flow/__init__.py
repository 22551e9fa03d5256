"""The video tool behind `bipole flow`: an optical flow algorithm, and no cortical circuit."""

from typing import TYPE_CHECKING

from bipole.models.flow.parameters import PRESETS, FlowParameters

if TYPE_CHECKING:
    from bipole.models.flow.model import FlowState, VideoFlow

__all__ = ["PRESETS", "FlowParameters", "FlowState", "VideoFlow"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The module that needs torch is imported on first use, as the command does without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from bipole.models.flow import model

        return getattr(model, name)
