"""A laboratory's own data: thresholds, thresholds by observer, or trials as PsychoPy saves them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bipole.errors import UserError, unknown
from bipole.io.tables import Row, keyword, read_rows
from bipole.measure.intervals import mean_of
from bipole.measure.psychometric import fit_observer
from bipole.paradigms.crowding.human import KEYS, OWN_GROUP, People
from bipole.stimuli.crowding.flankers import Configuration

MAX_BYTES = 200_000_000
LEAST_TRIALS = 10
NAME = {"name": "name|config|condition"}
COLUMNS = {
    "threshold": r"threshold\b.*|threshold_.*",
    "level": r"(offset|level|intensity)([ _(\[].*)?|.*\.intensity",
    "correct": r"correct|corr|hit|.*\.corr",
    "observer": r"observer|participant|subject",
    "experiment": "experiment",
    "flankers": "flankers",
}
"""PsychoPy names a keyboard's columns after its component, and may write them more than once."""
UNSCORED = {
    "response": r"response|key|.*\.keys",
    "answer": r"answer|corrans|correct[ _]?(answer|ans|key)",
}
"""These are read only if no column says which trials were correct."""
REPEATED = ("correct", "response", "level")
TRUTH = {"true": 1, "yes": 1, "correct": 1, "false": 0, "no": 0, "wrong": 0, "incorrect": 0}

Key = tuple[str, str, str]  # The experiment, the display and the observer.


def _namer(configurations: Sequence[Configuration]) -> Callable[[Row], str]:
    names = {c.name: c.name for c in configurations} | {"vernier alone": configurations[0].name}
    folded = {keyword(typed): name for typed, name in reversed(names.items())}
    layouts = {str(c.flankers).lower(): c.name for c in configurations if not c.changes}

    def name(row: Row) -> str:
        typed = row["name"] if row["name"] in names else row["name"].removeprefix("'")
        found = (
            names.get(typed) or folded.get(keyword(typed)) or layouts.get(row["flankers"].lower())
        )
        if found is None:
            raise UserError(f"{row.place}: {unknown('configuration', row['name'], names)}")
        return found

    return name


def _was_right(row: Row) -> float:
    if not row.has("correct"):
        return keyword(row["response"]).strip("[]'") == keyword(row["answer"])
    value = TRUTH[word] if (word := keyword(row["correct"])) in TRUTH else row.number("correct")
    if value not in (0, 1):
        raise UserError(f"{row.place}: correct must be 1 or 0, with a row for each trial")
    return value


def _rows(path: Path) -> Iterator[tuple[str, Row]]:
    """Each row with data, and who it is from unless it says: its file, in a folder of files."""
    files = sorted(path.glob("[!.]*.csv")) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no CSV files")
    for file in files:
        rows = read_rows(file, NAME, COLUMNS, REPEATED, MAX_BYTES)
        if not rows[0].cells.keys() & {"threshold", "correct"}:
            rows = read_rows(file, NAME, COLUMNS | UNSCORED, REPEATED, MAX_BYTES)
        present = rows[0].cells.keys()
        scored = "correct" in present or present >= {"response", "answer"}
        if "threshold" not in present and not ("level" in present and scored):
            raise UserError(f"{file} needs a column threshold or, for trials, offset and correct")
        for row in rows:
            if "threshold" in present:  # An empty one is a display that people were not shown.
                units = not row["name"] and not any(map(str.isdigit, row["threshold"]))
                used = row.has("threshold") and not units
            else:  # PsychoPy gives instructions and pauses rows of their own.
                used = row.has("name") and (row.has("correct") or "correct" not in present)
            if used:
                yield (file.stem if path.is_dir() else ""), row


def _fitted(key: Key, trials: list[tuple[float, float]], chance: float) -> tuple[float, ...]:
    """A threshold that is not reached counts as the largest level, as in the published data."""
    levels, correct = np.transpose([trial for trial in trials if trial[0] > 0] or [(1, 0)])
    if len(levels) < LEAST_TRIALS or len(set(levels)) < 2:
        raise UserError(
            f"{key[1]} has too few trials for a threshold{key[2] and f' of observer {key[2]}'}: "
            f"it needs {LEAST_TRIALS}, at two offsets or more"
        )
    fit = fit_observer(levels, correct, chance)
    return min(fit.value, levels.max()), fit.low, fit.high, not fit.reached


def read_observers(
    path: str | Path, configurations: Sequence[Configuration], chance: float = 0.5
) -> People:
    """The thresholds in a CSV file or a folder of them, as geometric means over observers."""
    if not isinstance(path, str | Path):
        raise UserError("human is the path of a CSV file with the columns name and threshold")
    name_of, spellings = _namer(configurations), dict[str, str]()
    found: dict[Key, tuple[float, ...]] = {}
    trials = defaultdict(list)
    for source, row in _rows(Path(path).expanduser()):
        experiment, observer = (
            spellings.setdefault(keyword(row[part]), row[part])
            for part in ("experiment", "observer")
        )
        key = (experiment or OWN_GROUP, name_of(row), observer or source)
        if "threshold" not in row.cells:
            if not math.isfinite(level := abs(row.number("level"))):
                raise UserError(f"{row.place}: an offset must be a number, not {level}")
            trials[key].append((level, _was_right(row)))
        elif not 0 < (threshold := row.number("threshold")) < math.inf:
            raise UserError(f"{row.place}: a threshold must be above 0, not {threshold}")
        elif key in found:
            raise UserError(
                f"{row.place}: {key[1]} has two thresholds in one experiment; add a column observer"
            )
        else:
            found[key] = (threshold, math.nan, math.nan, False)
    found |= {key: _fitted(key, own, chance) for key, own in trials.items()}
    measures = ["threshold", "ci_low", "ci_high", "censored"]
    rows = [(OWN_GROUP, *key, *values) for key, values in found.items()]
    each = pd.DataFrame(rows, columns=[*KEYS, "observer", *measures])
    pooled = []
    for labels, own in each.groupby(KEYS, sort=False):
        mean = np.exp(list(vars(mean_of(np.log(own["threshold"]))).values()))
        values = mean if len(own) > 1 else own[measures[:3]].iloc[0]
        pooled.append((*labels, *values, own["censored"].any(), len(own)))
    return People(pd.DataFrame(pooled, columns=[*KEYS, *measures, "observers"]), each)
