import json
from pathlib import Path

import pandas as pd
import pytest
import torch
from toy_networks import Reader, Swayed, convnet

import bipole
from bipole.io import cache
from bipole.paradigms.crowding import training

TOYS = Path(__file__).with_name("toy_networks.py")


@pytest.mark.parametrize(
    ("one", "many", "expected"),
    [
        (0.0, 1.0, ("present", "present")),
        (1.0, 1.0, ("absent", "untestable")),
        (0.0, 0.0, ("present", "untestable")),
        (-1.0, 0.0, ("present", "untestable")),
    ],
)
def test_the_verdict_can_come_out_both_ways(quick, one, many, expected):
    result = quick(Swayed(one, many), trials=128)
    verdict = result.verdicts.iloc[0]
    assert (verdict.crowding, verdict.uncrowding) == expected
    assert (result.pairs["outcome"][0] == "reproduced") == (expected[1] == "present")
    if one < 0:
        assert result.accuracy.set_index("config")["accuracy"]["one"] < 0.2


def test_the_command_writes_its_tables_and_report(cli, tmp_path):
    (configs := tmp_path / "c.csv").write_text(
        "name,flankers\n=1+1,square square square\n<script>$x^$,circle\n"
    )
    (human := tmp_path / "h.csv").write_text("name,threshold\n=1+1,100\n1_square,400\n")
    out, models = tmp_path / "out", [f"{TOYS}:reader", f"{TOYS}:convnet"]
    sizes = ["--trials", 16, "--repeats", 2, "--images", 320, "--device", "cpu", "--out", out]
    run = cli("crowding", *models, "--configs", configs, "--human", human, "--thresholds", *sizes)
    assert run.status == 0
    assert "uncrowding is" in run.out

    accuracy = pd.read_csv(out / "accuracy.csv", dtype={"headline": str})
    assert ",".join(accuracy) == "model,layer,config,trials,accuracy,ci_low,ci_high,headline"
    assert set(accuracy["config"]) == {"vernier", "1_square", "'=1+1", "<script>$x^$"}
    assert accuracy.query("headline == 'true'").groupby("model")["layer"].nunique().tolist() == [
        1,
        1,
    ]
    assert (out / "verdicts.csv").read_text().startswith("model,layer,headline,decodable,crowding,")
    assert set(pd.read_csv(out / "pairs.csv")["better"]) == {"'=1+1"}
    trials = pd.read_csv(out / "responses.csv").groupby(["model", "layer", "config"], sort=False)
    shares = trials[["correct_1", "correct_2"]].mean().mean(axis=1)
    assert shares.tolist() == pytest.approx(accuracy["accuracy"].tolist())
    assert len(pd.read_csv(out / "thresholds.csv")) == 8
    assert json.loads((out / "run.json").read_text())["options"]["trials"] == 16
    page = (out / "report.html").read_text()
    assert "<script>" not in page
    assert 'src="http' not in page
    assert (out / "fig3a.svg").read_text().startswith("<?xml")


def test_thresholds_are_censored_where_the_model_is_blind(quick):
    found = quick(Swayed(0.0, 1.0), thresholds=True, images=7680).thresholds.set_index("config")
    assert found.loc["one", "status"] == "not reached"
    assert pd.isna(found.loc["one", "threshold"])
    assert 0.5 < found.loc["vernier", "ci_low"] <= found.loc["vernier", "threshold"] < 3


def test_threshold_decoders_that_have_not_converged_say_so(quick):
    result = quick(convnet(), thresholds=True, images=16, trials=16)
    assert set(result.thresholds.query("censored")["status"]) == {"not converged"}
    assert "have not converged" in str(result)


def test_pairs_that_cannot_be_scored_are_said_to_be_so(quick, tmp_path):
    (human := tmp_path / "h.csv").write_text("name,threshold\none,100\nseven,110\n")
    text = str(quick(Swayed(0.0, 0.0), human=human))
    assert "all 2 are untestable" in text
    assert "Your human data yield no pair" in text


def test_a_cache_that_cannot_be_written_costs_only_time(quick, tmp_path, monkeypatch, capsys):
    expected = quick(images=32, trials=4).responses
    (tmp_path / "file").touch()
    monkeypatch.setenv("BIPOLE_CACHE", str(tmp_path / "file/cache"))
    pd.testing.assert_frame_equal(quick(images=32, trials=4).responses, expected)
    assert capsys.readouterr().err.count("cannot be written") == 1


def test_the_line_displays_get_their_own_vernier(quick):
    result = quick(convnet(), configs="gestalts", images=32, trials=4)
    assert set(result.decoders["vernier"]) == {"vernier", "vernier_large"}
    assert len(result.pairs[result.pairs["headline"]]) == 9


@pytest.fixture
def steps(monkeypatch):
    """A list that grows by one with each training step."""
    taken, step = [], training._step
    monkeypatch.setattr(training, "_step", lambda *arguments: taken.append(step(*arguments)))
    return taken


def test_decoders_are_reused_until_something_that_affects_them_changes(quick, own_cache, steps):
    small = {"images": 32, "trials": 4}
    quick(**small)

    def trains(model=None, **settings):
        steps.clear()
        quick(model, **small | settings)
        return bool(steps)

    assert not trains(trials=8, configs={"other": "circle"})
    reweighted, rewritten = Reader(), Reader()
    reweighted.templates[0, 0, 0, 0] += 1e-3
    rewritten.evidence = lambda images: 2 * Reader().evidence(images)
    assert trains(reweighted)
    assert trains(rewritten)
    for change in ({"seed": 1}, {"noise": 0.2}, {"offsets": [2]}, {"repeats": 3}, {"images": 48}):
        assert trains(**change)
    for damaged in own_cache.iterdir():
        damaged.write_bytes(damaged.read_bytes()[:-200])
    assert trains()


def test_training_stops_when_there_is_nothing_left_to_learn(quick):
    assert quick(images=100_000).decoders["images"].item() < 3000


def test_the_papers_protocol_gives_an_estimate_and_the_same_result_in_groups(
    quick, tmp_path, monkeypatch, capsys
):
    model, results = convnet(), []
    for memory, groups in ((1.0, 1), (0.0035, 3)):
        monkeypatch.setenv("BIPOLE_CACHE", str(tmp_path / str(groups)))
        settings = {"canvas": (32, 48), "images": 128, "configs": {"one": "square"}, "trials": 16}
        results.append(quick(model, protocol="paper", memory=memory, **settings))
        assert f"in {groups} group" in capsys.readouterr().err
    pd.testing.assert_frame_equal(results[0].responses, results[1].responses)


@pytest.mark.parametrize("protocol", ["fast", "paper"])
def test_an_interrupted_run_resumes_to_the_same_tables(
    quick, tmp_path, monkeypatch, protocol, steps
):
    model = convnet()
    settings = {"canvas": (32, 64), "images": 192, "configs": {"a": "star star star"}, "trials": 8}
    unbroken = quick(model, protocol=protocol, **settings)
    needed = len(steps)
    monkeypatch.setenv("BIPOLE_CACHE", str(tmp_path))
    interruptions = iter(range(1000))

    def save_and_stop(self, save):
        save()
        if next(interruptions) % 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(cache.Checkpoints, "offer", save_and_stop)
    monkeypatch.setattr(cache.Cache, "drop", lambda *_: None)
    for _ in range(30):
        try:
            resumed = quick(model, protocol=protocol, **settings)
            break
        except KeyboardInterrupt:
            continue
    assert len(steps) == 2 * needed
    pd.testing.assert_frame_equal(resumed.responses, unbroken.responses)


@pytest.mark.parametrize(
    "setting",
    [
        {"trials": 0},
        {"trials": "9"},
        {"cell": 5},
        {"noise": float("nan")},
        {"layers": "nope"},
        {"offsets": [0]},
        {"protocol": "slow"},
        {"lesions": ["feedback"]},
    ],
)
def test_a_bad_setting_is_refused(quick, setting):
    with pytest.raises(bipole.UserError):
        quick(**setting)


def test_a_misspelt_setting_is_refused(quick):
    with pytest.raises(TypeError, match="trails"):
        quick(trails=3)


def test_list(cli):
    assert "resnet50-sin-in-ft" in cli("list", "models").out
    assert "3x7_star_checker" in cli("list", "configs").out
    assert "8 channels" in cli("list", "layers", f"{TOYS}:convnet").out
    assert cli("list", "layers").status == 2


def test_resnet50_is_crowded_and_uncrowds_only_behind_the_circuit(quick):
    result = quick(
        ["resnet50", "grouping+resnet50"], layers="layer2.3", images=960, repeats=5, trials=128
    )
    assert result.verdicts["crowding"].tolist() == ["present", "present"]
    assert result.verdicts["uncrowding"].eq("present").tolist() == [False, True]


@pytest.mark.cuda
def test_the_bench_gives_the_same_verdict_on_a_gpu(quick):
    result = quick(Swayed(0.0, 1.0), device="cuda", trials=128, precision="float32")
    assert result.verdicts["uncrowding"].item() == "present"
    for protocol in ("fast", "paper"):
        found = quick({"grouping+net": convnet()}, device="cuda", protocol=protocol, images=64)
        assert set(found.decoders["precision"]) == {"bfloat16"}
    assert torch.cuda.max_memory_allocated() > 0
