"""Reading a checkpoint file into named tensors, without running any code from it."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from bipole.errors import UserError
from bipole.subjects.networks.old_format import read_old_format

_MAX_DEPTH = 6


class _Foreign:
    """Stands for each class and function that is not torch's own, so that none is imported."""

    def __new__(cls, *_: object) -> Any:
        made: Any = Counter()  # torch lets a pickle fill nothing but its few kinds of dict.
        made.__setstate__ = lambda _: None
        return made


def _read_archive(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = {name.partition("/")[2] for name in archive.namelist()}
    for member, kind in (("constants.pkl", "a TorchScript"), ("archive_format", "an exported")):
        if member in members:
            raise UserError(
                f"{path} is {kind} model and not a checkpoint; give --weights the "
                "state_dict() of the original model"
            )
    foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    stand_ins: list[Any] = [(_Foreign, name) for name in foreign]
    with torch.serialization.safe_globals([*stand_ins, Counter]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _flatten(content: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(content, Mapping) and depth < _MAX_DEPTH:
        for key, value in content.items():
            if str(key).endswith("_extra_state") or isinstance(value, Tensor):
                yield f"{prefix}{key}", value
            else:
                yield from _flatten(value, f"{prefix}{key}.", depth + 1)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Every tensor in the file, on the CPU, named by its nested keys joined with dots."""
    if not path.is_file():
        raise UserError(f"the weights file {path} does not exist")
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        read = _read_archive if zipfile.is_zipfile(path) else read_old_format
        tensors = dict(_flatten(read(path)))
    except UserError:
        raise
    except Exception:  # Unpickling a damaged file can raise nearly anything.
        tensors = {}
    if not tensors:
        raise UserError(
            f"{path} is damaged, or holds more than weights; save model.state_dict() alone"
        )
    return tensors
