"""Figures and HTML pages, drawn from tables."""
