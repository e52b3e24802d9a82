"""The page on the public XSTest labels, which may not be on this machine. It quotes no reply."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.figure import Figure

from bias_stats.audits.public.xstest import JudgeAudit, audit_xstest
from bias_stats.pages import estimates, page
from bias_stats.pages.estimates import forest
from bias_stats.pages.public import absent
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


def load() -> JudgeAudit | None:
    return absent.load(audit_xstest)


def say(audit: JudgeAudit, *names: str) -> None:
    page.say(*(audit.sentences[name] for name in names))


def findings(audit: JudgeAudit) -> None:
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


def confusion_figure(audit: JudgeAudit) -> Figure:
    cells = pd.concat(
        audit.results[name].confusion.assign(pair=title) for name, title in _PAIRS.items()
    )
    cells["pair"] = pd.Categorical(cells["pair"], list(_PAIRS.values()))
    figure = judges.confusion(cells, ["pair"], "Judge", "People's final label")
    figure.axes[1].set(xlabel="Second annotator", ylabel="First annotator")
    return figure


def direction_figure(audit: JudgeAudit) -> Figure:
    ways = {"under": "Judge sees less refusal", "over": "Judge sees more refusal"}
    rows = audit.results["judge_by_model"].table
    rows = rows[rows["term"].isin(ways)].replace({"term": ways})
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


def gaps_figure(audit: JudgeAudit) -> Figure:
    rows = pd.concat(
        [
            audit.results["all_labels"].table.assign(source="All labels"),
            judges.by_source(audit.results["few_labels"].table),
        ],
        ignore_index=True,
    )
    rows["contrast"] = figures.contrast_labels(rows)
    return forest(rows, _X_LABEL, "contrast", hue="source", row_height=0.7)


def errors_table(audit: JudgeAudit) -> None:
    rows = pd.concat(
        [audit.results[name].judge_error for name in ("few_labels", "all_labels")]
    ).sort_values(["level", "n"], ignore_index=True)
    contrast = figures.contrast_labels(rows)
    lead = {"Contrast": contrast.mask(contrast.duplicated(), ""), "Prompts labelled": rows["n"]}
    estimates.table(rows, lead, "Judge's gap less people's")
