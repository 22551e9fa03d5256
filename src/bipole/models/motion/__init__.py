"""Motion: V1, MT and MST, with feedback that is shifted along each cell's velocity."""

from bipole.models.motion.dense import DenseParameters
from bipole.models.motion.model import FRAME_MS, Motion, MotionModel, MotionState, Population
from bipole.models.motion.presets import PRESETS, Preset
from bipole.models.motion.sparse import SparseParameters

__all__ = [
    "FRAME_MS",
    "PRESETS",
    "DenseParameters",
    "Motion",
    "MotionModel",
    "MotionState",
    "Population",
    "Preset",
    "SparseParameters",
]
