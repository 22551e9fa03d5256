"""The colour channels that the models share."""

OPPONENTS = ((0.3, 0.59, 0.11), (1.0, -1.0, 0.0), (0.5, 0.5, -1.0))
"""The weights of red, green and blue in luminance, red against green, and yellow against blue."""
