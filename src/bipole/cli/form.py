"""`bipole contours` and `bipole texture`."""

from typer import Typer

commands = Typer()
