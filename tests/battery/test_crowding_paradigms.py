"""The paradigms that train decoders, on networks whose behaviour is known."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn
from toy_readers import Choosy, Pooling, Recurrent

import bipole
from bipole.paradigms.crowding.design import Design
from bipole.paradigms.crowding.study import Study
from bipole.stimuli.crowding.sets import VERNIER
from bipole.subjects.protocols import FeatureSubject


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """These networks' answers are plain to read, so a few images and trials show them."""
    usual = Design.protocol_for

    def protocol_for(self, architecture):
        protocol = usual(self, architecture)
        return replace(
            protocol,
            images=min(protocol.images, 320),
            trials=min(protocol.trials, 24),
            learning_rate=0.02,
        )

    monkeypatch.setattr(Design, "protocol_for", protocol_for)


def finding(model, paradigm):
    result = bipole.battery(model, paradigms=paradigm, device="cpu")
    assert not result.failed
    return result


@pytest.mark.parametrize("radius", [14, 22, 34])
def test_the_critical_spacing_is_the_radius_of_pooling(radius):
    result = finding(Pooling(lambda _: radius), "spacing")
    assert result.tables["spacing-critical"]["critical_spacing_px"].tolist() == pytest.approx(
        [radius] * 3, rel=0.15
    )
    assert result.effects["status"].tolist() == ["present", "absent", "absent"]


def test_boumas_slope_comes_back():
    result = finding(Pooling(lambda eccentricity: 0.4 * eccentricity, tangential=0.7), "spacing")
    assert result.effects["measured"][1] == pytest.approx(0.4, rel=0.15)
    assert set(result.effects["status"]) == {"present"}
    assert "eccentricity of" in str(result)


def test_similarity_finds_a_network_that_only_like_flankers_crowd():
    assert set(finding(Choosy(), "similarity").effects["status"]) == {"present"}


@pytest.mark.parametrize("form", ["calls", "axis", "list", "film"])
def test_duration_finds_growth_in_every_form_of_step(form):
    result = finding(Recurrent(form), "duration")
    assert set(result.effects["status"]) == {"present"}
    assert result.tables["duration"]["step"].max() == (8 if form == "film" else 3)


def test_duration_finds_none_where_steps_are_alike_and_needs_steps():
    alike = finding(Recurrent("calls", ready=0), "duration").effects
    assert alike["measured"].tolist() == [0, 0]
    assert "present" not in set(alike["status"])
    reused = nn.ReLU()
    feedforward = nn.Sequential(nn.Conv2d(3, 4, 3), reused, nn.Conv2d(4, 4, 1), reused)
    assert set(finding(feedforward, "duration").effects["status"]) == {"untestable"}


def test_a_network_that_ignores_its_input_shows_nothing():
    result = finding(lambda x: torch.randn(len(x), 4), "uncrowding,spacing,similarity,duration")
    assert set(result.effects["status"]) == {"untestable"}


def test_finetuning_trains_a_copy_and_says_its_cost_first(capsys):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 4, 7, 2, 3), nn.ReLU())
    before = copy.deepcopy(network.state_dict())
    tuned = Study(
        FeatureSubject("net", network), [VERNIER], Design(finetune=True, images=320)
    ).subject.module
    assert "fine-tuning a copy up to 1 on 320 images takes about" in capsys.readouterr().err
    assert not tuned[0].weight.allclose(before["0.weight"], atol=1e-4)
    assert all(value.equal(before[name]) for name, value in network.state_dict().items())


def test_a_hugging_face_model_gets_its_own_scaling(tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 1}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes, patch_size=14)).save_pretrained(
        tmp_path
    )
    transformers.BitImageProcessor(image_std=[0.2, 0.3, 0.4]).save_pretrained(tmp_path)
    found = bipole.crowding(f"hf:{tmp_path}", configs={"a": "square"}, trials=4, images=16).decoders
    assert found["layer"].tolist() == [f"module.encoder.layer.{n}" for n in range(3)]
    assert set(found["input_sd"] + " on " + found["canvas"]) == {"0.2 0.3 0.4 on 70x140"}
