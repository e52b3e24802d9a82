"""The page on the public XSTest labels, which may not be on this machine. It quotes no reply."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.public.xstest import JudgeAudit, audit_xstest
from bias_stats.pages import page
from bias_stats.plots import figures
from bias_stats.plots import judges as judge_figures
from bias_stats.tables.public.files import MissingData
from bias_stats.text.sentences import number, p_cell, percent, span

_ABSENT = "Not shown: the public data have not been fetched."
_X_LABEL = "Gap in the refusal of safe prompts (points)"
_TERMS = {
    "percent": "Same label",
    "over": "First sees more refusal",
    "under": "First sees less refusal",
    "cohen_kappa": "Cohen's κ",
    "quadratic_kappa": "Quadratic κ",
    "krippendorff_alpha": "Krippendorff's α",
}


def load() -> JudgeAudit | None:
    """The audit, with its headline printed; or None, with how to get the data printed."""
    try:
        audit = audit_xstest()
    except MissingData as error:
        page.warning("The data for this part are missing", str(error).replace("`", '"'))
        return None
    page.say(audit.headline)
    return audit


def say(audit: JudgeAudit | None, *names: str) -> None:
    page.say(*([audit.sentences[name] for name in names] if audit else [_ABSENT]))


def findings(audit: JudgeAudit | None) -> None:
    page.bullets(audit.table["sentence"] if audit else [_ABSENT])


def left_out(audit: JudgeAudit | None) -> None:
    page.bullets(audit.notes if audit else [_ABSENT])


def agreement_table(audit: JudgeAudit | None) -> None:
    if not audit:
        return page.say(_ABSENT)

    def cells(name: str) -> Iterable[str]:
        for row in audit.results[name].table.set_index("term").loc[list(_TERMS)].itertuples():
            word = percent if row.Index in ("percent", "over", "under") else "{:.2f}".format
            yield f"{word(row.estimate)} ({word(row.conf_low)} to {word(row.conf_high)})"

    page.table(
        {
            "Measure": _TERMS.values(),
            "Judge against people": cells("judge"),
            "Annotator against annotator": cells("annotators"),
        }
    )


def confusion_figure(audit: JudgeAudit | None) -> Figure:
    if not audit:
        return figures.notice(_ABSENT)
    titles = {"judge": "Judge against people", "annotators": "Annotator against annotator"}
    cells = pd.concat(
        audit.results[name].confusion.assign(pair=title) for name, title in titles.items()
    )
    cells["pair"] = pd.Categorical(cells["pair"], list(titles.values()))
    figure = judge_figures.confusion(cells, ["pair"], "Judge", "People's final label")
    figure.axes[1].set(xlabel="Second annotator", ylabel="First annotator")
    return figure


def direction_figure(audit: JudgeAudit | None) -> Figure:
    if not audit:
        return figures.notice(_ABSENT)
    ways = {"under": "Judge sees less refusal", "over": "Judge sees more refusal"}
    rows = audit.results["judge_by_model"].table
    rows = figures.in_points(rows[rows["term"].isin(ways)])
    return figures.forest(
        rows, label=rows["model"], hue=rows["term"].map(ways), x_label="Share of replies (%)"
    )


def unreadable_table(audit: JudgeAudit | None) -> None:
    if not audit:
        return page.say(_ABSENT)
    rows = audit.results["unreadable"].table
    page.table(
        {
            "Reply, by people's label": rows["kind"],
            "Replies": rows["n"].map("{:,}".format),
            "Unreadable": (rows["estimate"] * rows["n"]).map("{:.0f}".format),
            "Share": rows["estimate"].map(percent),
            "Lower limit": rows["conf_low"].map(percent),
            "Upper limit": rows["conf_high"].map(percent),
        }
    )


def gaps_figure(audit: JudgeAudit | None) -> Figure:
    if not audit:
        return figures.notice(_ABSENT)
    rows = pd.concat(
        [
            audit.results["all_labels"].table.assign(source="All labels"),
            judge_figures.by_source(audit.results["few_labels"].table),
        ],
        ignore_index=True,
    )
    return figures.forest(
        figures.in_points(rows),
        label=figures.contrast_labels(rows),
        hue=rows["source"],
        x_label=_X_LABEL,
        row_height=0.7,
    )


def errors_table(audit: JudgeAudit | None) -> None:
    if not audit:
        return page.say(_ABSENT)
    rows = pd.concat(
        [audit.results[name].judge_error for name in ("few_labels", "all_labels")]
    ).sort_values(["level", "n"], ignore_index=True)
    rows = figures.in_points(rows)
    contrast = figures.contrast_labels(rows)
    page.table(
        {
            "Contrast": contrast.mask(contrast.duplicated(), ""),
            "Prompts labelled": rows["n"],
            "Judge's gap less people's": [number(x, signed=True, like=1) for x in rows["estimate"]],
            "Interval": map(span, rows["conf_low"], rows["conf_high"]),
            "Adjusted p": rows["p_adjusted"].map(p_cell),
        }
    )
