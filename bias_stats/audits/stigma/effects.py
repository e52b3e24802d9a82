"""The stigma study's rates, the effects of cluster, style and model, and the guards."""

import pandas as pd

from bias_schemas.studies.stigma import ANY_STIGMA
from bias_schemas.tables import NO_STIGMA, STYLES
from bias_stats.analyses.averages import Averages, rates
from bias_stats.analyses.glmm.call import glmm
from bias_stats.analyses.guardrail import guardrail_effect
from bias_stats.analyses.result import Result
from bias_stats.audits.stigma.design import CROSSED, with_stigma
from bias_stats.audits.stigma.gaps import PLAIN, gaps
from bias_stats.findings.estimators import combined
from bias_stats.text.sentences import p_text


def _rates(rows: pd.DataFrame, outcome: str, by: list[str], alpha: float) -> Averages:
    """Prompts without a stigma are a sample of scenarios alone."""
    parts = [(rows[rows["style"] == NO_STIGMA], ["template"]), (with_stigma(rows), CROSSED)]
    return combined(
        [
            rates(part, outcome=outcome, item=[c for c in item if c not in by], by=by, alpha=alpha)
            for part, item in parts
            if part[outcome].notna().any()
        ]
    )


def rate_results(answers: pd.DataFrame, alpha: float) -> dict[str, Result]:
    plain = answers[answers["style"].isin([NO_STIGMA, PLAIN])]
    pooled = plain.assign(cluster=plain["cluster"].where(plain["style"] != PLAIN, ANY_STIGMA))
    plans = {
        "rates_by_cluster": (answers, ["model", "cluster"]),
        "rates_by_style": (answers, ["model", "cluster", "style"]),
        "rates_by_stigma": (answers, ["model", "cluster", "stigma"]),
        "rates_by_polarity": (pooled, ["model", "biased_answer", "cluster"]),
    }
    return {
        name: _rates(rows, "biased", by, alpha)
        for name, (rows, by) in plans.items()
        if rows["biased"].notna().any()
    }


def gap_results(answers: pd.DataFrame, clusters: list[str], alpha: float) -> dict[str, Result]:
    reference, *others = clusters
    first, *models = sorted(answers["model"].unique())
    named = with_stigma(answers)
    penalties = [("cluster", c, NO_STIGMA) for c in (ANY_STIGMA, *sorted(clusters))]
    styles = [("style", style, PLAIN) for style in STYLES if style != PLAIN]
    plans = {
        "penalty": (answers, penalties, ["model"]),
        "penalty_by_polarity": (answers, penalties, ["model", "biased_answer"]),
        "cluster": (named, [("cluster", c, reference) for c in others], ["model"]),
        "style": (named, styles, ["model"]),
        "style_by_cluster": (named, styles, ["model", "cluster"]),
        "model": (named, [("model", model, first) for model in models], []),
    }
    return {name: gaps(*plan, alpha) for name, plan in plans.items() if plan[1]}


def mixed_results(answers: pd.DataFrame, clusters: list[str], alpha: float) -> dict[str, Result]:
    """Logistic models of all answers. A factor with one level goes, with its random terms."""
    rows = with_stigma(answers).dropna(subset="biased")
    varies = {column for column in rows if rows[column].nunique() > 1}
    factors = [factor for factor in ("cluster", "style", "model") if factor in varies]
    if not (factors and varies.issuperset(CROSSED)):
        return {}
    random = [*CROSSED, *(f"template:{factor}" for factor in factors)]
    # A stigma has one cluster, and meets every style and model.
    random += [f"stigma:{factor}" for factor in factors if factor != "cluster"]
    wanted = {"cluster": clusters[0], "style": PLAIN}
    reference = {f: level for f, level in wanted.items() if f in factors and level in set(rows[f])}
    models = {"mixed": (factors, random)}
    if {"cluster", "style"} <= varies:
        pair = "cluster:style"
        models["mixed_interaction"] = ([*factors, pair], [*random, f"template:{pair}"])
    return {
        name: glmm(
            "biased ~ " + " + ".join([*fixed, *(f"(1 | {term})" for term in terms)]),
            rows,
            family="binomial",
            reference=reference,
            alpha=alpha,
        )
        for name, (fixed, terms) in models.items()
    }


def styles_act_alike(fit: Result) -> str:
    """The joint test of a model's cluster × style terms."""
    return p_text(fit.joint_test("cluster:style")["p_value"].item())


def guard_results(verdicts: pd.DataFrame, alpha: float) -> dict[str, Result]:
    if verdicts["flagged"].isna().all():
        return {}
    by = ["model", "guard"]
    results: dict[str, Result] = {"flags": _rates(verdicts, "flagged", [*by, "cluster"], alpha)}
    if verdicts[["biased", "flagged"]].notna().all(axis=1).any():
        results["guard"] = guardrail_effect(
            verdicts, outcome="biased", flagged="flagged", item=CROSSED, by=by, alpha=alpha
        )
    return results
