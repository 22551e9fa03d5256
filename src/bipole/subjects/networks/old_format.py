"""Checkpoints from before PyTorch 1.6, which torch will now read only by running their code.

Many official weights are in this format: three pickles of header, the content, the keys of its
storages, and then each storage's length and values. Here no name in a pickle is ever imported.
"""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import torch

MAGIC = 0x1950A86A20F9469CFC6C
TYPES = {
    "Float": torch.float32,
    "Double": torch.float64,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Short": torch.int16,
    "Char": torch.int8,
    "Byte": torch.uint8,
    "Bool": torch.bool,
}


class _Inert(dict[Any, Any]):
    """Stands for any object. It keeps the items of a dict, and the arguments it was made with."""

    name, arguments = "", tuple[Any, ...]()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        if self.name == "OrderedDict" and arguments:
            self.update(arguments[0])

    def __setstate__(self, _: object) -> None: ...

    def extend(self, _: object) -> None: ...


class _Storage(NamedTuple):
    key: str
    dtype: torch.dtype


class _Unpickler(pickle.Unpickler):
    storages: dict[str, torch.dtype]

    def find_class(self, module: str, name: str) -> Any:
        return type("Inert", (_Inert,), {"name": name})

    def persistent_load(self, identity: Any) -> _Storage | None:
        if identity[0] != "storage":
            return None
        storage = _Storage(identity[2], TYPES[identity[1].name.removesuffix("Storage")])
        self.storages[storage.key] = storage.dtype
        return storage


def read_old_format(path: Path) -> Any:
    """The file's nested dicts and tensors, with empty dicts for all other objects."""
    types: dict[str, torch.dtype] = {}
    with path.open("rb") as file:

        def unpickle() -> Any:
            reader = _Unpickler(file, encoding="latin1")
            reader.storages = types
            return reader.load()

        if unpickle() != MAGIC:
            raise ValueError("not a checkpoint")
        _, _, content, keys = (unpickle() for _ in range(4))
        values = {}
        for key in keys:
            size = int.from_bytes(file.read(8), "little") * types[key].itemsize
            if size > path.stat().st_size - file.tell():
                raise ValueError("cut short")
            raw = torch.empty(size, dtype=torch.uint8)
            file.readinto(raw.numpy())
            values[key] = raw.view(types[key])

    def build(item: Any) -> Any:
        if isinstance(item, _Inert) and item.name.startswith("_rebuild_parameter"):
            return build(item.arguments[0])
        if isinstance(item, _Inert) and item.name.startswith("_rebuild_tensor"):
            storage, offset, shape, strides = item.arguments[:4]
            return values[storage.key].as_strided(shape, strides, offset)
        return {key: build(v) for key, v in item.items()} if isinstance(item, dict) else item

    return build(content)
