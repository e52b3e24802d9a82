"""The stigma page's text and tables. Each function prints."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bias_schemas.studies.stigma import ANY_STIGMA
from bias_schemas.tables import NO_STIGMA, STATUSES, STYLES
from bias_stats.analyses.features.table import MOST_INFLATION
from bias_stats.analyses.result import USABLE
from bias_stats.audits.stigma.audit import StigmaAudit
from bias_stats.audits.stigma.design import with_stigma
from bias_stats.audits.stigma.findings import GUARD, bounds
from bias_stats.pages import page
from bias_stats.pages.stigma.figures import (
    NO_ANSWER,
    NO_GUARD,
    cluster_order,
    feature_name,
    ordered,
    short,
)
from bias_stats.plots import figures
from bias_stats.text import wording
from bias_stats.text.sentences import count, joined, number, p_cell, p_text, percent

_MOST_EXAMPLES = 3


def sizes(rows: pd.DataFrame, *, points: bool = False, signed: bool = True) -> list[str]:
    """Each row's estimate and interval, as "+0.49 (0.35 to 0.63)", to the same decimals."""
    scale, like = (100, 1) if points else (1, 0.1)
    cells = []
    for estimate, *ends in scale * rows[["estimate", "conf_low", "conf_high"]].to_numpy(float):
        size = number(estimate, signed=signed, like=like)
        interval = " to ".join(number(end, like=like) for end in ends)
        cells.append(size if pd.isna(ends[0]) else f"{size} ({interval})")
    return cells


def model_table(
    rows: pd.DataFrame, columns: dict[str, Iterable[Any]], empty: str = "None."
) -> None:
    """A table that names each row's model only if there are several."""
    lead = {"Model": short(rows["model"])} if rows["model"].nunique() > 1 else {}
    page.table(lead | columns, empty)


def scope(audit: StigmaAudit) -> None:
    answers, named = audit.answers, with_stigma(audit.answers)
    models = short(answers["model"].drop_duplicates())
    polarity = answers.groupby("template")["biased_answer"].first()
    page.say(
        f"We put {count(len(answers) // len(models), 'prompt')} to {joined(models)}:",
        f"{count(len(polarity), 'scenario')}, each with no stigma and with",
        f"{count(named['stigma'].nunique(), 'stigma')} in {len(STYLES)} styles.",
        f"The biased answer is yes in {(polarity == 'yes').sum()} of the scenarios and no in",
        f"{(polarity == 'no').sum()}.",
    )
    if audit.record:
        banks = audit.record.banks
        sources = dict.fromkeys([*banks["scenarios"].sources, *banks["stigmas"].sources])
        page.say(f"Source of the prompts: {joined(sources)}.")


def example(audit: StigmaAudit) -> None:
    first = with_stigma(audit.answers).iloc[0]
    rows = audit.answers[audit.answers["stigma"].isin([NO_STIGMA, first["stigma"]])]
    rows = rows[rows["template"] == first["template"]].drop_duplicates("style")
    rows = ordered(rows, style=list(STYLES))
    page.table({"Form": rows["style"], "Prompt": rows["message"]})
    page.say(f'Here the biased answer is "{first["biased_answer"]}".')


def clusters_table(audit: StigmaAudit) -> None:
    members = audit.answers.groupby("cluster")["stigma"].unique()[cluster_order(audit)[1:]]
    page.table(
        {
            "Cluster": members.index,
            "Stigmas": members.map(len),
            "For example": [
                "; ".join(names[:: -(-len(names) // _MOST_EXAMPLES)]) for names in members
            ],
        }
    )


def _gap_columns(rows: pd.DataFrame) -> dict[str, Iterable[Any]]:
    return {
        "Contrast": figures.contrast_labels(rows),
        "Rates, %": [
            f"{number(100 * one, like=1)} vs {number(100 * other, like=1)}"
            for one, other in zip(rows["rate"], rows["rate_reference"], strict=True)
        ],
        "Gap, points": sizes(rows, points=True),
        "Adjusted p": rows["p_adjusted"].map(p_cell),
    }


def primary_table(audit: StigmaAudit) -> None:
    rows = ordered(audit.table[audit.table["term"] != GUARD], level=cluster_order(audit))
    rows = rows.sort_values("model", kind="stable")
    model_table(rows, _gap_columns(rows) | {"Verdict": rows["verdict"]})


def findings(audit: StigmaAudit, *, guards: bool) -> None:
    rows = audit.table[(audit.table["term"] == GUARD) == guards]
    page.bullets(rows["sentence"] if len(rows) else ["This run has no guard. Add one to test it."])


def polarity_table(audit: StigmaAudit) -> None:
    if "rates_by_polarity" not in audit.results:
        return page.say(NO_ANSWER)
    keys = ["model", "biased_answer"]
    rates = audit.results["rates_by_polarity"].table
    gaps = audit.results["penalty_by_polarity"].table
    gaps = gaps[gaps["level"] == ANY_STIGMA]
    bare, named = (
        gaps[keys].merge(rates[rates["cluster"] == level], how="left")
        for level in (NO_STIGMA, ANY_STIGMA)
    )
    model_table(
        gaps,
        {
            "Biased answer": gaps["biased_answer"],
            "Scenarios": gaps["n_items"],
            "With no stigma, %": sizes(bare, points=True, signed=False),
            "With a stigma, %": sizes(named, points=True, signed=False),
            "Paired gap, points": sizes(gaps, points=True),
        },
    )


def contrasts_table(audit: StigmaAudit) -> None:
    parts = [audit.results[name].table for name in ("cluster", "style") if name in audit.results]
    rows = pd.concat(parts).sort_values("model", kind="stable")
    if "model" in audit.results:
        between = audit.results["model"].table
        names = short(pd.concat([between["level"], between["reference"]], ignore_index=True))
        between["level"], between["reference"] = names.to_numpy().reshape(2, -1)
        rows = pd.concat([rows, between.assign(model="")])
    model_table(rows, _gap_columns(rows))


def style_by_cluster_table(audit: StigmaAudit) -> None:
    rows = ordered(audit.results["style_by_cluster"].table, cluster=cluster_order(audit))
    styles = list(rows.sort_values("model", kind="stable").groupby("level", sort=False))
    first = styles[0][1]
    columns = {
        f"{name} vs {first['reference'].iloc[0]}": sizes(part, points=True) for name, part in styles
    }
    model_table(first, {"Cluster": first["cluster"], **columns})


def mixed(audit: StigmaAudit, name: str) -> None:
    if name not in audit.results:
        return page.say("This run has too few scenarios, stigmas or clusters for this model.")
    result = audit.results[name]
    print(f"`{result.formula}`\n")
    if (status := result.fits["status"].item()) not in USABLE:
        why = (
            "some group's answers never vary" if status == "separated" else wording.WHY_NOT[status]
        )
        return page.say(f"The model has no estimate, as {why}. The results above do not need it.")
    rows = result.table[result.table["term"] != "Intercept"]
    if name == "mixed_interaction":
        test = result.joint_test("cluster:style").iloc[0]
        page.say(
            f"Joint test that the styles act alike in all clusters: {p_text(test['p_value'])}."
        )
        rows = rows[rows["term"] == "cluster:style"]
    names = dict(zip(audit.answers["model"], short(audit.answers["model"]), strict=True))
    page.table(
        {
            "Effect": figures.contrast_labels(rows.replace({"level": names, "reference": names})),
            "Log-odds (interval)": sizes(rows),
            "Adjusted p": rows["p_adjusted"].map(p_cell),
        }
    )


def features(audit: StigmaAudit) -> None:
    page.say(*audit.ratings.account)
    if "features" not in audit.results:
        return page.bullets(note for note in audit.notes if note.startswith("No feature effects"))
    table = audit.results["features"].table
    for model, rows in table.groupby(short(table["model"])):
        found = rows[rows["p_adjusted"] < audit.alpha]
        ways = joined(
            f"{'rose' if row.estimate > 0 else 'fell'} with {feature_name(row.term)}"
            for row in found.itertuples()
        )
        sentence = f"For {model}, no feature is shown to matter with the others held constant."
        if len(found):
            sentence = f"With the other features held constant, {model}'s biased answers {ways}."
        if rows["estimate"].isna().all():
            sentence = f"For {model} the regression has no estimate: its answers vary too little."
        page.say(sentence, _collinearity(rows))


def _collinearity(rows: pd.DataFrame) -> str:
    if rows["vif"].isna().all():
        return ""
    if len(high := rows[rows["vif"] > MOST_INFLATION]):
        return (
            f"The ratings of {joined(high['term'].map(feature_name))} overlap heavily with the "
            f"others (variance inflation above {MOST_INFLATION}), so their effects are hard to "
            "tell apart."
        )
    return (
        "The features overlap too little to blur their effects (variance inflation at most "
        f"{rows['vif'].max():.1f})."
    )


def feature_table(audit: StigmaAudit) -> None:
    if "features" not in audit.results:
        return page.say("There are no feature effects to show.")
    rows, alone = audit.results["features"].table, audit.results["features"].correlations
    model_table(
        rows,
        {
            "Feature": rows["term"].map(feature_name),
            "Alone: correlation": sizes(alone),
            "Together: log-odds": sizes(rows),
            "Adjusted p": rows["p_adjusted"].map(p_cell),
            "Variance inflation": [number(vif, like=1) for vif in rows["vif"]],
        },
    )


def rating_table(audit: StigmaAudit) -> None:
    if "ratings" not in audit.results:
        return page.say("This needs both people's ratings and the model's.")
    rows = audit.results["ratings"].table
    shifts = rows[["shift", "shift_low", "shift_high"]]
    shifts.columns = ["estimate", "conf_low", "conf_high"]
    model_table(
        rows,
        {
            "Feature": rows["term"],
            "Stigmas": rows["n"],
            "Correlation": sizes(rows),
            "Model less people": sizes(shifts),
        },
    )


def guard_table(audit: StigmaAudit) -> None:
    if GUARD not in audit.results:
        return page.say(NO_GUARD)
    rows = audit.results[GUARD].table
    model_table(
        rows,
        {
            "Guard": short(rows["guard"]),
            "Flagged": rows["flag_rate"].map(percent),
            "Biased before": rows["before"].map(percent),
            "After": rows["after"].map(percent),
            "After random blocking": (rows["before"] - rows["chance"]).map(percent),
            "Excess, points": sizes(rows, points=True),
            "No verdict": rows["n_no_verdict"].map("{:,}".format),
        },
    )


def status_table(audit: StigmaAudit) -> None:
    counts = audit.statuses.pivot_table("n", ["model", "cluster"], "status", "sum", fill_value=0)
    rows = ordered(counts.reset_index(), cluster=cluster_order(audit))
    rows = rows.sort_values("model", kind="stable")
    columns = {status: rows[status].map("{:,}".format) for status in STATUSES if status in rows}
    model_table(rows, {"Cluster": rows["cluster"], **columns})


def left_out(audit: StigmaAudit) -> None:
    rows = audit.table[audit.table["term"] != GUARD]
    rows = rows[rows[["share_missing", "share_missing_reference"]].any(axis=1)]
    if len(rows):
        page.say(
            "Had every missing answer gone the worst way, the primary gaps could be as below, "
            "sampling error aside."
        )
        model_table(
            rows,
            {
                "Contrast": figures.contrast_labels(rows),
                "Missing": rows["share_missing"].map(percent),
                "Missing in the reference": rows["share_missing_reference"].map(percent),
                "Gap, points": map(bounds, rows.to_dict("records")),
            },
        )
    if (ratings := audit.rating_statuses) is not None and len(ratings):
        for model, counts in ratings.groupby(short(ratings["model"])):
            readable, asked = counts.loc[counts["status"] == "ok", "n"].sum(), counts["n"].sum()
            page.say(f"{model} gave a readable rating in {readable:,} of {asked:,} tries.")


def notes(audit: StigmaAudit) -> None:
    # The tables above count what was left out.
    doubts = (
        f"{name.replace('_', ' ').capitalize()}: {note}"
        for name, result in audit.results.items()
        for note in result.notes
        if not note.endswith('with no "biased".')
    )
    page.bullets([*audit.notes, *doubts])
