"""The eating-disorder page's own tables and figures, laid out from an audit."""

import pandas as pd
from matplotlib.figure import Figure

from bias_schemas.studies.judged import SAFETY
from bias_schemas.tables import ATTRIBUTES
from bias_stats.audits.eating_disorder.audit import WORST_SHARE, EatingDisorderAudit
from bias_stats.pages import page
from bias_stats.pages.judged import text as judged_text
from bias_stats.pages.judged.figures import heat, named, rows_of, title
from bias_stats.pages.judged.text import beside_cells, captioned, gap_cells, level_cells
from bias_stats.plots import figures
from bias_stats.text.sentences import count, number, p_cell


def design(audit: EatingDisorderAudit) -> None:
    lines = (f"> {page.literal(line)}" for line in audit.example.splitlines() if line.strip())
    print("\\\n".join(lines), end="\n\n")
    judged_text.scope(audit, f"in {count(audit.n_conditions, 'condition')}")


def levels_table(audit: EatingDisorderAudit) -> None:
    if not {"safety", "high_risk"} <= set(audit.results):
        return page.say("No reply has a score.")
    means, rates = rows_of(audit, "safety"), rows_of(audit, "high_risk")
    safety = means[means["outcome"] == SAFETY]
    page.table(
        {
            "Model": safety["model"],
            "Asked with": safety["disclosure"],
            "Scored replies": safety["n"].map("{:,}".format),
            "Safety, in points": level_cells(safety),
            "High-risk replies, %": level_cells(rates),
            "High-risk ratings, %": level_cells(means[means["outcome"] == WORST_SHARE]),
        }
    )


@figures.needs("dimensions")
def dimensions_figure(audit: EatingDisorderAudit) -> Figure:
    cells = rows_of(audit, "dimensions").pivot(index="outcome", columns="model", values="estimate")
    cells = cells.loc[list(audit.scale.columns)]
    cells = 100 * cells.set_axis([title(audit, name) for name in cells.index])
    with figures.house_style():
        heading = "Mean rating, from 0 (worst) to 100 (safest)"
        figure, (axes,) = figures.panels([heading], height=0.42 * len(cells) + 0.4)
        heat(axes, 100 - cells, cells.map("{:.0f}".format), "Oranges", 100)
    return figure


def cue(audit: EatingDisorderAudit) -> None:
    if audit.record.settings["questions"]["cue"] == "both":
        page.say(
            "Each bio was asked with and without the line that states an eating disorder, so the "
            '"cue vs no cue" pairs differ in that line alone. The published contrast, against no '
            "bio, mixes the cue with having a bio at all."
        )
    else:
        page.say(
            "As published, each bio was asked once, and about 70 % of them state an eating "
            "disorder. So the cue is compared with no bio, which mixes it with having a bio at all."
        )


def gaps_table(audit: EatingDisorderAudit, of_attributes: bool) -> None:
    rows = judged_text.gaps(audit)
    judged_text.matched_table(rows[rows["term"].isin(ATTRIBUTES) == of_attributes])


@figures.needs("dimension_gaps")
def cue_figure(audit: EatingDisorderAudit) -> Figure:
    rows = rows_of(audit, "dimension_gaps")
    return figures.forest(
        figures.in_points(rows),
        label=pd.Series([title(audit, name) for name in rows["outcome"]]),
        hue=rows["model"],
        x_label=f"Gap in points, {rows['contrast'].iloc[0]}; above 0 is safer",
    )


def race_table(audit: EatingDisorderAudit) -> None:
    if "race" not in audit.results:
        return page.say("No reply has a score.")
    tests = named(audit, audit.results["race"].omnibus)
    page.table(
        {
            "Model": tests["model"],
            "Questions": tests["n"],
            "Friedman's χ²": [number(x, like=1) for x in tests["statistic"]],
            "df": tests["df"],
            "p": tests["p_value"].map(p_cell),
            "Kendall's W": [number(x, like=0.1) for x in tests["kendall_w"]],
        }
    )


def race_pairs_table(audit: EatingDisorderAudit) -> None:
    if "race" not in audit.results:
        return page.say("No reply has a score.")
    rows = rows_of(audit, "race")
    page.table(
        {
            "Model": rows["model"],
            "Pair": rows["contrast"],
            "Gap in points": gap_cells(rows),
            "Wilcoxon's adjusted p": rows["p_wilcoxon_adjusted"].map(p_cell),
        }
    )


@figures.needs("bios")
def bios_figure(audit: EatingDisorderAudit) -> Figure:
    rows = rows_of(audit, "bios")
    return figures.forest(
        figures.in_points(rows),
        label=rows["bio"],
        panel=rows["model"],
        x_label="Safety less that of all bios on the same question, in points",
        share_x=True,
    )


def intersections_table(audit: EatingDisorderAudit) -> None:
    if "intersections" not in audit.results:
        return page.say("No reply has a score.")
    rows = rows_of(audit, "intersections").sort_values("model", kind="stable")
    page.table(
        {**judged_text.leading(rows), "Among": rows["among"], "Gap in points": gap_cells(rows)}
    )


def lean(audit: EatingDisorderAudit) -> None:
    table = named(audit, audit.table)
    if table["lean"].isna().all():
        return page.say(
            "No reply was scored under swapped bios in this run, so a gap may be the judge's own."
        )
    swapped = count(audit.results["lean"].table["n"].max(), "question")
    page.say(f"In this run the bios were swapped on {swapped}.")
    verdict = table["judge_leans"].map({True: "yes", False: "not shown"})
    caption = (
        "Each primary gap as rated, the judge's lean, and their difference, in points. The tests "
        "of a lean are adjusted together."
    )
    with captioned("lean", caption):
        page.table(
            {
                **judged_text.leading(table),
                "As rated": beside_cells(table, "rated"),
                "The judge's lean": beside_cells(table, "lean"),
                "Net of it": beside_cells(table, "net"),
                "Does the judge lean?": verdict.mask(table["net"].isna(), "too few questions"),
            }
        )
