"""Experiments on the column, contours and texture."""
