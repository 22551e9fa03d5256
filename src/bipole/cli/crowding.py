"""`bipole crowding`."""

from typer import Typer

commands = Typer()
