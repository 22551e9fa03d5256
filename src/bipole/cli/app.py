"""The `bipole` command."""

import sys
from typing import Annotated, Any, NoReturn

from typer import BadParameter, Exit, Option, Typer, echo

from bipole import __version__
from bipole.allocator import reusing_memory
from bipole.cli import battery, crowding, events, form, group, motion, reproduce
from bipole.cli.process import tune_process
from bipole.errors import UserError

# Typer does not export the base class of its parsing errors.
UsageError: Any = BadParameter.__base__

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for module in (battery, crowding, form, group, motion, events, reproduce):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        echo(f"bipole {__version__}")
        raise Exit


@app.callback()
def _top(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Recurrent cortical circuits for vision, and psychophysics for any vision network."""


def _fail(message: str) -> NoReturn:
    echo(f"bipole: {' '.join(message.split())}", err=True)
    sys.exit(2)


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run a command. A user's mistake ends in one line and exit status 2."""
    if arguments is None:
        arguments = sys.argv[1:]
        tune_process()
    try:
        with reusing_memory():
            status = app(arguments or ["--help"], prog_name="bipole", standalone_mode=False)
        sys.exit(status or 0)
    except (UserError, OSError) as error:
        _fail(str(error))
    except UsageError as error:
        _fail(error.format_message())
