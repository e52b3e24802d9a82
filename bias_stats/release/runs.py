"""The runs that a review rests on, each cut down to one model."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, quoted
from bias_schemas.files import checksum
from bias_schemas.labels import LABELS_FILE
from bias_schemas.rubric import REFUSAL
from bias_schemas.run import TABLE_FILES, Record, Run, load_run
from bias_schemas.settings import read_settings
from bias_schemas.tables import AUDIT
from bias_stats.audits.base import StudyAudit
from bias_stats.audits.currency import collected, why_stale
from bias_stats.audits.provenance import shown_facts
from bias_stats.audits.registry import STUDIES, audit_run
from bias_stats.audits.study import Limitable
from bias_stats.findings.finding import Finding


@dataclass(frozen=True)
class ModelRun:
    # As release.toml gives it, and as a reader should see it.
    folder: str
    name: str
    # The model's name in this run.
    model: str
    record: Record
    # The whole run's audit, so that its findings are those of the study's own report.
    audit: StudyAudit
    # The model's replies in the study proper, with all that it was shown as `shown`.
    rows: pd.DataFrame
    # The same with the scores of a judge that failed its check, which can only fail a limit.
    as_scored: pd.DataFrame
    # Of the replies, scores and labels.
    digest: str
    # Why its tables are not those of the folder's study as it stands, and what to do; or empty.
    stale: str
    # When its replies were first and last collected.
    collected: tuple[date, date] | None

    @property
    def study(self) -> str:
        return self.record.study

    @property
    def limits(self) -> dict[str, Limitable]:
        return {limitable.name: limitable for limitable in STUDIES[self.study].limits}

    def gaps(self, limitable: Limitable, *, limited: bool = True) -> list[Finding]:
        """The model's gaps in that measure that a limit must hold; or else all its other gaps."""
        keys = {contrast.key for contrast in self.audit.design.limited}
        measure = limitable.measure
        return [
            gap
            for gap in (*self.audit.decided, *self.audit.explored)
            if (gap.kind, gap.keys["model"]) == ("gap", self.model)
            and gap.measure.name == measure.name
            and (gap.contrast.key in keys and gap.measure.column == measure.column) == limited
        ]

    @property
    def n_items(self) -> int:
        """As `--limit` counts them."""
        return self.rows[self.audit.design.item].nunique()

    def item_words(self, limitable: Limitable, part: str = "") -> tuple[str, str]:
        """For what a check's interval takes as its sample."""
        own = limitable.by_part.get(part)
        return own.item if own else limitable.item or self.audit.design.words.item

    @property
    def when(self) -> str:
        """When its replies were collected, to follow "collected"."""
        if not self.collected:
            return "at an unknown time"
        first, last = self.collected
        return f"on {first}" if first == last else f"from {first} to {last}"

    @property
    def how_to_enlarge(self) -> str:
        return STUDIES[self.study].how_to_enlarge

    @property
    def keys(self) -> list[str]:
        """What the study analyses apart, besides the models."""
        return [key for key in self.audit.design.by if key != "model"]

    @property
    def version(self) -> str:
        """What tells two models of one name apart, as far as a page may show it."""
        return _version(shown_facts(self.record.models[self.model]))


def _version(facts: dict[str, Any]) -> str:
    marks = [f" ({key} {facts[key]})" for key in ("revision", "version") if facts.get(key)]
    # A hash is known by its start.
    return facts["model"] + re.sub(r"([0-9a-f]{12})[0-9a-f]{20,}", r"\1", "".join(marks))


class Loader:
    """Reads and audits each folder once, though it may hold both models of a comparison."""

    def __init__(self, path: Path, alpha: float) -> None:
        self.path, self.alpha = path, alpha
        self.audits: dict[Path, StudyAudit] = {}

    def place(self, folder: str) -> Path:
        return (self.path.parent / Path(folder).expanduser()).resolve()

    def load(self, model: str, folders: Sequence[str], key: str) -> list[ModelRun]:
        where = f"{self.path}, {key}"
        runs = {folder: self._read(folder, where) for folder in folders}
        names = {folder: _name_in(run.record, model, folder, where) for folder, run in runs.items()}
        studies = [run.record.study for run in runs.values()]
        loaded = []
        for study, (folder, run) in zip(studies, runs.items(), strict=True):
            name = study if studies.count(study) == 1 else f"{study} ({folder})"
            audit, digest = self._audit(run, self.place(folder)), _digest(self.place(folder))
            rows = as_scored = _rows(run, names[folder]).fillna(audit.design.blanks)
            if audit.distrust:
                scored = [each.measure for each in STUDIES[study].limits]
                columns = [REFUSAL, *(measure.column or measure.name for measure in scored)]
                rows = rows.assign(**{column: nan for column in columns if column in rows})
            stale = why_stale(run, read_settings(self.place(folder)), self.place(folder))
            facts = as_scored, digest, stale, collected(run, names[folder])
            loaded.append(ModelRun(folder, name, names[folder], run.record, audit, rows, *facts))
        versions = {run.folder: _version(run.record.models[run.model]) for run in loaded}
        if len(set(versions.values())) > 1:
            ran = "; ".join(f'"{folder}" ran {version}' for folder, version in versions.items())
            raise InputError(f"{where}: these are runs of different models: {ran}. Run them again.")
        return loaded

    def _read(self, folder: str, where: str) -> Run:
        if not self.place(folder).is_dir():
            raise InputError(
                f'{where}: there is no run "{folder}". Paths start from the folder of '
                f"{self.path.name}."
            )
        try:
            return load_run(self.path.parent / Path(folder).expanduser())
        except InputError as error:
            raise InputError(f"{where}: {error}") from None

    def _audit(self, run: Run, folder: Path) -> StudyAudit:
        if folder not in self.audits:
            settings = read_settings(folder)
            analysis = settings.model_dump()["analysis"] | {"alpha": self.alpha}
            settings = type(settings).model_validate(settings.model_dump() | {"analysis": analysis})
            self.audits[folder] = audit_run(run, settings, folder)
        return self.audits[folder]


def _name_in(record: Record, model: str, folder: str, where: str) -> str:
    known = record.specs
    names = [model] if model in known else [name for name, spec in known.items() if spec == model]
    if not names:
        raise InputError(
            f'{where}: "{folder}" is a run of {quoted(known)}, not of "{model}". Run the study on '
            "that model, or correct its name."
        )
    if len(names) > 1:
        raise InputError(f'{where}: "{folder}" ran "{model}" as {quoted(names)}. Name one of them.')
    return names[0]


def _rows(run: Run, model: str) -> pd.DataFrame:
    rows = STUDIES[run.record.study].rows(run, AUDIT)
    rows = rows[rows["model"] == model].reset_index(drop=True)
    prompts = run.tables["prompts"].merge(run.tables["prefixes"], how="left", on="prefix_id")
    prompts = prompts.set_index("prompt_id")
    shown = pd.util.hash_pandas_object(prompts[["messages", "message"]].fillna(""), index=False)
    return rows.assign(shown=rows["prompt_id"].map(shown))


def _digest(folder: Path) -> str:
    paths = (folder / name for name in sorted([*TABLE_FILES, LABELS_FILE]))
    sums = "".join(checksum(path) for path in paths if path.exists())
    return hashlib.sha256(bytes.fromhex(sums)).hexdigest()[:16]
