"""Weights as users bring them, and the input scaling that goes with them."""

import argparse
import collections
import datetime
import functools
import hashlib
import http.server
import re
import selectors
import socket
import threading
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
import timm
import torch
import torchvision
from huggingface_hub import constants as hub
from torch import nn
from toy_networks import convnet

from bipole import UserError
from bipole.subjects.names import load_module
from bipole.subjects.networks import zoo
from bipole.subjects.networks.network import Network
from bipole.subjects.networks.scaling import IMAGENET_SD, UNSCALED, input_sd
from bipole.subjects.networks.weights import Weights, download_weights, fetch

TOYS = Path(__file__).with_name("toy_networks.py")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and the address at which a local server offers it."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield tmp_path, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def publish(checkpoint, folder, suffix, **options):
    """Save under a name with the content's hash, as the real files have."""
    torch.save(checkpoint, draft := folder / "draft", **options)
    stamp = hashlib.sha256(draft.read_bytes()).hexdigest()[:8]
    return draft.rename(folder / f"weights-{stamp}{suffix}").name


def test_a_shape_biased_checkpoint_saved_from_a_gpu_loads(served, monkeypatch):
    folder, address = served
    state = torchvision.models.resnet50().state_dict()
    wrapped = {f"module.{k}": v for k, v in state.items() if "num_batches" not in k}
    with monkeypatch.context() as gpu:
        gpu.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        checkpoint = {"epoch": 60, "state_dict": wrapped}
        name = publish(checkpoint, folder, ".pth.tar", _use_new_zipfile_serialization=False)
    for short in ("resnet50-sin", "resnet50-sin-in", "resnet50-sin-in-ft"):
        monkeypatch.setitem(zoo.NAMED, short, replace(zoo.NAMED[short], url=f"{address}/{name}"))
        assert load_module(short).layer4[2].conv3.weight.equal(state["layer4.2.conv3.weight"])


def test_alexnet_loads_and_offers_the_papers_eight_layers(served, monkeypatch):
    folder, address = served
    state = torchvision.models.alexnet().state_dict()
    weights = torchvision.models.AlexNet_Weights.IMAGENET1K_V1.value
    monkeypatch.setattr(weights, "url", f"{address}/{publish(state, folder, '.pth')}")
    module = load_module("alexnet")
    assert module.features[0].weight.equal(state["features.0.weight"])
    assert len(Network(module, (64, 136)).layers) == 8


def test_weights_that_cannot_be_downloaded_are_an_error(served, monkeypatch, cli):
    gone = replace(zoo.NAMED["resnet50-sin"], url=f"{served[1]}/gone.pth.tar")
    monkeypatch.setitem(zoo.NAMED, "resnet50-sin", gone)
    run = cli("crowding", "resnet50-sin", "--out", served[0] / "out")
    assert run.status == 2
    assert "gone.pth.tar" in run.err
    assert "--weights" in run.err


def test_a_mismatched_checkpoint_lists_its_keys(tmp_path):
    state = convnet().state_dict()
    state["head.weight"], state["3.bias"] = state.pop("0.weight"), torch.zeros(2)
    torch.save(state, tmp_path / "w.pt")
    with pytest.raises(UserError, match=r"missing: 0.weight; unexpected: head.weight; .*: 3.bias"):
        load_module(f"{TOYS}:convnet", Weights(tmp_path / "w.pt"))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_cannot_run_code(tmp_path, zipped):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": Payload()}, tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match="more than weights"):
        load_module(convnet(), Weights(tmp_path / "w.pt"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("prefix", ["_orig_mod.module.", "model.", "module._orig_mod."])
def test_a_training_scripts_checkpoint_loads(tmp_path, prefix):
    trained = convnet()
    nn.init.ones_(next(trained.parameters()))
    state = {prefix + key: value for key, value in trained.state_dict().items()}
    torch.save({"net": state, "best": np.float64(0.9), "epoch": np.int64(3)}, tmp_path / "w.pt")
    assert next(load_module(convnet(), Weights(tmp_path / "w.pt")).parameters()).eq(1).all()


def filled(value):
    module = convnet()
    nn.init.constant_(module[0].weight, value)
    return module


def loaded(content, tmp_path, key=None, model=None, **options):
    torch.save(content, tmp_path / "w.pt", **options)
    return next(load_module(model or convnet(), Weights(tmp_path / "w.pt", key)).parameters())


def test_wrappers_may_stand_anywhere_in_a_key(tmp_path):
    plain, wrapped = nn.Sequential(convnet()), nn.Sequential(nn.DataParallel(filled(2)))
    averaged = torch.optim.swa_utils.AveragedModel(wrapped)
    assert loaded(averaged.state_dict(), tmp_path, model=plain).eq(2).all()
    assert loaded(nn.Sequential(filled(3)).state_dict(), tmp_path, model=wrapped).eq(3).all()


def test_densenets_official_keys_load(tmp_path):
    trained, fresh = (torchvision.models.DenseNet(4, (1, 1), 4) for _ in range(2))
    state = {
        re.sub(r"(layer1.\w+)([12])\.", r"\1.\2.", k): v for k, v in trained.state_dict().items()
    }
    assert "features.denseblock1.denselayer1.norm.1.weight" in state
    assert loaded(state, tmp_path, model=fresh).equal(next(trained.parameters()))


@pytest.mark.parametrize("zipped", [True, False])
def test_options_and_metrics_beside_the_weights_are_passed_over(tmp_path, zipped):
    beside = {
        "options": argparse.Namespace(data=Path("data"), logs=PureWindowsPath("C:/logs")),
        "curve": np.arange(4.0),
        "state": np.random.get_state(),
        "history": collections.defaultdict(list, loss=[np.float32(1)]),
        "saved": datetime.datetime(2020, 1, 1),
    }
    content = {"state_dict": filled(2).state_dict(), "hyper_parameters": beside}
    assert loaded(content, tmp_path, _use_new_zipfile_serialization=zipped).eq(2).all()


def test_a_numpy_1_scalar_beside_the_weights_is_passed_over(tmp_path):
    content = {"model": filled(2).state_dict(), "best": np.float64(0.9)}
    torch.save(content, path := tmp_path / "w.pt", _use_new_zipfile_serialization=False)
    path.write_bytes(path.read_bytes().replace(b"numpy._core", b"numpy.core"))
    assert next(load_module(convnet(), Weights(path)).parameters()).eq(2).all()


@pytest.mark.parametrize("flat", [False, True])
def test_the_run_says_which_of_two_sets_it_takes(tmp_path, capsys, flat):
    content = {"model_ema": filled(2).state_dict(), "model": filled(1).state_dict()}
    if flat:
        content = {f"{name}.{k}": v for name, state in content.items() for k, v in state.items()}
    assert loaded(content, tmp_path).eq(1).all()
    assert "takes model; --weights-key picks another: model_ema" in capsys.readouterr().err
    assert loaded(content, tmp_path, "model_ema").eq(2).all()
    with pytest.raises(UserError, match="model, model_ema"):
        loaded(content, tmp_path, "teacher")


def test_a_read_only_or_damaged_download_cache_is_passed_over(served, monkeypatch):
    folder, address = served
    name = publish(filled(2).state_dict(), folder, ".pth")

    def fetched():
        download_weights(module := convnet(), f"{address}/{name}")
        return module[0].weight.eq(2).all()

    assert fetched()
    (folder / "torch/hub/checkpoints" / name).write_bytes(b"x")
    assert fetched()
    monkeypatch.setenv("TORCH_HOME", str(folder / name))  # A file, under which nothing can be made.
    assert fetched()


def test_the_same_weights_are_the_same_network_in_every_form(tmp_path):
    trained = torchvision.models.resnet18()
    torch.save(trained.state_dict(), path := tmp_path / "w.pt")
    images, found = torch.rand(2, 3, 32, 32), []
    for model in ("timm:resnet18.tv_in1k", "torchvision:resnet18", trained):
        network = Network(load_module(model, Weights(path)), (32, 32), ["layer2.1"])
        found.append(network.read(images, ["layer2.1"], lambda _, features: features)["layer2.1"])
        assert network.sd == IMAGENET_SD
    assert found[0].equal(found[1]) and found[0].equal(found[2])


def test_googlenet_gets_the_scaling_that_it_was_trained_with(tmp_path):
    official = torchvision.models.googlenet(transform_input=True, init_weights=False)
    torch.save(official.state_dict(), path := tmp_path / "w.pt")
    images = torch.rand(2, 3, 32, 32)
    for module in (load_module("torchvision:googlenet", Weights(path)), load_module(official)):
        assert (input_sd(module, images), module.transform_input) == ((0.5, 0.5, 0.5), False)
    assert official.transform_input


def test_a_wrapped_library_network_is_scaled_once():
    images, resnet = torch.rand(2, 3, 32, 32), torchvision.models.resnet18().eval()
    normalise = torchvision.transforms.Normalize(0.45, 0.225)
    assert input_sd(nn.Sequential(resnet), images) == IMAGENET_SD
    assert input_sd(nn.Sequential(*list(resnet.children())[:5]), images) == IMAGENET_SD
    assert input_sd(nn.Sequential(normalise, resnet), images) == UNSCALED
    assert input_sd(convnet(), images) == UNSCALED
    vit = timm.create_model("vit_tiny_patch16_224", img_size=32, depth=1)
    assert input_sd(nn.Sequential(vit), images) == (0.5, 0.5, 0.5)


def test_a_mirrors_endless_timeout_does_not_stop_a_download(monkeypatch):
    monkeypatch.setattr(hub, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    near, far = socket.socketpair()
    with near, far, selectors.DefaultSelector() as selector:
        selector.register(near, selectors.EVENT_WRITE)
        assert fetch("weights", lambda _: selector.select(hub.HF_HUB_ETAG_TIMEOUT))
