"""`bipole battery`: set any vision model against people."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
import torch

from bipole.allocator import reusing_memory
from bipole.devices import DeviceLike, pick_device
from bipole.errors import UserError, look_up, one_line
from bipole.io.cache import Cache, cache_key
from bipole.io.results import optional_folder
from bipole.measure.agreement import Agreement
from bipole.paradigms import registry
from bipole.paradigms.paradigm import Paradigm, Settings
from bipole.progress import say
from bipole.report.battery import charts, page, scoreboard, summary
from bipole.report.charts import Figure, message
from bipole.report.effects import effect_table
from bipole.report.page import chart
from bipole.subjects.fingerprint import fingerprint
from bipole.subjects.names import Loader, Models, name_models, weights_of
from bipole.subjects.networks.taps import seeded
from bipole.subjects.protocols import Subject
from bipole.tasks.result import Result

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, repr=False)
class Battery(Result):
    """What `battery` found. Each table has the columns of the CSV file of its name.

    Attributes:
        effects: A row for each model and effect, with its measurement, interval and status.
        scores: Each model's agreement with people, in the paradigms that have human data.
        tables: For each paradigm, a row for each model and condition.
        failed: The cause, for each model that raised an error.
    """

    effects: pd.DataFrame
    scores: pd.DataFrame
    tables: Tables
    failed: dict[str, str]

    def plot(self, paradigm: str | None = None) -> Figure:
        """Draw the scoreboard or, given a paradigm's name, the models' responses in it."""
        known = registry.paradigms()
        if paradigm is None:
            return scoreboard(self.effects, self.scores, list(known))
        chosen = look_up("paradigm", paradigm, {n: p for n, p in known.items() if n in self.tables})
        drawn = (figure for _, figure in charts(chosen, self.tables))
        return next(drawn, None) or message(f"No model gave a response in {paradigm}.")

    def __str__(self) -> str:
        notes = self.tables["notes"].itertuples() if "notes" in self.tables else ()
        said = [f"{note.model}: {note.note}" for note in notes]
        return "\n".join([*summary(self.effects, self.scores, self.failed), *said])


def _measure(subject: Subject, paradigm: Paradigm, settings: Settings) -> Tables:
    with seeded(settings.seed, settings.device):
        finding = paradigm.run(subject, settings)
    scores = [
        {"paradigm": f"{paradigm.name}: {part}" if part else paradigm.name} | asdict(agreement)
        for part, agreement in ({"": Agreement()} | dict(finding.agreements)).items()
    ]
    effects = effect_table(finding.effects)
    effects.insert(0, "paradigm", paradigm.name)
    tables = {f"{paradigm.name}-{name}": table for name, table in finding.details.items()}
    if finding.notes:
        tables["notes"] = pd.DataFrame({"paradigm": paradigm.name, "note": finding.notes})
    return {
        "effects": effects,
        "scores": pd.DataFrame(scores),
        paradigm.name: finding.table,
    } | tables


class _Progress:
    """What a killed run had finished. It is forgotten once the run ends."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._cache, self._keys = settings, Cache(), list[str]()

    def measure(self, subject: Subject, identity: str, paradigm: Paradigm) -> Tables:
        self._keys.append(key := cache_key(identity, paradigm.name, self._settings))
        if (saved := self._cache.load(key)) is None:
            say(f"{subject.name}: {paradigm.name}")
            tables = _measure(subject, paradigm, self._settings)
            saved = json.dumps({name: table.to_dict("list") for name, table in tables.items()})
            self._cache.save(key, saved)
        return {name: pd.DataFrame(columns) for name, columns in json.loads(saved).items()}

    def forget(self) -> None:
        for key in self._keys:
            self._cache.drop(key)


def _chosen(paradigms: str | Sequence[str]) -> dict[str, Paradigm]:
    known = registry.paradigms()
    names = paradigms.split(",") if isinstance(paradigms, str) else paradigms
    wanted = {look_up("paradigm", n.strip().lower(), known).name for n in names if n.strip()}
    return {name: paradigm for name, paradigm in known.items() if name in (wanted or known)}


@reusing_memory()
@torch.inference_mode(False)  # The decoders need gradients, whatever the caller's mode.
def battery(
    models: Models,
    *,
    kind: str = "features",
    paradigms: str | Sequence[str] = (),
    full: bool = False,
    weights: str | Path | None = None,
    weights_key: str | None = None,
    lesions: str | Sequence[str] = (),
    seed: int = 0,
    device: DeviceLike = None,
    out: str | Path | None = None,
) -> Battery:
    """Give each model the experiments that fit its kind, and compare it with people.

    Args:
        models: A model's name, a module or a function; a list of those; or a dict that names them.
        kind: What your own modules and functions give. `features` is the activity of layers, for
            images `(B, 3, H, W)`. `contours` is a strength `(B, 1, H, W)`. `flow` is `(B, 2, H, W)`
            in pixels per frame, for two batches of frames. `film` is flow `(B, T - 1, 2, H, W)` for
            films `(B, T, 3, H, W)`. `binding` is a map of what is bound to a cue.
        paradigms: The experiments to give, as a list or joined by commas. By default, each model
            takes all that fit its kind.
        full: Use three to four times as many displays.
        weights: A checkpoint to load into the one network among the models.
        weights_key: Which set of weights to take, if the checkpoint holds several.
        lesions: Pathways to cut in the grouping circuit of a `grouping+MODEL`.
        seed: The seed of every random draw.
        device: Where to compute. The default is a GPU if there is one.
        out: A folder for the tables and the report. Without it, nothing is written.

    Returns:
        Every effect and score. A model that fails is listed in `failed`, and the others finish.

    Examples:
        >>> import bipole
        >>> def edges(images):  # The contrast with the pixel to the left and the one above.
        ...     grey = images[:, :1]
        ...     return (grey - grey.roll(1, 2)).abs() + (grey - grey.roll(1, 3)).abs()
        >>> print(bipole.battery(edges, kind="contours", paradigms="illusory-contour"))
        edges shows 0 of 3 effects that people show (illusory-contour 0/3).
    """
    if not 0 <= seed < 2**32:
        raise UserError(f"the seed must be from 0 to {2**32 - 1:,}, not {seed}")
    named, chosen = name_models(models), _chosen(paradigms)
    settings = Settings(seed, full, pick_device(device))
    loader = Loader(kind, weights_of(weights, weights_key), lesions, settings.device)
    loader.check(named)
    options = {"models": list(named), "kind": kind, "paradigms": list(chosen), "full": full}
    parts: dict[str, list[pd.DataFrame]] = {}
    failed: dict[str, str] = {}
    progress = _Progress(settings)
    with optional_folder(
        out,
        "battery",
        options=options | {"weights": weights, "weights_key": weights_key},
        lesions=lesions,
        seed=seed,
        device=settings.device,
        inputs=[weights] if weights else [],
        expect=[
            "report.html",
            "scoreboard.svg",
            *(f"{n}.csv" for n in ("effects", "scores", *chosen)),
        ],
    ) as folder:
        for name, model in named.items():
            try:
                subject = loader.load(name, model)
                fitting = [p for p in chosen.values() if subject.kind in p.kinds]
                if not fitting:
                    raise UserError(f"it gives {subject.kind}, which no chosen paradigm takes")
                identity = fingerprint(subject)
            except Exception as error:
                failed[name] = one_line(error)
                continue
            for paradigm in fitting:
                try:
                    found = progress.measure(subject, identity, paradigm)
                except Exception as error:  # One model's fault must not cost the others.
                    failed.setdefault(name, f"in {paradigm.name}, {one_line(error)}")
                    continue
                for title, table in found.items():
                    table.insert(0, "model", name)
                    parts.setdefault(title, []).append(table)
        if not parts:
            raise UserError("; ".join(f"{name}: {cause}" for name, cause in failed.items()))
        tables = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
        if folder:
            folder.keep(f"{name}.csv" for name in chosen if failed)
            for name, table in tables.items():
                folder.table(f"{name}.csv", table)
            board = scoreboard(tables["effects"], tables["scores"], list(chosen))
            folder.path("scoreboard.svg").write_bytes(chart("", board).content)
            folder.text("report.html", page(tables, chosen, failed))
    progress.forget()
    return Battery(tables.pop("effects"), tables.pop("scores"), tables, failed)
