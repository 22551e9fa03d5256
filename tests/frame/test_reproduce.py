import numpy as np
import pandas as pd
import pytest

import bipole
from bipole.errors import UnavailableError, require
from bipole.measure.effects import Effect, at_least, at_most
from bipole.measure.intervals import Estimate
from bipole.papers.experiment import Experiment, Outcome
from bipole.paradigms.paradigm import Plot


@pytest.fixture
def two_experiments(monkeypatch):
    table = pd.DataFrame({"x": [1, 2, 1, 2], "y": [1.0, 2, 3, 4], "kind": list("aabb")})
    outcome = Outcome(
        table,
        [
            Effect("rises", Estimate(2, 1.5, 2.5), "px", at_least(1)),
            Effect("falls", Estimate(2, 2, 2), "%", at_most(0)),
        ],
        [Plot("A", "x", "y", "kind", kind=kind) for kind in ("line", "bar", "scatter")],
        {"still": np.zeros((4, 4)), "film": np.ones((2, 4, 4, 3))},
        predicted=["falls"],
    )
    found = {
        "here": Experiment("here", "Fig. 1", "A claim.", lambda _: outcome),
        "away": Experiment("away", "Fig. 2", "A claim.", lambda _: require("no_such", "events")),
    }
    monkeypatch.setattr("bipole.tasks.reproduce.experiments", lambda: found)


def test_failing_effects_and_missing_extras_are_reported(two_experiments, cli, tmp_path):
    run = cli("reproduce", "--out", tmp_path)
    assert run.status == 0
    assert (tmp_path / "effects.csv").read_text().splitlines() == [
        "experiment,effect,expected,measured,holds,status,value,ci_low,ci_high,unit,verdict",
        "here,rises,at least 1,2 px (1.5 to 2.5),true,fitted,2,1.5,2.5,px,present",
        "here,falls,at most 0,2%,false,predicted,2,2.0,2.0,%,absent",
    ]
    for text in (run.out, (tmp_path / "report.html").read_text()):
        assert "1 of 2 effects hold" in text
        assert "Not run, away" in text


def test_a_named_experiment_that_cannot_run_says_what_to_install(two_experiments):
    with pytest.raises(UnavailableError, match=r"pip install .*\[events\]"):
        bipole.reproduce("away")


@pytest.mark.parametrize(
    "arguments", [["nope"], ["--seed", "x"], ["--device", "abacus"], ["--nope"]]
)
def test_a_mistake_is_one_line(cli, tmp_path, arguments):
    run = cli("reproduce", *arguments, "--out", tmp_path / "out")
    assert (run.status, run.err.count("\n")) == (2, 1)
