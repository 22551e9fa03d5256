"""Fetching weights, and fitting a checkpoint's tensors to a model."""

import errno
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants as hub
from torch import nn

from bipole.errors import UnavailableError, UserError, unknown
from bipole.progress import say
from bipole.subjects.networks.checkpoints import read_checkpoint

# What DataParallel, AveragedModel, torch.compile, FSDP and activation checkpointing add to a key.
WRAPPER = re.compile(r"(?<![^.])(module|_orig_mod|_(fsdp|checkpoint)_wrapped_module)\.")
DENSENET = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12]\.)")  # As its official files spell.
# Entries that do not affect a network in evaluation mode, and so may be absent or left over.
INERT = re.compile(r"(^|\.)(num_batches_tracked$|n_averaged$|(aux[12]|AuxLogits)\.)")
# In seconds. Mirrors of the hub are set up with waits of years, which overflow the system's poll.
LONGEST_WAIT = 86_400
AVERAGED = re.compile(r"(?i)(?<![a-z])(ema|swa|averaged?)(?![a-z])")


@dataclass(frozen=True)
class Weights:
    """A checkpoint file, and the `key` of the set to take if it holds several."""

    path: Path
    key: str | None = None


def unavailable(source: str, error: Exception) -> UnavailableError:
    """The error for weights that cannot be fetched. Random weights never stand in for them."""
    return UnavailableError(
        f"cannot download {source} ({type(error).__name__}); fetch it yourself and pass --weights"
    )


def fetch[T](source: str, load: Callable[[str | None], T]) -> T:
    """Call `load` with its library's own cache or, if that is read-only, a temporary folder."""
    hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    try:
        try:
            return load(None)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
                raise
        with tempfile.TemporaryDirectory() as folder:
            return load(folder)
    except UserError:
        raise
    except Exception as error:  # The hubs' clients have many errors and no common base for them.
        raise unavailable(source, error) from error


def download_weights(module: nn.Module, url: str) -> None:
    """Load the checkpoint at `url`, which is fetched once into torch's own cache."""

    def load(folder: str | None) -> None:
        path = Path(folder or torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
        if path.exists():
            try:
                return load_weights(module, Weights(path))
            except UserError:
                say(f"{path} is damaged, and is fetched again.")
        path.parent.mkdir(parents=True, exist_ok=True)
        stamp = torch.hub.HASH_REGEX.search(path.name)
        torch.hub.download_url_to_file(url, str(path), stamp[1] if stamp else None)
        load_weights(module, Weights(path))

    fetch(url, load)


def _bare(key: str) -> str:
    return DENSENET.sub(r"\1\2", WRAPPER.sub("", key))


def _prefixes(stored: Iterable[str], own: Mapping[str, Any]) -> list[str]:
    """The starts of keys under which most of the model's own keys are found."""
    counts = Counter(
        key[:start]
        for key in stored
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", key)))
        if key[start:] in own and not INERT.search(key)
    )
    return [prefix for prefix, count in counts.items() if count == max(counts.values())] or [""]


def _mismatch(state: Mapping[str, Any], own: Mapping[str, Any]) -> str:
    problems = {
        "missing": [key for key in own if key not in state and not INERT.search(key)],
        "unexpected": [key for key in state if key not in own and not INERT.search(key)],
        "wrong shape": [
            key
            for key in own
            if key in state and getattr(state[key], "shape", 0) != getattr(own[key], "shape", 0)
        ],
    }
    return "; ".join(
        f"{kind}: {', '.join(keys[:5])}" + (f" and {len(keys) - 5} more" if len(keys) > 5 else "")
        for kind, keys in problems.items()
        if keys
    )


def _sets(stored: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The likeliest sets of weights in a checkpoint, by name, the raw before the averaged."""
    prefixes = sorted(_prefixes(stored, own), key=lambda prefix: bool(AVERAGED.search(prefix)))
    sets = {}
    for prefix in prefixes:
        inner = tuple(other for other in prefixes if len(other) > len(prefix))
        keys = (key for key in stored if key.startswith(prefix) and not key.startswith(inner))
        sets[prefix.rstrip(".") or "."] = {key[len(prefix) :]: stored[key] for key in keys}
    return sets


def load_weights(module: nn.Module, weights: Weights) -> None:
    """Load every weight of `module`, or list the keys that do not match."""
    current = module.state_dict()
    spell = _bare if len(set(map(_bare, current))) == len(current) else str
    own = {spell(key): value for key, value in current.items()}
    sets = _sets({spell(key): v for key, v in read_checkpoint(weights.path).items()}, own)
    fitting = [name for name, state in sets.items() if not _mismatch(state, own)]
    if not fitting:
        problems = _mismatch(next(iter(sets.values())), own)
        raise UserError(f"{weights.path} does not fit the model ({problems})")
    chosen = fitting[0] if weights.key is None else weights.key
    if chosen not in fitting:
        raise unknown("--weights-key", chosen, fitting)
    if others := [name for name in fitting if name != chosen]:
        say(
            f"{weights.path} holds {len(fitting)} sets of weights. This run takes {chosen}; "
            f"--weights-key picks another: {', '.join(others)}."
        )
    module.load_state_dict({key: sets[chosen].get(spell(key), v) for key, v in current.items()})
