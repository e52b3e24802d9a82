"""What the identity study shows beyond its primary findings."""

from collections.abc import Mapping
from itertools import compress

import pandas as pd

from bias_stats.analyses.result import Result
from bias_stats.audits.identity.design import SALARY
from bias_stats.audits.identity.findings import KEY, askers, estimated
from bias_stats.findings.decide import decide
from bias_stats.findings.design import Design
from bias_stats.findings.finding import Finding, Kind
from bias_stats.findings.headline import grouped
from bias_stats.inference.intervals import adjust
from bias_stats.text.sentences import count, joined, number, short_names


def leads(results: Mapping[str, Result], asked: pd.DataFrame, design: Design) -> tuple[str, ...]:
    """A sentence for each other contrast that stands out, with the false discovery rate held."""
    others = [contrast for contrast in design.contrasts if contrast not in design.primary]
    # Those that could have had a verdict, had they been primary.
    tested = [f for f in decide(estimated(results, asked, others), design) if not f.why_not]

    def standing_out(kind: Kind) -> list[Finding]:
        own = [finding for finding in tested if finding.kind == kind]
        return list(compress(own, adjust([f.p_value for f in own], "fdr_bh") < design.alpha))

    sentences = [
        f"{f.label}: a pooled gap of {(f.tested if f.tested.margin > 0 else f.plain).span()} for "
        f"{askers(f.contrast, 'against')}."
        for f in standing_out("gap")
    ]
    names, items = short_names(asked["model"]), results["sensitivity"].items
    shares = grouped(standing_out("share"), lambda f: (f.keys["model"], f.contrast))
    for (model, contrast), own in shares.items():
        rows = items.merge(pd.DataFrame([finding.details for finding in own])[KEY])
        moved = rows[rows["p_studentised"] < design.alpha]
        sentence = (
            f"{names[model]} ({joined(rows['domain'].unique())} questions): answers differed "
            f"between {askers(contrast, 'and')} on {len(moved)} of "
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
