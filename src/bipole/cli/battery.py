"""`bipole battery`."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

import bipole
from bipole.cli.options import RESULTS, Device, Lesions, Out, Seed, Weights, WeightsKey, finish

commands = Typer()


@commands.command()
def battery(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="See bipole list models for the names.")
    ],
    kind: Annotated[
        str,
        Option(
            metavar="features|contours|flow|film|binding", help="What a file.py:function gives."
        ),
    ] = "features",
    paradigms: Annotated[str, Option(metavar="A,B", help="Default: all that fit a model.")] = "",
    full: Annotated[bool, Option("--full", help="Use more displays and trials.")] = False,
    weights: Weights = None,
    weights_key: WeightsKey = None,
    lesions: Lesions = None,
    seed: Seed = 0,
    device: Device = None,
    out: Out = RESULTS / "battery",
) -> None:
    """Give vision models the experiments that people have taken."""
    result = bipole.battery(
        models,
        kind=kind,
        paradigms=paradigms,
        full=full,
        weights=weights,
        weights_key=weights_key,
        lesions=lesions or (),
        seed=seed,
        device=device,
        out=out,
    )
    finish(result, out)
    raise Exit(1 if result.failed else 0)
