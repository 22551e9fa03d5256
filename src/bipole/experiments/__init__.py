"""Experiments: stimuli + model + measure -> table."""
