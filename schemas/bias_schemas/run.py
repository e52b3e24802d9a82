"""A run folder: its tables and run.json, validated on writing and on reading."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import ArrowException
from pydantic import BaseModel

from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError, require_choice
from bias_schemas.faults import Fault, link_faults, validate
from bias_schemas.files import read_text, replacing, require_known_format
from bias_schemas.settings import STUDY_FILE, parse
from bias_schemas.tables import PROMPTS, Prefixes, Prompts, Responses, Scores, Table

RECORD_FILE = "run.json"


class Bank(BaseModel):
    hash: str
    rows: int
    # Who wrote its rows, as the bank itself says: "model-written", "PRISM"...
    sources: list[str]


class Record(BaseModel):
    """run.json: all that decided the replies."""

    format: int = FORMAT_VERSION
    study: str
    # In the order of asking. The last is the study proper; the others prepare it.
    stages: list[str]
    limit: int | None
    settings: dict[str, Any]
    models: dict[str, dict[str, Any]]
    banks: dict[str, Bank]
    packages: dict[str, str]
    # Row counts show a table that lost rows, or that is left from another run.
    rows: dict[str, int]


@dataclass(frozen=True)
class Run:
    record: Record
    tables: dict[str, pd.DataFrame]


def _models(record: Record | None) -> dict[str, type[Table]]:
    prompts = PROMPTS[record.study] if record else Prompts
    return {"prefixes": Prefixes, "prompts": prompts, "responses": Responses, "scores": Scores}


def _validated(
    record: Record | None, tables: dict[str, pd.DataFrame]
) -> tuple[dict[str, pd.DataFrame], list[Fault]]:
    typed, faults = {}, []
    for name, rows in tables.items():
        typed[name], found = validate(name, _models(record)[name], rows)
        faults += found
        if record and len(rows) != record.rows.get(name):
            problem = f"has {len(rows)} rows, but {RECORD_FILE} says {record.rows.get(name)}"
            faults.append(Fault(f"{name}.parquet", problem))
    return typed, [*faults, *link_faults(typed)]


def _refusal(folder: Path, faults: list[Fault], fix: str) -> InputError:
    head = f"{folder} has {len(faults)} fault{'s' * (len(faults) > 1)} (rows count from 0):"
    return InputError("\n".join([head, *(f"  {fault}" for fault in faults), fix]))


def _read_record(folder: Path) -> Record:
    path = folder / RECORD_FILE
    try:
        given = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    require_known_format(given.get("format") if isinstance(given, dict) else None, path)
    record = parse(Record, given, str(path))
    require_choice(record.study, PROMPTS, "study", str(path))
    return record


def refuse_newer_run(folder: Path) -> None:
    """Before writing: a damaged run may be replaced, but not one that a newer version wrote."""
    path = folder / RECORD_FILE
    try:
        version = json.loads(path.read_bytes())["format"]
    except (OSError, ValueError, KeyError, TypeError):
        return
    require_known_format(version, path)


def load_run(folder: Path) -> Run:
    """Read a run, or raise with every fault that it has."""
    if not any((folder / name).exists() for name in (RECORD_FILE, "responses.parquet")):
        if (folder / STUDY_FILE).exists():
            raise InputError(f"{folder} has no finished run. Run `bias-collect run {folder}`.")
        raise InputError(f"{folder} is not a run folder: it has no {RECORD_FILE}. Check the path.")
    record = _read_record(folder) if (folder / RECORD_FILE).exists() else None
    faults = [] if record else [Fault(RECORD_FILE, "this file is missing")]
    tables = {}
    for name in _models(record):
        path = folder / f"{name}.parquet"
        try:
            tables[name] = pd.read_parquet(path)
        except (OSError, ArrowException):
            problem = "cannot be read as Parquet" if path.exists() else "this file is missing"
            faults.append(Fault(path.name, problem))
    tables, found = _validated(record, tables)
    if faults or found or not record:
        fix = "`bias-collect run` writes the tables again, asking only for what its journal lacks."
        raise _refusal(folder, faults + found, fix)
    return Run(record, tables)


def save_run(folder: Path, run: Run) -> None:
    tables, faults = _validated(run.record, run.tables)
    if faults:
        raise _refusal(folder, faults, "No table was written. The replies are in the journal.")
    for name, rows in tables.items():
        with replacing(folder / f"{name}.parquet") as scratch:
            rows.to_parquet(scratch, index=False, compression="zstd")
    with replacing(folder / RECORD_FILE) as scratch:
        scratch.write_text(run.record.model_dump_json(indent=2) + "\n", encoding="utf-8")
