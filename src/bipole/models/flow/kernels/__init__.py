"""Compiled loops for sparse populations, on float32 planes whose rows have margins.

`lanes` has the arithmetic on eight places at once, `layout` the planes and the ways to read them,
and `bands` the threads. The other modules are the steps of the algorithm.
"""
