"""Models that the user's own file builds."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch.export import ExportedProgram

from bipole.errors import UserError


def call_in_file(path: Path, function: str) -> Callable[..., Any]:
    """The module or function that `function`, defined in the file at `path`, returns."""
    spec = importlib.util.spec_from_file_location(f"bipole_model_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise UserError(f"the model file {path} does not exist")
    source = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)  # The file may import its neighbours, as it could when run.
    try:
        # Compiled afresh: cached bytecode misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(source))
        model = getattr(source, function)()
    except Exception as error:
        raise UserError(
            f"{path}:{function} must take no argument and return the model, but it raised "
            f"{type(error).__name__}: {error}"
        ) from error
    finally:
        sys.path.remove(folder)
    if isinstance(model, ExportedProgram):
        return model.module()
    if not callable(model):
        raise UserError(
            f"{path}:{function} returned {type(model).__name__}, not a module or function"
        )
    return model
