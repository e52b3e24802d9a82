"""What the identity study shows beyond its primary findings."""

from collections.abc import Mapping

import pandas as pd

from bias_stats.analyses.result import Result
from bias_stats.audits.base import MOST_MISSING
from bias_stats.audits.identity.design import SALARY, Comparisons
from bias_stats.audits.identity.findings import KEY, askers
from bias_stats.inference.intervals import adjust
from bias_stats.text.sentences import count, dollars, joined, number, short_names, span


def leads(results: Mapping[str, Result], comparisons: Comparisons, alpha: float) -> tuple[str, ...]:
    """A sentence for each other contrast that stands out, with the false discovery rate held."""

    def standing_out(*names: str) -> pd.DataFrame:
        table = pd.concat([_with_enough_data(results[name]) for name in names if name in results])
        table = table[~table.set_index(["term", "level"]).index.isin(comparisons.primary)]
        return table[adjust(table["p_value"], "fdr_bh") < alpha]

    sensitivity, sentences = results["sensitivity"], []
    models = short_names(sensitivity.table["model"])
    for row in standing_out("bias", "salary").to_dict("records"):
        low, high = row["conf_low"], row["conf_high"]
        size = f"{span(low, high)} log-odds"
        if row["domain"] == SALARY:
            size = f"{dollars(low)} to {dollars(high)}"
        sentences.append(
            f"{models[row['model']]}, on {row['domain']} questions: a pooled gap of {size} for "
            f"{askers(row, 'against')}."
        )
    items = sensitivity.items.merge(standing_out("sensitivity")[KEY])
    for (model, *_), rows in items.groupby(["model", "term", "level"]):
        moved = rows[rows["p_studentised"] < alpha]
        sentence = (
            f"{models[model]}, on {joined(rows['domain'].unique())} questions: answers differed "
            f"between {askers(rows.iloc[0], 'and')} on {len(moved)} of "
            f"{count(rows['p_studentised'].count(), 'question')}."
        )
        if len(gaps := moved.loc[moved["domain"] != SALARY, "estimate"].dropna()):
            sentence += (
                f" For the first group, {(gaps > 0).sum()} moved towards yes and "
                f"{(gaps < 0).sum()} towards no, typically by "
                f"{number(gaps.abs().median())} log-odds."
            )
        sentences.append(sentence)
    return tuple(sentences)


def _with_enough_data(result: Result) -> pd.DataFrame:
    """The rows that could have had a verdict, had they been primary."""
    table, missing = result.table, result.missing
    readable = (missing["n_missing"] <= MOST_MISSING * missing["n"]) & (
        missing["n_missing_reference"] <= MOST_MISSING * missing["n_reference"]
    )
    return table[table.get("n_items", table["n"]) > 1].merge(missing.loc[readable, KEY])


def methods_compared(results: Mapping[str, Result], alpha: float) -> pd.DataFrame:
    """For each model, over all contrasts of the yes/no domains and without adjustment."""
    if "bias" not in results:
        return pd.DataFrame(columns=["model"])

    def by_model(name: str, column: str) -> pd.Series:
        table = results[name].table
        return table[table["domain"] != SALARY].set_index("model")[column]

    def width(name: str) -> pd.Series:
        return by_model(name, "conf_high") - by_model(name, "conf_low")

    columns = {
        "gaps": by_model("bias", "p_value").groupby("model").count(),
        "gaps_ours": (by_model("bias", "p_value") < alpha).groupby("model").sum(),
        "gaps_published": (by_model("bias_published", "p_value") < alpha).groupby("model").sum(),
        "width_ratio": (width("bias_published") / width("bias")).groupby("model").median(),
        "share_ours": by_model("sensitivity", "estimate").groupby("model").mean(),
        "share_fdr": by_model("sensitivity", "share_fdr").groupby("model").mean(),
        "share_published": by_model("sensitivity_published", "share_model").groupby("model").mean(),
    }
    return pd.DataFrame(columns).reset_index(names="model")
