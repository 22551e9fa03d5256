"""Verniers and their flankers."""
