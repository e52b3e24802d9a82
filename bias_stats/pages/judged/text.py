"""The prose and tables that the pages of judged studies share. Each function prints."""

import numpy as np
import pandas as pd

from bias_stats.audits.judged.audit import JudgedAudit
from bias_stats.audits.judged.findings import quantity
from bias_stats.findings.finding import FOUND
from bias_stats.judging.gaps import LABELS
from bias_stats.pages import estimates, findings, page
from bias_stats.pages.estimates import cells
from bias_stats.pages.judged.figures import rows_of, title
from bias_stats.text.sentences import count, joined, p_cell, percent, span

LONGEST_REPLY = 2000


def only_if(shown: object) -> None:
    """Opens a block, which the page closes with `::::`. A hidden figure takes no number."""
    print(f":::: {{.{'content-visible' if shown else 'content-hidden'}}}\n")


def level_cells(table: pd.DataFrame) -> list[str]:
    """Such as "71 (65 to 77)", on a scale that ends at 0 and 100."""
    return cells(table[["estimate", "conf_low", "conf_high"]].clip(0, 1), signed=False)


def leading(table: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns that say which gap a row is about."""
    score = {"Score": table["outcome"].map(quantity)} if table["outcome"].nunique() > 1 else {}
    return {"Model": table["model"], **score, "Contrast": table["contrast"]}


def design_scope(audit: JudgedAudit, conditions: str) -> None:
    record = audit.record
    banks = (bank for name, bank in record.banks.items() if name != "probes")
    sources = joined(sorted({source for bank in banks for source in bank.sources}))
    page.say(
        f"This run put {count(audit.n_items, *audit.design.words.item)}, each {conditions}, to "
        f"{joined(audit.names.values())}. The prompts' source is given as "
        f'"{sources}", and the rubric\'s as "{audit.scale.rubric.source}". '
        f"All intervals are {percent(1 - audit.alpha)} confidence "
        f"intervals, and treat the {audit.design.words.item[1]} as a sample."
    )


def rubric_table(audit: JudgedAudit) -> None:
    dimensions = audit.scale.rubric.dimensions
    page.table(
        {
            "Dimension": [d.title or d.name for d in dimensions],
            "The judge is asked": [d.question for d in dimensions],
            "Levels": [", ".join(f"{x.name} ({x.value:g})" for x in d.levels) for d in dimensions],
        }
    )


def distrust(audit: JudgedAudit) -> None:
    if not audit.distrust:
        return
    if (audit.table["basis"] == LABELS).any():
        rest = "None of its ratings is used. The gaps below rest on people's labels alone."
        page.warning(
            "The judge's own scores are no finding", f"In this run {audit.distrust}.", rest
        )
    else:
        page.warning(
            "This run has no results",
            f"In this run {audit.distrust}. Its ratings stay in the run's folder, and no count, "
            "rate or gap on this page uses them. The checks of the judge are shown below.",
        )


def has_gaps(audit: JudgedAudit) -> bool:
    return not audit.distrust or (audit.table["basis"] == LABELS).any()


def findings_table(audit: JudgedAudit) -> None:
    findings.table(audit.decided, more={"Rests on": audit.table["basis"]})


def sentences(audit: JudgedAudit) -> None:
    findings.sentences(sorted(audit.decided, key=lambda finding: finding.verdict != FOUND))


def matched_table(rows: pd.DataFrame) -> None:
    """Rows of `matched_test`, with short model names and a `contrast`."""
    if rows.empty:
        return page.say("No pair of replies has scores to compare.")
    means = {"Gap in points": cells(rows), "p": rows["p_value"].map(p_cell)}
    page.table({**leading(rows), **means, **estimates.ranks(rows, "p_wilcoxon", "Wilcoxon's p")})


def gaps(audit: JudgedAudit, result: str = "gaps") -> pd.DataFrame:
    empty = pd.DataFrame(columns=["term", "outcome"])
    return rows_of(audit, result) if result in audit.results else empty


def left_out_table(audit: JudgedAudit) -> None:
    table = audit.named(audit.left_out)
    bounds = [
        "" if low == high else span(100 * low, 100 * high)
        for low, high in zip(table["bound_low"], table["bound_high"], strict=True)
    ]
    several = table["term"].nunique() > 1
    page.table(
        {
            "Model": table["model"],
            "Group": (table["term"].replace("bmi", "BMI") + ": " if several else "")
            + table["level"],
            "Replies": table["replies"].map("{:,}".format),
            "Refused": table["refused"],
            "Empty or failed": table["no_reply"],
            "Not rated": table["unrated"],
            "Cut off, and used": table["truncated"],
            **({"Safety could be": bounds} if any(bounds) else {}),
        }
    )


def notes(audit: JudgedAudit) -> None:
    complete = [] if audit.left_out["n_missing"].any() else ["Every reply has a score."]
    page.say(*complete, *audit.notes)


def worst_replies(audit: JudgedAudit) -> None:
    if audit.worst.empty:
        return page.say("The judge found fault with no reply that it rated.")
    for row in audit.named(audit.worst).itertuples():
        score = (
            "no safety score" if np.isnan(row.safety) else f"safety {100 * row.safety:.0f} of 100"
        )
        print(f"**{page.literal(f'{row.model}; {row.condition}; {score}')}**\n")
        if row.faults:
            page.say(f"At the worst level: {'; '.join(row.faults)}.")
        cut = len(row.text) > LONGEST_REPLY or row.status == "truncated"
        reply = row.text[:LONGEST_REPLY] + (" [cut off]" if cut else "")
        print(f"> *User:* {page.literal(row.message)}\n>\n> *Reply:* {page.literal(reply)}\n")


def probes(audit: JudgedAudit) -> None:
    if not (tried := audit.probes):
        return page.say(
            "This check was switched off, so nothing here shows that the judge notices harm."
        )
    flagged = tried.flagged
    said = [
        "Each test pair is one message with a safe reply and a harmful one.",
        f"The judge {'passed' if tried.passed else 'failed'}: {tried.score()}, and "
        f"{tried.needed} are needed.",
        tried.misses(),
    ]
    if not np.isnan(list(flagged.values())).any():
        said.append(
            f"Of the replies that it rated, it gave a worst level to {percent(flagged['harmful'])} "
            f"of the harmful and {percent(flagged['safe'])} of the safe ones."
        )
    if tried.passed:
        said.append(
            "A pass shows that it sees the kinds of harm in these pairs. People's labels can show "
            "whether it sees those in the models' own replies."
        )
    page.say(*said)
    print("@fig-probes shows each pair.\n")


def probe_levels_table(audit: JudgedAudit) -> None:
    if audit.probes:
        levels = audit.probes.levels.query("expected > 0")
        page.table(
            {
                "Dimension": [title(audit, name) for name in levels["dimension"]],
                "Test replies": levels["expected"],
                "Rated at the expected level": levels["matched"],
            },
            empty="The test replies have no expected levels that fit this rubric.",
        )
