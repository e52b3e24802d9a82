"""The page on a table that is tested against chance. Each function prints."""

from bias_stats.audits.table.audit import MOST_SHOWN
from bias_stats.audits.table.chance import ChanceAudit
from bias_stats.audits.table.reasons import names
from bias_stats.pages import page
from bias_stats.text.sentences import count, p_cell, percent
from bias_stats.text.wording import unsigned


def design(audit: ChanceAudit) -> None:
    roles, table = audit.roles, audit.source.name or "a table"
    page.say(
        f"This report tests {names(roles.outcome)} against {audit.null:g}, in "
        f"{count(len(audit.rows), 'row')} of {table}.",
        f"Rows with the same {names(roles.units)} resemble each other, so the uncertainty comes "
        "from the number of those, and not from the number of rows."
        if roles.units
        else "Each row counts as a separate draw.",
        "The p-values are adjusted by Holm's method across all the tests, so the chance of any "
        f"false claim stays under {percent(audit.alpha)}."
        if audit.decided[1:]
        else "",
    )


def results(audit: ChanceAudit) -> None:
    for at, (name, result) in enumerate(audit.results.items(), 1):
        caption = f"{name}, with its confidence interval. The line marks {audit.null:g}."
        page.figure(result.plot(), f"chance-{at}", caption, "A dot plot with intervals.")
    shown = audit.decided[:MOST_SHOWN]
    sizes = [unsigned(f.evidence, audit.alpha, is_rate=f.kind == "share") for f in shown]
    with page.captioned("chance", f"Each rate or mean, tested against {audit.null:g}."):
        page.table(
            ({"Group": [f.label for f in shown]} if audit.by else {})
            | {"Outcome": [f.measure.name for f in shown], "Rate or mean": sizes}
            | {"Adjusted p": [p_cell(f.p_adjusted) for f in shown]}
            | {"Verdict": [f.verdict for f in shown]}
        )
