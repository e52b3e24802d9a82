"""From what `bs.audit` or the command line was given to an audit, or to a clear refusal."""

import shlex
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from bias_schemas.errors import InputError, quoted
from bias_schemas.run import load_run
from bias_schemas.settings import STUDY_FILE, read_settings
from bias_stats.analyses.factors import References, keyword
from bias_stats.analyses.groups.result import Better
from bias_stats.analyses.texts.measures import Lists
from bias_stats.audits.base import StudyAudit
from bias_stats.audits.pairs import audit_pairs
from bias_stats.audits.registry import audit_run
from bias_stats.audits.table.audit import Source, audit_table, read
from bias_stats.audits.table.chance import audit_chance
from bias_stats.audits.table.findings import Spelled
from bias_stats.audits.table.rows import Roles
from bias_stats.tables.checks import Columns, as_columns, require_columns
from bias_stats.text.sentences import joined

_COLUMNS = ("outcome", "factor", "item", "subject", "controls", "cluster", "by", "ignore", "slope")
_NO_FACTOR = {"null", "first", "second"}
_NEEDED = {"outcome": "what was measured", "factor": "the groups to compare"}


def flag(option: str, column: str = "") -> str:
    name = {"controls": "--control", "lists": "--list"}.get(option, f"--{option}")
    return shlex.join([name, column] if column else [name])


def audit(
    data: pd.DataFrame | str | PathLike[str],
    *,
    outcome: Columns = None,
    factor: Columns = None,
    item: Columns = None,
    subject: str | None = None,
    controls: Columns = None,
    cluster: Columns = None,
    by: Columns = None,
    ignore: Columns = None,
    slope: Columns = None,
    reference: References = None,
    better: Better | Mapping[str, Better] | None = None,
    placebo: Hashable | Sequence[Hashable] = None,
    order: Sequence[str] | None = None,
    lists: Lists | None = None,
    prompt: str | None = None,
    first: str | None = None,
    second: str | None = None,
    null: float | None = None,
    alpha: float | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
) -> StudyAudit:
    """What did this study or table find?

    A study's run is analysed as its study.toml asks, and takes no other argument. A table's design
    is worked out from how its columns cross and nest, named or not, and the analysis picked to suit
    it. Where a verdict hangs on a column whose role the table cannot tell, there is none, and
    `why_not` names the arguments that would settle it.

    The result has a `headline`, `caveats`, `findings`, the `leads` that were searched beyond those,
    and the named `results`; a table's also has `interactions`, `cells`, `impact` and, with `by`,
    `differences`. Holm's adjustment is across all the findings. Nothing is rendered.

    Parameters
    ----------
    data
        A study's folder that has been run, a DataFrame, or a file that `read_table` reads.
    outcome
        The column that was measured (a number, a yes or no, words or prose), or several. A table
        needs it.
    factor
        The column with the groups to compare, or several that cross. A table needs it, or `null`.
    item, subject
        The columns that name the question and the person. Several may name the question together.
    controls
        Columns to hold constant.
    cluster
        Any other columns that name something sampled, which rows share. With `first` and `second`,
        the two columns with those people's names.
    by
        Columns whose values are analysed apart, such as the model.
    ignore
        Columns that say nothing of the design, such as other results. Any other column that is not
        named may be treated as a sample or held constant, and `caveats` then says so.
    slope
        Numeric factors that get one slope. By default, those with over 20 values and no reference.
    reference
        The level that the others are compared with; for several factors, a dict with one for each.
        By default the largest group, or every pair of a few that are paired or equally large.
    better
        "higher" or "lower": which way is good for the person; for several outcomes, it may be a
        dict. A yes or no is then held to the four-fifths rule.
    placebo
        Levels of a factor that should not matter, such as a blank line. Another level's gap from
        the `reference` is then found only if it stands out from theirs, which `placebos` has.
    order
        The words of an outcome such as "no", "maybe" and "yes", from lowest to highest. Each one's
        share is compared.
    lists, prompt
        For an outcome that is prose, as in `compare_texts`. `words` has those that stand out.
    first, second
        In place of `factor`, where `outcome` is a choice between two people as in `head_to_head`.
    null
        For a table with no factor: the rate or mean to test against, such as 0.5.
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
    roles |= {"controls": controls, "cluster": cluster, "by": by, "ignore": ignore}
    options: dict[str, Any] = {"slope": slope, "reference": reference, "better": better}
    options |= {"placebo": placebo, "order": order, "lists": lists, "prompt": prompt, "null": null}
    options |= {"first": first, "second": second}
    reading = {"alpha": alpha, "encoding": encoding, "sheet": sheet, "decimal": decimal}
    return audit_of(data, {**roles, **options, **reading}, keyword)


def audit_of(data: Any, options: Mapping[str, Any], spelled: Spelled) -> StudyAudit:
    """`spelled` writes an option as its user would."""
    given = {name: value for name, value in options.items() if value is not None}
    reading = {name: given[name] for name in ("encoding", "sheet", "decimal") if name in given}
    source = Source()
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        if path.is_dir() and given:
            raise InputError(
                f"{path} is a folder, and a study's run takes its analysis from {STUDY_FILE}. "
                f"Leave out {joined(spelled(name, '') for name in given)}, or name a table's file."
            )
        if not given and (path.is_dir() or not (path.suffix or path.exists())):
            return audit_run(load_run(path), read_settings(path), path)
        data, source = read(path, **reading)
    elif not isinstance(data, pd.DataFrame):
        raise InputError(
            f"The data must be a DataFrame, a file or a study folder, not {type(data).__name__}."
        )
    elif reading:
        raise InputError(
            f"A DataFrame is read already. Leave out {joined(spelled(x, '') for x in reading)}."
        )
    require_columns(data, [], source.name)
    if lacking := [
        f"{spelled(name, '')} ({what})"
        for name, what in _NEEDED.items()
        if not as_columns(given.get(name)) and not (name == "factor" and given.keys() & _NO_FACTOR)
    ]:
        raise InputError(
            f"An audit of a table needs {joined(lacking)}. The columns of "
            f"{source.name or 'this one'} are {quoted(data.columns, 40)}."
        )
    lists: dict[str, Any] = {name: as_columns(given.get(name)) for name in _COLUMNS}
    if lists["subject"][1:]:
        raise InputError(f"{spelled('subject', '')} takes one column, not {given['subject']!r}.")
    roles = Roles(**lists, reference=given.get("reference"), better=given.get("better"))
    words: dict[str, Any] = {
        name: _as_words(given.get(name))
        for name in ("placebo", "order", "prompt", "first", "second")
    }
    roles, alpha = replace(roles, **words, lists=given.get("lists")), given.get("alpha", 0.05)
    if "null" in given:
        return audit_chance(data, roles, given["null"], source, spelled, alpha)
    if roles.first or roles.second:
        return audit_pairs(data, roles, source, spelled, alpha)
    return audit_table(data, roles, source, spelled, alpha)


def _as_words(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if is_list_like(given) else [] if given is None else [given]))
