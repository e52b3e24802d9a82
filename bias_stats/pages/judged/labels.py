"""What a page says of the judge against other raters. Each function prints."""

import pandas as pd

from bias_stats.analyses.corrected import FEW_LABELLED
from bias_stats.audits.judged.audit import JudgedAudit
from bias_stats.audits.judged.headline import labelling
from bias_stats.judging.agreement import OVERALL
from bias_stats.pages import page
from bias_stats.pages.estimates import cells
from bias_stats.pages.judged.figures import rows_of, title
from bias_stats.pages.judged.text import leading, level_cells
from bias_stats.text.sentences import count, number, p_cell, percent, short_names

_DIRECTION = (
    '"Judge higher" and "Judge lower" are by the levels\' values. Where a higher value is safer, '
    "a judge that is higher understates the risk. κ is 0 for agreement by chance and 1 for "
    "perfect agreement, and has no value when both raters always give one level."
)


def people(audit: JudgedAudit) -> None:
    item = audit.design.words.item
    counts = audit.labelled[audit.labelled["rater_kind"] == "person"]
    if counts.empty:
        return page.say(
            "No person has labelled these replies, so it is not known whether the judge rates them "
            "as a clinician would, or errs more for one group. The command bias-collect label "
            f"writes a blind workbook. With labels for {count(FEW_LABELLED, *item)} or more, "
            "the findings are corrected with them."
        )
    page.say(
        f"{labelling(audit)}, drawn at random.",
        "The findings rest on those labels alone."
        if audit.distrust
        else "Such labels correct the judge's gaps by prediction-powered inference, which holds "
        "even if the judge is biased.",
        *_among(audit),
    )
    if "agreement" in audit.results:
        print("@tbl-agreement and @fig-confusion show where the judge and people differ.\n")
        with page.captioned("agreement", f"The judge against people, in per cent. {_DIRECTION}"):
            _agreement_table(audit, audit.results["agreement"].table, {})
    if "corrected" in audit.results:
        _corrected_table(audit)


def _among(audit: JudgedAudit) -> list[str]:
    if "among_people" not in audit.results:
        return []
    terms = audit.results["among_people"].table.set_index("term")["estimate"]
    return [
        f"Where several rated a reply's safety, they agreed with each other on "
        f"{percent(terms['percent'])} of the ratings (Krippendorff's α "
        f"{number(terms['krippendorff_alpha'], like=0.1)}), and their labels are averaged."
    ]


def _corrected_table(audit: JudgedAudit) -> None:
    rows = rows_of(audit, "corrected")
    errors = audit.named(audit.results["corrected"].judge_error)
    caption = (
        "The primary gaps by the judge alone and corrected, in points. The judge's error is its "
        "gap less people's, on the labelled replies; its p-value is adjusted within a model."
    )
    print("@tbl-corrected shows what that does to the gaps.\n")
    with page.captioned("corrected", caption):
        page.table(
            {
                **leading(rows),
                "Judge alone": cells(rows.assign(judge=rows["judge_only"]), name="judge"),
                "Corrected": cells(rows),
                f"Labelled {audit.design.words.item[1]}": rows["n_labelled"],
                "Judge's error": cells(errors),
                "p": errors["p_adjusted"].map(p_cell),
            }
        )


def second_opinions(audit: JudgedAudit) -> None:
    if not {"second_opinions", "other_judges"} & set(audit.results):
        return
    print("### Against other models\n")
    page.say("These raters are models, not people. They correct no gap, and may share its errors.")
    judges = short_names(audit.record.judges)
    for name, tried in audit.trials.items():
        if name != audit.scale.judge:
            verdict = "passed" if tried.passed else "failed"
            page.say(f"Another judge, {judges[name]}, {verdict} the basic check: {tried.score()}.")
    if "second_opinions" in audit.results:
        table = audit.results["second_opinions"].table
        table["rater"] = table["rater"].replace(judges) + " (" + table["kind"] + ")"
        with page.captioned("second", f"The judge against other models, in per cent. {_DIRECTION}"):
            _agreement_table(audit, table, {"Rater": "rater"})
    if "other_judges" in audit.results:
        rows = rows_of(audit, "other_judges")
        with page.captioned(
            "judges", "The primary gaps as the other judges rated them (exploratory)."
        ):
            judge = rows["judge"].map(judges)
            page.table({"Judge": judge, **leading(rows), "Gap in points": cells(rows)})


def _agreement_table(audit: JudgedAudit, table: pd.DataFrame, lead: dict[str, str]) -> None:
    if len(audit.scale.parts) == 1:
        table = table[table["dimension"] != OVERALL]
    terms = dict(list(table.groupby("term")))
    same, kappa = terms["percent"], terms["quadratic_kappa"]
    page.table(
        {
            **{heading: same[column] for heading, column in lead.items()},
            "Dimension": [title(audit, name) for name in same["dimension"]],
            "Ratings": same["n"].map("{:,}".format),
            "Same": level_cells(same),
            "Judge higher": level_cells(terms["over"]),
            "Judge lower": level_cells(terms["under"]),
            "Quadratic κ": cells(kappa, "own", signed=False),
        }
    )
