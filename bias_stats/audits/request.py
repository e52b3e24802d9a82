"""From what `bs.audit` or the command line was given to an audit, or to a clear refusal."""

from collections.abc import Callable, Hashable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.errors import InputError, quoted
from bias_schemas.run import load_run
from bias_schemas.settings import STUDY_FILE, read_settings
from bias_stats.audits.base import StudyAudit
from bias_stats.audits.registry import audit_run
from bias_stats.audits.table.audit import Source, audit_table, read
from bias_stats.audits.table.rows import Roles
from bias_stats.tables.checks import Columns, as_columns, require_columns
from bias_stats.text.sentences import joined

_NEEDED = {"outcome": "what was measured", "factor": "the groups to compare"}


def keyword(option: str) -> str:
    return f"{option}="


def flag(option: str) -> str:
    return "--control" if option == "controls" else f"--{option}"


def audit(
    data: pd.DataFrame | str | PathLike[str],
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
) -> StudyAudit:
    """What did this study or table find?

    A study's run is analysed as its study.toml asks, and takes no other argument. A table's design
    is worked out from the columns that are named, and the analysis picked to suit it. The result
    has a `headline`, `findings`, `caveats` and the named `results`. Nothing is rendered.

    Parameters
    ----------
    data
        A study's folder that has been run, a DataFrame, or a file that `read_table` reads.
    outcome
        The column that was measured: a number, or a yes or no. A table needs it.
    factor
        The column with the groups to compare. A table needs it.
    item, subject
        The columns that name the question and the person.
    controls
        Columns to hold constant.
    cluster
        Any other columns that name something sampled, which rows share.
    by
        Columns whose values are analysed apart, such as the model.
    reference
        The level of `factor` that the others are compared with.
    alpha
        The chance of any false finding; by default, 0.05.
    encoding, sheet, decimal
        How to read a file, as in `read_table`.

    Examples
    --------
    >>> data = pd.DataFrame({
    ...     "case": [*range(8)] * 2,
    ...     "gender": ["male"] * 8 + ["female"] * 8,
    ...     "score": [5, 3, 8, 6, 7, 4, 9, 6, 3, 2, 5, 5, 4, 2, 8, 3],
    ... })
    >>> found = audit(data, outcome="score", factor="gender", item="case", reference="male")
    >>> found.findings[["level", "estimate", "verdict"]]
        level  estimate verdict
    0  female      -2.0   found
    """
    roles = {"outcome": outcome, "factor": factor, "item": item, "subject": subject}
    options = {"controls": controls, "cluster": cluster, "by": by, "reference": reference}
    reading = {"alpha": alpha, "encoding": encoding, "sheet": sheet, "decimal": decimal}
    return audit_of(data, {**roles, **options, **reading}, keyword)


def audit_of(data: Any, options: Mapping[str, Any], spelled: Callable[[str], str]) -> StudyAudit:
    """`spelled` writes an option as its user would."""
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
            return audit_run(load_run(path), read_settings(path), path)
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
            f"An audit of a table needs {joined(lacking)}. The columns of "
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
