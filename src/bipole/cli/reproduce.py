"""`bipole reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import bipole
from bipole.cli.options import RESULTS, Device, Out, Seed, finish

commands = Typer()


@commands.command()
def reproduce(
    names: Annotated[list[str] | None, Argument(help="Experiments. Default: all.")] = None,
    full: Annotated[bool, Option("--full", help="Use the complete sizes.")] = False,
    video: Annotated[Path | None, Option(help="Your own scene for skew to adapt to.")] = None,
    seed: Seed = 0,
    device: Device = None,
    out: Out = RESULTS / "reproduce",
) -> None:
    """Run the papers' experiments and check their effects."""
    result = bipole.reproduce(
        names or (), full=full, video=video, seed=seed, device=device, out=out
    )
    finish(result, out)
