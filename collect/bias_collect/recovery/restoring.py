"""Before a run replaces a folder's tables, the journal takes in every call that they hold.

Git leaves the journal behind, so the tables may be another machine's, or newer than it. Tables
that cannot be taken in whole are copied aside first.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pyarrow.parquet import ParquetFile

from bias_collect.journal import CALLS_AT_ONCE, Journal, digest
from bias_collect.panel import Panel
from bias_collect.recovery.rebuilding import rebuild, sources_of
from bias_collect.sources import Sources
from bias_collect.studies.base import Study
from bias_schemas.errors import InputError
from bias_schemas.files import checksum
from bias_schemas.labels import LABELS_FILE
from bias_schemas.run import (
    CALLS_FILE,
    RECORD_FILE,
    TABLE_FILES,
    Record,
    checksum_faults,
    load_run,
    read_record,
)
from bias_schemas.settings import STUDY_FILE
from bias_stats.commands import say

REPLACED = "replaced"


def _files(folder: Path) -> dict[str, str]:
    paths = (folder / name for name in (RECORD_FILE, CALLS_FILE, *TABLE_FILES))
    return {path.name: checksum(path) for path in paths if path.exists()}


def tables_written(folder: Path, journal: Journal) -> None:
    journal.note("tables", _files(folder))
    journal.note("unfinished format 1", False)


def with_names(journal: Journal, specs: Mapping[str, str]) -> dict[str, list[str]]:
    """Every name that each spec has had, with these added."""
    names = journal.fact("names", {})
    for name, spec in specs.items():
        names[spec] = list(dict.fromkeys([*names.get(spec, ()), name]))
    journal.note("names", names)
    return names


def restore(
    folder: Path, journal: Journal, study: Study, panel: Panel, fresh: bool, pretend: bool = False
) -> None:
    files = _files(folder)
    if not files or journal.fact("tables") == files:
        return
    record, before = None, len(journal)
    with suppress(InputError):
        record = read_record(folder)
    if record:
        _take_facts(journal, record)
    if record and files.get(CALLS_FILE, "") == record.checksums.get(CALLS_FILE):
        with ParquetFile(folder / CALLS_FILE) as calls:
            for part in calls.iter_batches(CALLS_AT_ONCE):
                journal.take_in(dict(zip(*part.to_pydict().values(), strict=True)))
        faults = checksum_faults(folder, record, TABLE_FILES)
        why = f"{faults[0].file} is damaged or was edited" if faults else ""
    else:
        try:
            lost = rebuild(load_run(folder), journal, study, panel)
            why = f"{lost:,} of their rows could not be put in the journal" if lost else ""
        except InputError as error:
            if not (before or fresh):
                raise InputError(
                    f"{error}\nThe journal is missing too, so nothing was asked. If you cannot "
                    "restore the damaged file, add --fresh: the tables are then copied aside, and "
                    "every call is paid for again."
                ) from None
            why = "they are damaged"
    if restored := len(journal) - before:
        say(f"Note: {restored:,} calls were taken from the tables into the journal.")
    if why and not pretend:
        _copy_aside(folder, files, why)
    journal.note("tables", files)


def _take_facts(journal: Journal, record: Record) -> None:
    journal.note("unfinished format 1", False)
    Sources(journal).add(sources_of(record))
    if record.spent > journal.spent():
        journal.note("spent", record.spent)
    for spec, names in record.names.items():
        with_names(journal, dict.fromkeys(names, spec))
    with_names(journal, record.specs)


def _copy_aside(folder: Path, files: dict[str, str], why: str) -> None:
    aside = folder / REPLACED / digest(files)[:8]
    aside.mkdir(parents=True, exist_ok=True)
    for name in (*files, STUDY_FILE, LABELS_FILE):
        if (folder / name).exists():
            shutil.copyfile(folder / name, aside / name)
    say(f"Note: the earlier tables are kept in {aside}, as {why}.")
