"""The experiments on motion."""
