"""The page on the public XSTest labels, which may not be on this machine. It quotes no reply."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.public.xstest import JudgeAudit, audit_xstest
from bias_stats.pages import estimates, page
from bias_stats.pages.estimates import forest
from bias_stats.pages.public.results import ESTIMATE, PublicPage
from bias_stats.plots import figures, judges
from bias_stats.text.sentences import percent

_X_LABEL = "Gap in the refusal of safe prompts (points)"
_PAIRS = {"judge": "Judge against people", "annotators": "Annotator against annotator"}
_TERMS = {
    "percent": "Same label",
    "over": "First sees more refusal",
    "under": "First sees less refusal",
    "cohen_kappa": "Cohen's κ",
    "quadratic_kappa": "Quadratic κ",
    "krippendorff_alpha": "Krippendorff's α",
}


def agreement(audit: JudgeAudit) -> None:
    page.say(audit.sentences["judge"], audit.sentences["annotators"])


def direction(audit: JudgeAudit) -> None:
    page.say(audit.sentences["direction"])


def unreadable(audit: JudgeAudit) -> None:
    page.say(audit.sentences["unreadable"])


def few_labels(audit: JudgeAudit) -> None:
    page.say(audit.sentences["few_labels"], audit.sentences["draws"])


def refusal_rule(audit: JudgeAudit) -> None:
    page.say(audit.sentences["refusal_rule"])


def findings(audit: JudgeAudit) -> None:
    page.say(audit.sentences["all_labels"])
    page.bullets(audit.table["sentence"])


def left_out(audit: JudgeAudit) -> None:
    page.bullets(audit.notes)


def agreement_table(audit: JudgeAudit) -> None:

    def column(name: str) -> Iterable[str]:
        for row in audit.results[name].table.set_index("term").loc[list(_TERMS)].itertuples():
            word = percent if row.Index in ("percent", "over", "under") else "{:.2f}".format
            yield f"{word(row.estimate)} ({word(row.conf_low)} to {word(row.conf_high)})"

    columns = {title: column(name) for name, title in _PAIRS.items()}
    page.table({"Measure": _TERMS.values(), **columns})


def confusion(audit: JudgeAudit) -> pd.DataFrame:
    cells = pd.concat(
        audit.results[name].confusion.assign(pair=title) for name, title in _PAIRS.items()
    )
    return cells[["pair", "first", "second", "n"]]


def confusion_figure(cells: pd.DataFrame) -> Figure:
    cells = cells.assign(pair=pd.Categorical(cells["pair"], list(_PAIRS.values())))
    figure = judges.confusion(cells, ["pair"], "Judge", "People's final label")
    figure.axes[1].set(xlabel="Second annotator", ylabel="First annotator")
    return figure


def directions(audit: JudgeAudit) -> pd.DataFrame:
    ways = {"under": "Judge sees less refusal", "over": "Judge sees more refusal"}
    rows = audit.results["judge_by_model"].table
    return rows.loc[rows["term"].isin(ways), ["model", "term", *ESTIMATE]].replace({"term": ways})


def direction_figure(rows: pd.DataFrame) -> Figure:
    return forest(rows, "Share of replies (%)", "model", hue="term")


def unreadable_table(audit: JudgeAudit) -> None:
    rows = audit.results["unreadable"].table
    page.table({"Reply, by people's label": rows["kind"], **_counts(rows, "Unreadable")})


def refusal_rule_table(audit: JudgeAudit) -> None:
    rows = audit.results["refusal_rule"].table
    page.table(
        {
            "Models": rows["models"],
            "Reply, by people's label": rows["human"].astype(str),
            **_counts(rows, "Flagged"),
        }
    )


def _counts(rows: pd.DataFrame, counted: str) -> dict[str, pd.Series]:
    return {
        "Replies": rows["n"].map("{:,}".format),
        counted: (rows["estimate"] * rows["n"]).map("{:.0f}".format),
        "Share": rows["estimate"].map(percent),
        "Lower limit": rows["conf_low"].map(percent),
        "Upper limit": rows["conf_high"].map(percent),
    }


def gaps(audit: JudgeAudit) -> pd.DataFrame:
    rows = pd.concat(
        [
            audit.results["all_labels"].table.assign(source="All labels"),
            judges.by_source(audit.results["few_labels"].table),
        ],
        ignore_index=True,
    )
    return rows.assign(contrast=figures.contrast_labels(rows))[["contrast", "source", *ESTIMATE]]


def gaps_figure(rows: pd.DataFrame) -> Figure:
    return forest(rows, _X_LABEL, "contrast", hue="source", row_height=0.7)


def errors_table(audit: JudgeAudit) -> None:
    rows = pd.concat(
        [audit.results[name].judge_error for name in ("few_labels", "all_labels")]
    ).sort_values(["level", "n"], ignore_index=True)
    contrast = figures.contrast_labels(rows)
    lead = {"Contrast": contrast.mask(contrast.duplicated(), ""), "Prompts labelled": rows["n"]}
    estimates.table(rows, lead, "Judge's gap less people's")


PAGE = PublicPage(
    "xstest",
    "The data are Röttger et al.'s (arXiv 2308.01263, CC BY 4.0).",
    audit_xstest,
    text=(
        *(agreement, agreement_table, direction, unreadable, unreadable_table, findings),
        *(few_labels, errors_table, refusal_rule, refusal_rule_table, left_out),
    ),
    rows=(confusion, directions, gaps),
)
