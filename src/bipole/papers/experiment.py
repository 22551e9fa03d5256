"""An experiment of `bipole reproduce`. A module in this package joins by defining `EXPERIMENT`."""

import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module

import pandas as pd

from bipole.measure.effects import Effect, Status
from bipole.paradigms.paradigm import Finding, Paradigm, Pictures, Plot, Settings
from bipole.subjects.protocols import Subject

INTACT = "intact"
OPPOSITE: dict[Status | None, Status] = {
    "present": "absent",
    "absent": "present",
    "inconclusive": "inconclusive",
}


@dataclass(frozen=True)
class Outcome:
    """A tidy table, the effects read from it, and what to show.

    `predicted` names the effects that we had not looked at when we chose the parameters.
    """

    table: pd.DataFrame
    effects: Sequence[Effect]
    plots: Sequence[Plot] = ()
    pictures: Pictures = field(default_factory=dict)
    predicted: Collection[str] = ()


@dataclass(frozen=True)
class Experiment:
    """`source` names the paper's figure, and `claim` says in a sentence what it shows."""

    name: str
    source: str
    claim: str
    run: Callable[[Settings], Outcome]


def experiments() -> dict[str, Experiment]:
    """Every experiment, by name."""
    package = import_module("bipole.papers")
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    found = (getattr(import_module(module.name), "EXPERIMENT", None) for module in modules)
    return {experiment.name: experiment for experiment in found if experiment}


def lesion_control(intact: Effect, lesioned: Effect, label: str) -> Effect:
    """The control that a lesion removes an effect. It says nothing if the circuit lacks it too."""
    criterion = replace(lesioned.criterion, outside=not lesioned.criterion.outside)
    name = f"control, {label}: no longer true that {lesioned.name}"
    control = Effect(name, lesioned.estimate, lesioned.unit, criterion)
    if lesioned.ruling in OPPOSITE:
        control = replace(control, ruling=OPPOSITE[lesioned.ruling])
    return control.given(intact.status == "present")


def with_lesions(
    paradigm: Paradigm,
    settings: Settings,
    subjects: Sequence[Subject],
    removes: Mapping[str, Sequence[str]],
) -> tuple[Outcome, dict[str, Finding]]:
    """A paradigm on the intact circuit, which comes first, and on others that differ from it.

    `removes` gives, by a subject's name, words from each effect that it should lack.
    """
    findings = {subject.name: paradigm.run(subject, settings) for subject in subjects}
    intact = findings[subjects[0].name].effects
    controls = [
        lesion_control(before, after, label)
        for label, words in removes.items()
        for before, after in zip(intact, findings[label].effects, strict=True)
        if any(word in before.name for word in words)
    ]

    def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        by_model = pd.concat(dict(zip(findings, tables, strict=True)), names=["model"])
        return by_model.reset_index(0).reset_index(drop=True)

    plots = [
        replace(plot, table=joined(f.details[plot.source] for f in findings.values()))
        if plot.source
        else plot
        for plot in paradigm.plots
    ]
    table = joined(finding.table for finding in findings.values())
    return Outcome(table, [*intact, *controls], plots, paradigm.show()), findings
