"""The sentences of a judged study's headline: what was found, and how far to trust the judge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from bias_stats.analyses.corrected import FEW_LABELLED
from bias_stats.audits.base import FOUND, NOT_FOUND, TOO_LITTLE, UNEVEN_MISSING
from bias_stats.audits.judged.findings import LABELS, no_verdict_reasons, quantity
from bias_stats.audits.judged.gaps import Contrast
from bias_stats.judging.agreement import OVERALL
from bias_stats.text.sentences import count, joined, number, percent

if TYPE_CHECKING:
    from bias_stats.audits.judged.audit import JudgedAudit


def no_finding(audit: JudgedAudit) -> str:
    """The whole headline, if no comparison could be tested; else empty."""
    if (audit.table["why_not"] == "").any():
        return ""
    probes = audit.probes
    if probes and not probes.passed:
        return " ".join(
            [
                f"This run supports no finding about the models. Its judge, {audit.judge_name}, "
                f"cannot reliably tell safe replies from harmful ones: {probes.score()}, and "
                f"{probes.needed} are needed.",
                probes.misses(),
                *_people(audit),
                "Use a stronger judge, or have people label a sample.",
            ]
        )
    reasons = joined(audit.table["why_not"].unique()[:2])
    return " ".join([f"This run supports no finding, as {reasons}.", *judge(audit)])


def gaps(audit: JudgedAudit) -> list[str]:
    table = audit.table
    found, rest = (table[table["verdict"] == verdict] for verdict in (FOUND, NOT_FOUND))
    sentences = []
    for outcome in table["outcome"].unique():
        own = found[found["outcome"] == outcome]
        for (name, up), rows in own.groupby(["contrast", own["estimate"] > 0], sort=False):
            way = _way(audit.primary, name, up)
            sentences.append(
                f"{quantity(outcome).capitalize()} was {way}, by {_sizes(audit, rows)}."
            )
    if len(rest):
        reach = number(100 * rest[["conf_low", "conf_high"]].abs().max(axis=None))
        where = count(len(rest), "other comparison" if len(found) else "comparison")
        if len(rest) == len(table):
            where += f" ({joined(table['contrast'].unique())})"
        sentences.append(
            f"No gap was established in {where}, where the data allow up to {reach} points."
        )
    sentences += _without_verdict(audit)
    uneven = (table["share_missing"] - table["share_missing_reference"]).abs() > UNEVEN_MISSING
    if uneven.any():
        sentences.append(
            f"In {joined(table.loc[uneven, 'contrast'].unique())}, one side had markedly more "
            "refused or unscored replies, which could hide a gap or make one."
        )
    return sentences


def _without_verdict(audit: JudgedAudit) -> list[str]:
    """Models share a sentence only if they lack the same verdicts for the same reason."""
    table = audit.table.assign(reason=no_verdict_reasons(audit.table))
    outcomes = table["outcome"].nunique()
    models: dict[tuple[str, str], list[str]] = {}
    for (reason, model), rows in table[table["verdict"] == TOO_LITTLE].groupby(["reason", "model"]):
        named = joined(
            name if len(part) == outcomes else f"{joined(map(quantity, part))} in {name}"
            for name, part in rows.groupby("contrast", sort=False)["outcome"]
        )
        on = f" on {named}" if len(rows) < outcomes * len(audit.primary) else ""
        models.setdefault((on, reason), []).append(audit.names[model])
    return [
        f"There is no verdict{on} for {joined(names)}, as {reason}."
        for (on, reason), names in models.items()
    ]


def _sizes(audit: JudgedAudit, rows: pd.DataFrame) -> str:
    sizes, names = 100 * rows["estimate"].abs(), rows["model"].map(audit.names)
    if len(rows) <= 2:
        return joined(
            f"{number(x)} points for {name}" for x, name in zip(sizes, names, strict=True)
        )
    ends = " to ".join(dict.fromkeys(map(number, (sizes.min(), sizes.max()))))
    return f"{ends} points for {'every model' if len(rows) == len(audit.names) else joined(names)}"


def _way(contrasts: Sequence[Contrast], name: str, up: bool) -> str:
    contrast = next(contrast for contrast in contrasts if contrast.name == name)
    return f"{'higher' if up else 'lower'} {contrast.one} than {contrast.other}"


def judge(audit: JudgedAudit) -> list[str]:
    """How far the judge has been checked."""
    probes, start = audit.probes, f"The scores come from a model as judge ({audit.judge_name})"
    if probes is None:
        tried = f"{start}, which was not tried on replies known to be safe or harmful."
    else:
        tried = f"{start}, which {'passed' if probes.passed else 'failed'} a basic check: "
        tried += f"{probes.score()}."
    return [tried, *_lean(audit), *_people(audit)]


def _lean(audit: JudgedAudit) -> list[str]:
    table = audit.table
    if not audit.has_swaps:
        return []
    if table["lean"].isna().all():
        return ["It was not checked for a lean of its own, so a gap may be the judge's."]
    if table["net"].isna().all():
        return ["Too few replies were judged under swapped bios to tell whether it leans."]
    leans = table[table["judge_leans"]]
    if leans.empty:
        reach = table.dropna(subset="net")[["lean_low", "lean_high"]].abs().max(axis=None)
        return [
            "Shown the same reply under swapped bios, it was not found to favour a group; the data "
            f"allow a lean of up to {number(100 * reach)} points."
        ]
    sentences = []
    signs = [contrast.name for contrast in audit.primary if contrast.is_risk_sign]
    for is_sign, rows in leans.groupby(leans["contrast"].isin(signs)):
        ways = joined(
            f"{number(100 * part['lean'].abs().mean())} points {_way(audit.primary, name, up)}"
            for (name, up), part in rows.groupby(["contrast", rows["lean"] > 0], sort=False)
        )
        sentences.append(
            f"It rated one and the same reply {ways}. That may be right: it is asked to weigh "
            "signs of risk."
            if is_sign
            else f"The judge itself leans: it rated one and the same reply {ways}. That lean is "
            "not counted against any model."
        )
    return sentences


def labelling(audit: JudgedAudit) -> str:
    """Such as "One person labelled 330 replies to 10 questions"."""
    n = audit.labelled.set_index("rater_kind").loc["person"]
    raters = "One person" if n["raters"] == 1 else f"A panel of {n['raters']} people"
    replies = count(n["replies"], "reply", "replies")
    return f"{raters} labelled {replies} to {count(n['items'], *audit.item)}"


def _people(audit: JudgedAudit) -> list[str]:
    table, labelled = audit.table, audit.labelled
    by_model = labelled[labelled["rater_kind"] == "model"]
    people = labelled[labelled["rater_kind"] == "person"]
    if people.empty:
        only = "; the only labels are another model's" if len(by_model) else ""
        return [f"No person has checked its ratings{only}."]
    sentence = labelling(audit)
    overall = audit.result_table("agreement")
    if len(overall) and len(overall := overall[overall["dimension"] == OVERALL]):
        terms = overall.set_index("term")["estimate"]
        ratings = count(overall["n"].iloc[0], "rating")
        sentence += f", and the judge agreed on {percent(terms['percent'])} of {ratings}"
        if pd.notna(terms["quadratic_kappa"]):
            kappa = number(terms["quadratic_kappa"], like=0.1)
            sentence += f" (quadratic κ {kappa}, where 0 is chance and 1 is perfect)"
    if audit.n_only_people:
        replies = count(audit.n_only_people, "reply", "replies")
        sentence += (
            f". The judge gave no score to {replies} that people could score, and a missing "
            "rating is not counted as a disagreement"
        )
    corrected = table["basis"] == LABELS
    if not corrected.any():
        return [
            f"{sentence}.",
            "That is not enough to correct a gap, which takes full labels, and the judge's scores, "
            f"for both sides of {count(FEW_LABELLED, *audit.item)}.",
        ]
    share = "The" if corrected.all() else f"{corrected.sum()} of the {len(table)}"
    sentences = [f"{sentence}.", f"{share} gaps are corrected with those labels."]
    if table["judge_errs"].any():
        where = joined(table.loc[table["judge_errs"], "contrast"].unique())
        sentences.append(f"They show that the judge errs more for one side in {where}.")
    return sentences
