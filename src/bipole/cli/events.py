"""`bipole events`."""

from typer import Typer

commands = Typer()
