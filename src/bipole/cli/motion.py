"""`bipole flow` and `bipole hazards`."""

from typer import Typer

commands = Typer()
