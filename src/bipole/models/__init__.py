"""Circuits for a task: wiring, parameters and read-outs on the one column."""
