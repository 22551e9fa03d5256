"""Experiments on behaviour, which any model of the right kind can take."""
