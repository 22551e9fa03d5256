"""The experiments on motion. Each `run` also takes a preset, to try it with other parameters."""
