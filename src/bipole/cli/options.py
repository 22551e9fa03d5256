"""The options, and the closing lines, that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

RESULTS = Path("results")

Out = Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1, ... Default: the best present.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seed of every random draw.")]
Lesions = Annotated[
    list[str] | None,
    Option("--lesion", metavar="NAME", help="Cut a pathway, such as feedback. Repeatable."),
]
Weights = Annotated[Path | None, Option(metavar="FILE", help="A checkpoint for the model.")]
WeightsKey = Annotated[str | None, Option(metavar="KEY", help="Which of its sets of weights.")]


def finish(result: object, out: Path) -> None:
    echo(result)
    echo(f"Report: {out / 'report.html'}")
