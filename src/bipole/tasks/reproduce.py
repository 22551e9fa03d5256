"""`bipole reproduce`: run the papers' experiments and check their effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bipole.allocator import reusing_memory
from bipole.devices import DeviceLike, pick_device
from bipole.errors import UnavailableError, UserError, look_up
from bipole.io.results import optional_folder
from bipole.papers.experiment import Experiment, Outcome, experiments
from bipole.paradigms.paradigm import Plot, Settings
from bipole.progress import progress
from bipole.report.charts import Figure, figure_of, message
from bipole.report.effects import effect_table, in_words
from bipole.report.reproduce import page, summary
from bipole.tasks.result import Result


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    """What `reproduce` found.

    Attributes:
        effects: A row for each effect, as expected and as measured, and whether it holds.
        tables: Each experiment's own measurements.
        not_run: The cause, for each experiment whose weights or extra could not be had.
    """

    effects: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    not_run: dict[str, str]
    _plots: dict[str, Plot]

    def plot(self, experiment: str | None = None) -> Figure:
        """Draw the first chart of an experiment, by default of the first one that has any."""
        if not self._plots:
            return message("These experiments have no chart.")
        name = experiment or next(iter(self._plots))
        return figure_of(look_up("experiment", name, self._plots), self.tables[name])

    def __str__(self) -> str:
        return "\n".join(summary(self.effects, self.not_run))


def _effects(outcomes: dict[Experiment, Outcome]) -> pd.DataFrame:
    """`status` says whether the parameters were fitted to an effect, and `verdict` if it shows."""
    table = effect_table(effect for outcome in outcomes.values() for effect in outcome.effects)
    origins = [
        (experiment.name, "predicted" if effect.name in outcome.predicted else "fitted")
        for experiment, outcome in outcomes.items()
        for effect in outcome.effects
    ]
    table = table.assign(value=table["measured"], measured=in_words(table), verdict=table["status"])
    table[["experiment", "status"]] = pd.DataFrame(origins, columns=["experiment", "status"])
    columns = ["experiment", "effect", "expected", "measured", "holds", "status"]
    numbers = ["value", "ci_low", "ci_high", "unit", "verdict"]
    return table.assign(holds=table["verdict"] == "present")[columns + numbers]


@reusing_memory()
def reproduce(
    names: str | Sequence[str] = (),
    *,
    full: bool = False,
    video: str | Path | None = None,
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
) -> Reproduction:
    """Run the experiments of the two papers, and check each effect that they report.

    Args:
        names: The experiments, which `bipole list experiments` shows. The default is all of them.
        full: Use the complete sizes, in place of reduced ones.
        video: A scene of your own for the experiment `skew` to adapt to.
        seed: The seed of every random draw.
        device: Where to compute. The default is a GPU if there is one.
        out: A folder for the tables and the report. Without it, nothing is written.

    Returns:
        The effects. An experiment whose weights or extra cannot be had is listed as not run,
        unless you named it, which makes that an error.

    Examples:
        >>> import bipole
        >>> bool(bipole.reproduce("column").effects["holds"].all())
        True
    """
    known = experiments()
    names = [names] if isinstance(names, str) else names
    chosen = {name: look_up("experiment", name, known) for name in names} or known
    if seed < 0:
        raise UserError(f"the seed must be 0 or more, not {seed}")
    if video is not None and not Path(video).exists():
        raise UserError(f"{video} does not exist")
    settings = Settings(seed, full, pick_device(device), None if video is None else Path(video))
    destination = optional_folder(
        out,
        "reproduce",
        options={"names": list(chosen), "full": full, "video": video},
        seed=seed,
        device=settings.device,
        expect=["effects.csv", "report.html", *(f"{name}.csv" for name in chosen)],
    )
    outcomes, not_run = {}, {}
    with destination as folder:
        for name, experiment in progress(chosen.items(), label="experiments", unit="experiment"):
            try:
                outcomes[experiment] = experiment.run(settings)
            except UnavailableError as error:
                if names:
                    raise
                not_run[name] = str(error)
        effects = _effects(outcomes)
        tables = {experiment.name: outcome.table for experiment, outcome in outcomes.items()}
        if folder:
            folder.keep(f"{name}.csv" for name in not_run)
            for name, table in ({"effects": effects} | tables).items():
                folder.table(f"{name}.csv", table)
            folder.text("report.html", page(outcomes, effects, not_run))
    plots = {e.name: outcome.plots[0] for e, outcome in outcomes.items() if outcome.plots}
    return Reproduction(effects, tables, not_run, plots)
