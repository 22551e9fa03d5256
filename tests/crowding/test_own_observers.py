"""A laboratory's own data, simulated from known thresholds."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bipole import UserError
from bipole.measure.psychometric import fit_observer
from bipole.tasks.configurations import read_configurations
from bipole.tasks.own_observers import read_observers
from bipole.tasks.pictures import save_stimuli

ROWS = {"[one]": "square", "three": "square square square", "rings": "circle"}
TRUE = {"vernier": 0.5, "[one]": 3.0, "three": 1.2, "rings": 2.0}


def share_right(offset, threshold):
    return 0.01 + 0.98 * stats.norm.cdf(abs(offset) / threshold * stats.norm.ppf(0.74 / 0.98))


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """One observer's answers to the conditions table that bipole writes."""
    folder = tmp_path_factory.mktemp("stimuli")
    save_stimuli(folder, ROWS, offsets=[0.25, 0.5, 1, 2, 4, 8])
    conditions = pd.read_csv(folder / "conditions.csv")
    assert all(name.isidentifier() for name in conditions)
    assert not conditions["config"].str.startswith("[").any()  # PsychoPy would run that.
    assert all((folder / name).exists() for name in conditions["picture_file"])
    shown = conditions.sample(2000, replace=True, random_state=0).reset_index(drop=True)
    chances = share_right(shown["offset"], shown["config"].str.lstrip("'").map(TRUE))
    return shown.assign(right=np.random.default_rng(3).random(len(shown)) < chances)


def as_psychopy(trials, path):
    other = trials["corrAns"].map({"left": "right", "right": "left"})
    keys = {"key_resp.keys": trials["corrAns"].where(trials["right"], other)}
    table = trials.assign(
        **keys, **{"key_resp.corr": 1 * trials["right"], "trials.thisN": trials.index}
    )
    table = pd.concat([pd.DataFrame({"welcome.keys": ["space"]}), table.drop(columns="right")])
    table.iloc[1, 0] = "space"  # An earlier routine's key shares the first trial's row.
    table.assign(participant="07", expName="crowding", **{"": ""}).to_csv(
        path, index=False, encoding="utf-8-sig"
    )


def as_spreadsheet(trials, path):
    table = trials[["config", "offset"]].assign(
        Correct=trials["right"].map({True: "TRUE", False: "FALSE"})
    )
    table.to_csv(path, sep=";", decimal=",", index=False, lineterminator="\r\n")


@pytest.mark.parametrize("save", [as_psychopy, as_spreadsheet])
def test_trials_give_back_their_thresholds(trials, tmp_path, save):
    save(trials, tmp_path / "t.csv")
    found = read_observers(tmp_path / "t.csv", read_configurations(ROWS)).thresholds.set_index(
        "config"
    )
    for name, truth in TRUE.items():
        assert found.at[name, "ci_low"] <= truth <= found.at[name, "ci_high"] < 2 * truth


def test_an_observers_interval_covers_the_truth():
    random, levels = np.random.default_rng(0), np.tile([0.25, 0.5, 1, 2, 4], 24)
    fits = [fit_observer(levels, random.random(120) < share_right(levels, 1)) for _ in range(120)]
    assert np.mean([fit.low <= 1 <= fit.high for fit in fits]) >= 0.92


def test_thresholds_by_observer_give_a_noise_ceiling(quick, tmp_path):
    rows = [
        (n, who, t * gain)
        for n, t in TRUE.items()
        for who, gain in zip("abcd", (1, 2, 4, 0.125), strict=True)
    ]
    pd.DataFrame(rows, columns=["name", "observer", "threshold"]).to_csv(path := tmp_path / "h.csv")
    result = quick(configs=ROWS, human=path, images=16, trials=8)
    assert result.scores.set_index("group").at["yours", "ceiling"] == pytest.approx(1)
    means = result.human.query("observer == 'all'").set_index("config")["threshold"]
    assert means.to_dict() == pytest.approx(TRUE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("config,offset\nthree,1", "offset and correct"),
        ("config,offset,correct\nthree,1,0.8", "1 or 0"),
        ("config,offset,correct\nthree,1,1", "too few trials"),
        ("config,offset,a.corr,b.corr\nthree,1,1,0", "a.corr and b.corr disagree"),
    ],
)
def test_trials_that_cannot_be_used_are_named(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_observers(tmp_path / "t.csv", read_configurations(ROWS))
