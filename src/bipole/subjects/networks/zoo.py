"""From a MODEL on the command line to a module with its weights."""

import copy
import importlib.util
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn
from torch.export import ExportedProgram

from bipole.errors import UserError, unknown
from bipole.progress import say
from bipole.subjects.networks.taps import TORCHSCRIPT, has_torchscript, seeded
from bipole.subjects.networks.weights import Weights, download_weights, fetch, load_weights

GEIRHOS = "https://bitbucket.org/robert_geirhos/texture-vs-shape-pretrained-models/raw"


@dataclass(frozen=True)
class Named:
    """A network with a short name. `url` replaces the weights that come with `source`."""

    source: str
    about: str
    url: str | None = None


NAMED = {
    "resnet50": Named("timm:resnet50.tv_in1k", "ResNet-50 with torchvision's first weights"),
    "alexnet": Named("torchvision:alexnet", "AlexNet with torchvision's weights"),
    "resnet50-sin": Named(
        "timm:resnet50.tv_in1k",
        "Geirhos et al.'s model A: trained on stylised images, and biased to shape",
        f"{GEIRHOS}/6f41d2e86fc60566f78de64ecff35cc61eb6436f/"
        "resnet50_train_60_epochs-c8e5653e.pth.tar",
    ),
    "resnet50-sin-in": Named(
        "timm:resnet50.tv_in1k",
        "Geirhos et al.'s model B: trained on stylised and plain images",
        f"{GEIRHOS}/60b770e128fffcbd8562a3ab3546c1a735432d03/"
        "resnet50_train_45_epochs_combined_IN_SF-2a0d100e.pth.tar",
    ),
    "resnet50-sin-in-ft": Named(
        "timm:resnet50.tv_in1k",
        "Geirhos et al.'s model C: B fine-tuned on plain images, as Doerig et al. used",
        f"{GEIRHOS}/60b770e128fffcbd8562a3ab3546c1a735432d03/resnet50_finetune_60_epochs_lr_decay_"
        "after_30_start_resnet50_train_45_epochs_combined_IN_SF-ca06340c.pth.tar",
    ),
}


def load_module(model: str | nn.Module, weights: Weights | None = None) -> nn.Module:
    """A private copy of the model on the CPU, in float32 and evaluation mode."""
    with seeded(0):  # An untrained model is the same in every run.
        module = _copy(model) if isinstance(model, nn.Module) else _build(model, weights is None)
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)
    for part in module.modules():
        if isinstance(part, nn.DataParallel):
            part.device_ids = []  # It then runs its module where that is, without replicas.
    if weights is not None:
        load_weights(module, weights)
    if has_torchscript(module):
        say(f"Note: {TORCHSCRIPT}; to test them, give the original nn.Module.")
    with suppress(NotImplementedError):  # An exported model keeps the mode that it was exported in.
        module.eval()
    return module.cpu().float()


def _copy(module: nn.Module) -> nn.Module:
    # Weight norm and recurrent state leave tensors with a history, which deepcopy refuses.
    derived = (v for part in module.modules() for v in (*vars(part).values(), *part.buffers(False)))
    memo = {id(v): v.detach().clone() for v in derived if isinstance(v, Tensor) and not v.is_leaf}
    return copy.deepcopy(module, memo)


def _build(model: str, pretrained: bool) -> nn.Module:
    if named := NAMED.get(model):
        module = _build(named.source, pretrained and not named.url)
        if pretrained and named.url:
            download_weights(module, named.url)
        return module
    source, _, name = model.partition(":")
    if source == "timm":
        return _from_timm(name, pretrained)
    if source == "torchvision":
        return _from_torchvision(name, pretrained)
    file, _, function = model.rpartition(":")
    if file.endswith(".py"):
        return _from_file(Path(file).expanduser(), function)
    if Path(model).expanduser().is_file():
        raise UserError(
            f"{model} is a file, but TorchScript, exported models and checkpoints are no MODEL: "
            "name the code that builds it as file.py:function, and a checkpoint as --weights"
        )
    raise unknown("model", model, [*NAMED, "timm:NAME", "torchvision:NAME", "file.py:function"])


def _from_timm(name: str, pretrained: bool) -> nn.Module:
    import timm

    if not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise unknown("timm model", name, timm.list_pretrained()) from error
    if not pretrained:
        return timm.create_model(name)
    if config is None or not config.has_weights:
        raise UserError(f"timm has no weights for {name}; pass --weights")
    source = f"{config.hf_hub_id}/model.safetensors" if config.hf_hub_id else str(config.url)
    return fetch(source, lambda cache: timm.create_model(name, pretrained=True, cache_dir=cache))


def _from_torchvision(name: str, pretrained: bool) -> nn.Module:
    from torchvision import models

    if name not in models.list_models(models):
        raise unknown("torchvision model", name, models.list_models(models))
    recipe = models.get_model_weights(name).DEFAULT
    options: dict[str, object] = {}
    if name in ("googlenet", "inception_v3"):
        options = {"aux_logits": False, "init_weights": False}
    elif name.startswith("vit_") and pretrained:
        options = {"image_size": recipe.meta["min_size"][0]}
    module = models.get_model(name, **options)
    if pretrained:
        download_weights(module, recipe.url)
    return module


def _from_file(path: Path, function: str) -> nn.Module:
    spec = importlib.util.spec_from_file_location(f"bipole_model_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise UserError(f"the model file {path} does not exist")
    source = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)  # The file may import its neighbours, as it could when run.
    try:
        # Compiled afresh: cached bytecode misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(source))
        module = getattr(source, function)()
    except Exception as error:
        raise UserError(f"{path}:{function} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
    if isinstance(module, ExportedProgram):
        module = module.module()
    if not isinstance(module, nn.Module):
        raise UserError(f"{path}:{function} returned {type(module).__name__}, not an nn.Module")
    return module
