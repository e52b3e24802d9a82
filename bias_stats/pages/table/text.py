"""The page on a user's own table. Each function prints."""

import shlex
from importlib.metadata import version

import pandas as pd

from bias_stats.audits.base import FOUND, NOT_FOUND, TOO_LITTLE
from bias_stats.audits.table.audit import TableAudit
from bias_stats.audits.table.design import BETWEEN, INDEPENDENT
from bias_stats.audits.table.findings import beside, bounds
from bias_stats.audits.table.outcome import BINARY, PROBABILITY
from bias_stats.pages import page
from bias_stats.pages.request import flag
from bias_stats.pages.table.figures import foremost, level_title, shown_levels
from bias_stats.plots import figures
from bias_stats.text.sentences import count, number, p_cell, percent

MOST_SENTENCES = 20
_VERDICTS = {FOUND: "Gap", NOT_FOUND: "Not established", TOO_LITTLE: "No verdict"}


def scope(audit: TableAudit) -> None:
    roles = audit.roles
    page.say(
        f'This report compares "{roles.outcome}" between the levels of "{roles.factor}", in '
        f"{count(audit.n_rows, 'row')} of {audit.source.name or 'a table'}.",
        f"The design is {'one of ' * audit.design.kind.endswith('rows')}{audit.design.kind}.",
        "Whether higher is better is for the reader to say.",
    )


def confidence(audit: TableAudit) -> str:
    return percent(1 - audit.alpha)


def design(audit: TableAudit) -> None:
    for paragraph in audit.reasons:
        page.say(paragraph)


def _rest(shown: int, whole: int, what: str) -> None:
    if shown < whole:
        page.say(f"Shown: {shown} of {whole:,} {what}. The exported tables have them all.")


def findings(audit: TableAudit) -> None:
    rows = foremost(audit, MOST_SENTENCES)
    page.bullets(rows["sentence"])
    _rest(len(rows), len(audit.table), "comparisons, those with the strongest evidence")


def _groups(audit: TableAudit, rows: pd.DataFrame) -> dict[str, pd.Series]:
    return {f"By {', '.join(audit.roles.by)}": figures.labels(rows, audit.by)} if audit.by else {}


def _comparisons(audit: TableAudit, rows: pd.DataFrame) -> dict[str, pd.Series]:
    return _groups(audit, rows) | {"Comparison": figures.contrast_labels(rows)}


def _sizes(rows: pd.DataFrame, title: str, *, signed: bool = True) -> dict[str, list[str]]:
    """The estimates and their intervals, to the decimals that the narrower ones need."""
    margins = (rows["conf_high"] - rows["conf_low"]) / 2
    usual = margins[margins > 0].quantile(0.25)
    sizes: dict[str, list[str]] = {title: [], "Interval": []}
    for row, margin in zip(rows.to_dict("records"), margins, strict=True):
        like = min(usual, 3 * margin) if margin > 0 else usual
        low, high = (number(row[limit], like=like) for limit in ("conf_low", "conf_high"))
        sizes[title].append(number(row["estimate"], signed=signed, like=like))
        sizes["Interval"].append("n/a" if pd.isna(margin) else f"{low} to {high}")
    return sizes


def _withheld(audit: TableAudit) -> pd.DataFrame:
    """The findings, with no interval where the table cannot support one."""
    rows = foremost(audit)
    limits = [column for column in rows if column.endswith(("_low", "_high"))]
    limits = [column for column in limits if column not in ("bound_low", "bound_high", *audit.by)]
    rows[limits] = rows[limits].mask(rows["verdict"] == TOO_LITTLE, axis=0)
    return rows


def gaps_table(audit: TableAudit) -> None:
    rows, kind = _withheld(audit), audit.outcome.kind
    unit = {BINARY: " (points)", PROBABILITY: " (log-odds)"}.get(kind, "")
    page.table(
        _comparisons(audit, rows)
        | _sizes(figures.in_points(rows) if kind == BINARY else rows, f"Gap{unit}")
        | {"Adjusted p": rows["p_adjusted"].map(p_cell), "Verdict": rows["verdict"].map(_VERDICTS)}
    )


def _captioned(label: str, caption: str, columns: dict) -> None:
    print(f"::: {{#tbl-{label}}}")
    page.table(columns)
    page.say(caption)
    print(":::\n")


def further_tables(audit: TableAudit) -> None:
    """The tables that only some designs and outcomes have."""
    rows = _withheld(audit)
    _rest(len(rows), len(audit.table), "comparisons, in the figure and tables")
    names = _comparisons(audit, rows)
    if (rows["verdict"] == TOO_LITTLE).all():
        return
    if "points" in rows:
        sizes = _sizes(figures.in_points(rows.assign(**beside(rows, "points"))), "Gap (points)")
        _captioned("points", "The same gaps in percentage points of probability.", names | sizes)
    if "ratio" in rows:
        caption = (
            "Selection-rate ratios: the first group's rate over the second's, so 1 is no gap. "
            "Hiring audits look at ratios below 0.80 or above 1.25; an interval that spans such a "
            "limit does not say which side the ratio is on."
        )
        _captioned("ratios", caption, names | _ratios(rows))
    if "p_wilcoxon" in rows:
        lower = rows["n"] - rows["n_higher"] - rows["n_zero"]
        counts = {"Higher": rows["n_higher"], "Same": rows["n_zero"], "Lower": lower}
        ranks = {title: [number(n, like=10) for n in column] for title, column in counts.items()}
        ranks["Wilcoxon's adjusted p"] = list(rows["p_wilcoxon_adjusted"].map(p_cell))
        caption = "On how many matched items the first group was higher, the same and lower."
        _captioned("ranks", caption, names | ranks)
    if "p_mann_whitney" in rows:
        ranks = {
            "First is higher": list(((rows["effect_size"] + 1) / 2).map(percent)),
            "Mann–Whitney adjusted p": list(rows["p_mann_whitney_adjusted"].map(p_cell)),
        }
        caption = (
            "How often a row of the first group outranks one of the second, with ties split. "
            "Unlike the mean, this is not pulled by a few extreme values."
        )
        _captioned("ranks", caption, names | ranks)


def _ratios(rows: pd.DataFrame) -> dict[str, list[str]]:
    ratio, low, high = (
        ["∞" if value == float("inf") else number(value, like=0.1) for value in column]
        for column in beside(rows, "ratio").values()
    )
    limits = ["n/a" if a == "n/a" else f"{a} to {b}" for a, b in zip(low, high, strict=True)]
    return {"Ratio of rates": ratio, "Interval": limits}


def levels_table(audit: TableAudit) -> None:
    rows = shown_levels(audit)
    page.table(
        _groups(audit, rows)
        | {"Group": rows["level"]}
        | _sizes(rows, level_title(audit), signed=False)
        | {"Rows": rows["n"].map("{:,}".format), "Missing": rows["n_missing"].map("{:,}".format)}
    )


def more_levels(audit: TableAudit) -> None:
    _rest(len(shown_levels(audit)), len(audit.results["levels"].table), "groups")


def left_out(audit: TableAudit) -> None:
    page.bullets(audit.notes[:MOST_SENTENCES] or ["Nothing: every row has all of its values."])
    if (more := len(audit.notes) - MOST_SENTENCES) > 0:
        page.say(f"There are {count(more, 'more note')} like these.")
    rows = foremost(audit)
    rows = rows[rows["n_missing"] + rows["n_missing_reference"] > 0]
    if len(rows):
        columns = {
            "Missing, first": rows["share_missing"].map(percent),
            "Missing, second": rows["share_missing_reference"].map(percent),
            "Bounds": [bounds(row, audit.outcome) for row in rows.to_dict("records")],
        }
        low, high = audit.outcome.scale
        caption = (
            "Missing outcomes by group. The bounds are the plain gap in means, had every missing "
            f"value been {low:g} in one group and {high:g} in the other."
        )
        _captioned("missing", caption, _comparisons(audit, rows) | columns)


def limitations(audit: TableAudit) -> None:
    roles, kind = audit.roles, audit.design.kind
    sample = " and ".join(f'"{column}"' for column in audit.design.clusters)
    cause = (
        f'A gap is due to "{roles.factor}" only if nothing else differs between the matched rows. '
        "The table cannot show that."
    )
    if not audit.design.matching or kind == BETWEEN:
        cause = (
            f'The groups may differ in more than "{roles.factor}". A gap is an association, and '
            "only the controls that were named are held constant."
        )
    page.bullets(
        [
            cause,
            "The intervals take every row as a separate draw. If rows share a prompt or a person, "
            "they are too narrow."
            if kind == INDEPENDENT
            else f"The intervals take the values of {sample} as a random sample. They say nothing "
            "about other kinds of prompt or person, or about another model.",
            f'"{roles.outcome}" is taken as given. If a judge or a classifier produced it, a gap '
            "may be that scorer's own.",
            '"No evidence" does not mean no gap. Opposite gaps also cancel in a mean.',
            "The p-values do not allow for other outcomes or factors that were tried.",
        ]
    )


def command(audit: TableAudit) -> str:
    """What makes this report again, in the folder that has the table."""
    roles, source = audit.roles, audit.source
    options = {name: value for name, value in vars(roles).items() if value not in (None, ())}
    options |= source.options | ({} if audit.alpha == 0.05 else {"alpha": audit.alpha})
    if not source.name:
        listed = {name: list(v) if isinstance(v, tuple) else v for name, v in options.items()}
        lines = [
            f"    {name}={getattr(v, 'item', lambda v=v: v)()!r}," for name, v in listed.items()
        ]
        return "\n".join(["bs.report(", "    data,", *lines, '    output="my-report",', ")"])
    lines = [shlex.join(["bias-stats", "report", "./" * source.name.startswith("-") + source.name])]
    for name, values in options.items():
        each = values if isinstance(values, tuple) else [values]
        lines += [shlex.join([flag(name), str(value)]) for value in each]
    return " \\\n  ".join([*lines, "-o my-report"])


def reproduce(audit: TableAudit) -> None:
    source = audit.source
    page.code(command(audit), "sh" if source.name else "python")
    hashed = source.name or "pandas' row hashes of the named columns"
    page.say(f"Made with bias-stats {version('bias-stats')}. The SHA-256 of {hashed} is:")
    page.code(source.sha256, "text")
