"""Decoders, thresholds, intervals and scores."""
