"""`bipole events`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

import bipole
from bipole.cli.options import RESULTS, Lesions, Out
from bipole.errors import UserError

commands = Typer()


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise UserError(f"--size takes the form 346x260, not {text!r}")
    return int(sides[1]), int(sides[2])


@commands.command()
def events(
    file: Annotated[Path, Argument(help="A recording from an event camera.")],
    size: Annotated[str | None, Option(metavar="WxH", help="The sensor's size.")] = None,
    time_unit: Annotated[str | None, Option(help="s, ms, us or ns, for tables.")] = None,
    columns: Annotated[str | None, Option(metavar="t,x,y,p", help="A table's order.")] = None,
    video: Annotated[bool, Option(help="Also write a colour video.")] = True,
    lesion: Lesions = None,
    device: Annotated[str, Option(help="This model runs on the cpu only.")] = "cpu",
    out: Out = RESULTS / "events",
) -> None:
    """Give every event of a recording its flow, in pixels per second."""
    from bipole.io.events import Recording

    if device not in ("cpu", "auto"):
        raise UserError(f"the event model runs on the cpu only, not on {device!r}")
    recording = Recording(file, _size(size), time_unit, columns)
    echo(recording.summary)
    bipole.events(recording, lesions=lesion or (), video=video, out=out, keep=False)
    echo(f"Flow: {out / 'flow.h5'}")
