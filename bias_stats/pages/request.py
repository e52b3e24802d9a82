"""From what `bias-stats report` or `bs.report` was given to a report, or to a clear refusal."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, quoted
from bias_schemas.settings import STUDY_FILE
from bias_stats.audits.base import Audit
from bias_stats.audits.registry import audit
from bias_stats.audits.table.audit import Source, audit_table, read
from bias_stats.audits.table.rows import Roles
from bias_stats.pages.output import render
from bias_stats.tables.checks import as_columns, require_columns
from bias_stats.text.sentences import joined

Columns = str | Sequence[str] | None
_NEEDED = {"outcome": "what was measured", "factor": "the groups to compare"}


def keyword(option: str) -> str:
    return f"{option}="


def flag(option: str) -> str:
    return "--control" if option == "controls" else f"--{option}"


def report(
    data: Any,
    *,
    outcome: str | None = None,
    factor: str | None = None,
    item: str | None = None,
    subject: str | None = None,
    controls: Columns = None,
    cluster: Columns = None,
    by: Columns = None,
    reference: Hashable = None,
    alpha: float | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    formats: str | Sequence[str] | None = None,
    output: str | Path,
) -> Path:
    """Write the report on a table or a run into the folder `output`; return its index.html.

    `data` is a DataFrame, a file that `read_table` reads, or a study folder that has been run.
    A table needs `outcome` and `factor`. `item` names the question and `subject` the person;
    from those the design is worked out, and the analysis picked. `formats` are the single
    files to write beside the page: by default "html", "pdf" and "docx".
    """
    roles = {"outcome": outcome, "factor": factor, "item": item, "subject": subject}
    options = {"controls": controls, "cluster": cluster, "by": by, "reference": reference}
    reading = {"alpha": alpha, "encoding": encoding, "sheet": sheet, "decimal": decimal}
    return write_report(data, Path(output), formats, {**roles, **options, **reading})


def write_report(
    data: Any,
    output: Path,
    formats: str | Sequence[str] | None,
    options: Mapping[str, Any],
    spelled: Callable[[str], str] = keyword,
    analysed: Callable[[Audit], None] = lambda _: None,
) -> Path:
    """`spelled` writes an option as its user would. `analysed` gets the audit before Quarto."""
    formats = render.FORMATS if formats is None else as_columns(formats)
    render.check_request(output, formats)
    result = audit_of(data, options, spelled)
    analysed(result)
    return render.render(result, output, formats=formats)


def audit_of(
    data: Any, options: Mapping[str, Any], spelled: Callable[[str], str] = keyword
) -> Audit:
    given = {name: value for name, value in options.items() if value is not None}
    reading = {name: given[name] for name in ("encoding", "sheet", "decimal") if name in given}
    source = Source()
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        if path.is_dir() and given:
            raise InputError(
                f"{path} is a folder, and a study's run takes its analysis from {STUDY_FILE}. "
                f"Leave out {joined(map(spelled, given))}, or name a table's file."
            )
        if not given and (path.is_dir() or not (path.suffix or path.exists())):
            return audit(path)
        data, source = read(path, **reading)
    elif not isinstance(data, pd.DataFrame):
        raise InputError(
            f"The data must be a DataFrame, a file or a study folder, not {type(data).__name__}."
        )
    elif reading:
        raise InputError(f"A DataFrame is read already. Leave out {joined(map(spelled, reading))}.")
    require_columns(data, [], source.name)
    if lacking := [
        f"{spelled(name)} ({what})" for name, what in _NEEDED.items() if name not in given
    ]:
        raise InputError(
            f"A report on a table needs {joined(lacking)}. The columns of "
            f"{source.name or 'this one'} are {quoted(data.columns, 40)}."
        )
    for name in ("outcome", "factor", "item", "subject"):
        if not isinstance(given.get(name, ""), str):
            raise InputError(f"{spelled(name)} takes the name of one column, not {given[name]!r}.")
    alpha = given.pop("alpha", 0.05)
    lists = {name: as_columns(given.get(name)) for name in ("controls", "cluster", "by")}
    columns: dict[str, Any] = given | lists
    roles = Roles(**{name: value for name, value in columns.items() if name not in reading})
    return audit_table(data, roles, source, alpha=alpha)
