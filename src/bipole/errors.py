"""Errors that a user can act on. The command line prints them as one line and exits with 2."""

import sys
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class UserError(ValueError):
    """Input or options that cannot be used. The message names the cause."""


class UnavailableError(UserError):
    """Something that this machine lacks, such as an extra or a network's weights."""


def one_line(error: Exception) -> str:
    """An error's message on one line, after its type unless it is a `UserError`."""
    kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
    return " ".join(f"{kind}{error}".split())


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise UnavailableError(
            f"{error.name} is not installed: run {sys.executable} -m pip install 'bipole[{extra}]'"
        ) from error


def look_up[T](kind: str, choice: str | T, known: Mapping[str, T]) -> T:
    """What a name stands for. Anything but a name stands for itself."""
    if isinstance(choice, str) and choice not in known:
        raise unknown(kind, choice, known)
    return known[choice] if isinstance(choice, str) else choice


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, with the likeliest alternatives."""
    names = list(known)
    if len(names) > 20:
        names = [*(get_close_matches(name, names, n=6, cutoff=0.4) or names[:6]), "..."]
    return UserError(f"unknown {kind} {name!r}; choose from {', '.join(names)}")
