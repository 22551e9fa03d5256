"""`bipole group`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

import bipole
from bipole.cli.options import RESULTS, Lesions, Out

commands = Typer()


@commands.command()
def group(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A drawing or a photograph.")],
    at: Annotated[str, Option(metavar="X,Y", help="The place, in pixels from the top left.")],
    passes: Annotated[
        int | None, Option(metavar="N", help="Stop after N passes. Default: when it has settled.")
    ] = None,
    eccentricity: Annotated[
        str, Option(metavar="DEG", help="Like figures group at up to 0.3 of this apart.")
    ] = "9",
    ppd: Annotated[float, Option(help="Pixels per degree.")] = 8.0,
    lesion: Lesions = None,
    out: Out = RESULTS / "group",
) -> None:
    """Show what is bound to one place in an image, and how the binding spreads."""
    bipole.group(
        image, at, passes=passes, eccentricity=eccentricity, ppd=ppd, lesions=lesion or (), out=out
    )
    echo(f"Group: {out}")
