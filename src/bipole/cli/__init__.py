"""Argument parsing only. Commands import their task when they run, so help stays quick."""
