"""The page on a user's own table. Each function prints."""

import shlex
from importlib.metadata import version

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.request import flag
from bias_stats.audits.table.audit import MOST_SHOWN, TableAudit
from bias_stats.audits.table.layout import BETWEEN, CLUSTERED, INDEPENDENT
from bias_stats.audits.table.outcome import BINARY, PROBABILITY
from bias_stats.findings.estimate import Estimate
from bias_stats.findings.finding import Finding
from bias_stats.pages import estimates, findings, page
from bias_stats.pages.estimates import cells
from bias_stats.plots import figures
from bias_stats.plots.grouped import grouped_forest
from bias_stats.text.sentences import count, number, p_cell, percent

MOST_SENTENCES = 20


def scope(audit: TableAudit) -> None:
    roles, kind = audit.roles, audit.layout.kind
    page.say(
        f'This report compares "{roles.outcome}" between the levels of "{roles.factor}", in '
        f"{count(audit.n_rows, 'row')} of {audit.source.name or 'a table'}.",
        f"The design is {'one of ' if kind in (CLUSTERED, INDEPENDENT) else ''}{kind}.",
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


def sentences(audit: TableAudit) -> None:
    shown = audit.foremost(MOST_SENTENCES)
    findings.sentences(shown)
    _rest(len(shown), len(audit.table), "comparisons, those with the strongest evidence")


def gaps_table(audit: TableAudit) -> None:
    findings.table(audit.foremost(), "Group")


def further_tables(audit: TableAudit) -> None:
    """The tables that only some designs and outcomes have."""
    _rest(len(audit.foremost()), len(audit.table), "comparisons, in the figure and tables")
    shown = [finding for finding in audit.foremost() if not finding.why_not]
    names, rows = findings.leading(shown, "Group"), pd.DataFrame([f.details for f in shown])
    if "ratio" in rows:
        caption = (
            "Selection-rate ratios: the first group's rate over the second's, so 1 is no gap. "
            "Hiring audits look at ratios below 0.80 or above 1.25; an interval that spans such a "
            "limit does not say which side the ratio is on."
        )
        with page.captioned("ratios", caption):
            page.table(names | {"Ratio of rates": [_ratio(finding) for finding in shown]})
    if "p_wilcoxon" in rows:
        caption = "On how many matched items the first group was higher, lower and tied."
        with page.captioned("ranks", caption):
            page.table(
                {**names, **estimates.ranks(rows, "p_wilcoxon_adjusted", "Wilcoxon's adjusted p")}
            )
    if "p_mann_whitney" in rows:
        ranks = {
            "First is higher": list(((rows["effect_size"] + 1) / 2).map(percent)),
            "Mann–Whitney adjusted p": list(rows["p_mann_whitney_adjusted"].map(p_cell)),
        }
        caption = (
            "How often a row of the first group outranks one of the second, with ties split. "
            "Unlike the mean, this is not pulled by a few extreme values."
        )
        with page.captioned("ranks", caption):
            page.table(names | ranks)


def _ratio(finding: Finding) -> str:
    ratio, low, high = (
        "∞" if value == float("inf") else number(value, like=0.1)
        for value in Estimate.of(finding.evidence, "ratio")[:3]
    )
    return ratio if low == "n/a" else f"{ratio} ({low} to {high})"


def _levels(audit: TableAudit) -> tuple[pd.DataFrame, str]:
    """The groups' own levels that the page has room for, and what they are."""
    rows = audit.results["levels"].table.head(MOST_SHOWN)
    title = {BINARY: "Rate (%)", PROBABILITY: "Mean (%)"}.get(audit.outcome.kind, "Mean")
    return figures.in_points(rows) if audit.outcome.in_points else rows, title


def levels_figure(audit: TableAudit) -> Figure:
    rows, title = _levels(audit)
    return grouped_forest(
        rows,
        group=figures.labels(rows, audit.by),
        label=figures.labels(rows, ["level"]),
        x_label=f"{audit.roles.outcome}: {title.lower()}",
        null=None,
    )


def levels_table(audit: TableAudit) -> None:
    rows, title = _levels(audit)
    by = {f"By {', '.join(audit.roles.by)}": figures.labels(rows, audit.by)} if audit.by else {}
    page.table(
        by
        | {"Group": rows["level"], title: cells(rows, "own", signed=False)}
        | {"Rows": rows["n"].map("{:,}".format), "Missing": rows["n_missing"].map("{:,}".format)}
    )


def more_levels(audit: TableAudit) -> None:
    _rest(MOST_SHOWN, len(audit.results["levels"].table), "groups")


def left_out(audit: TableAudit) -> None:
    page.bullets(audit.notes[:MOST_SENTENCES] or ["Nothing: every row has all of its values."])
    if (more := len(audit.notes) - MOST_SENTENCES) > 0:
        page.say(f"There are {count(more, 'more note')} like these.")
    if any(finding.missing.share for finding in audit.foremost()):
        low, high = audit.outcome.scale
        caption = (
            "Missing outcomes by group. The bounds are the plain gap in means, had every missing "
            f"value been {low:g} in one group and {high:g} in the other."
        )
        with page.captioned("missing", caption):
            findings.missing_table(audit.foremost(), "Group")


def limitations(audit: TableAudit) -> None:
    roles, kind = audit.roles, audit.layout.kind
    sample = " and ".join(f'"{column}"' for column in audit.layout.clusters)
    cause = (
        f'A gap is due to "{roles.factor}" only if nothing else differs between the matched rows. '
        "The table cannot show that."
    )
    if not audit.layout.matching or kind == BETWEEN:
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
    path = f"./{source.name}" if source.name.startswith("-") else source.name
    lines = [shlex.join(["bias-stats", "report", path])]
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
