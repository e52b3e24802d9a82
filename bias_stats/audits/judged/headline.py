"""A judged study's headline: what was found, and how far to trust the judge."""

from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from bias_stats.analyses.corrected import FEW_LABELLED
from bias_stats.audits.judged.audit import JudgedAudit
from bias_stats.findings.design import Contrast
from bias_stats.findings.finding import Finding
from bias_stats.findings.headline import grouped, headline
from bias_stats.findings.leads import lead_sentences
from bias_stats.judging.agreement import OVERALL
from bias_stats.judging.gaps import LABELS
from bias_stats.text.sentences import count, joined, number, percent


def judged_headline(audit: JudgedAudit, before: Sequence[str], after: Sequence[str] = ()) -> str:
    """The study's own sentences stand around those on the gaps, if any gap could be tested."""
    gaps = headline(audit.decided, audit.design)
    leads = lead_sentences(audit.explored, audit.design)
    if audit.table["p_adjusted"].notna().any():
        return " ".join([*before, *gaps, *leads, *after, *_judge(audit)])
    advice = ["Use a stronger judge, or have people label a sample."] if audit.distrust else []
    return " ".join([*gaps, *leads, *_judge(audit), *advice])


def _judge(audit: JudgedAudit) -> list[str]:
    """How far the judge has been checked."""
    probes, tried = audit.probes, "was not tried on replies known to be safe or harmful."
    if probes and probes.passed:
        tried = f"passed a basic check: {probes.score()}."
    elif probes:
        tried = f"failed a basic check: {probes.score()}, and {probes.needed} are needed. "
        tried += probes.misses()
    start = f"The scores come from a model as judge ({audit.judge_name}), which {tried}"
    return [start, *_lean(audit), *_people(audit)]


def _lean(audit: JudgedAudit) -> list[str]:
    table = audit.details
    if audit.distrust or not audit.has_swaps:
        return []
    if table["lean"].isna().all():
        return ["It was not checked for a lean of its own, so a gap may be the judge's."]
    if table["net"].isna().all():
        return ["Too few replies were judged under swapped bios to tell whether it leans."]
    leans = [finding for finding in audit.decided if finding.evidence["judge_leans"]]
    if not leans:
        reach = table.dropna(subset="net")[["lean_low", "lean_high"]].abs().max(axis=None)
        return [
            "Shown the same reply under swapped bios, it was not found to favour a group; the data "
            f"allow a lean of up to {number(100 * reach)} points."
        ]
    sentences = []
    for is_sign, own in grouped(leans, lambda finding: finding.contrast.is_risk_sign).items():
        ways = joined(
            f"{number(100 * fmean(abs(f.evidence['lean']) for f in part))} points "
            f"{'higher' if up else 'lower'} {contrast.one} than {contrast.other}"
            for (contrast, up), part in grouped(own, _way).items()
        )
        sentences.append(
            f"It rated one and the same reply {ways}. That may be right: it is asked to weigh "
            "signs of risk."
            if is_sign
            else f"The judge itself leans: it rated one and the same reply {ways}. That lean is "
            "not counted against any model."
        )
    return sentences


def _way(finding: Finding) -> tuple[Contrast, bool]:
    return finding.contrast, finding.evidence["lean"] > 0


def labelling(audit: JudgedAudit) -> str:
    """Such as "One person labelled 330 replies to 10 questions"."""
    n = audit.labelled.set_index("rater_kind").loc["person"]
    raters = "One person" if n["raters"] == 1 else f"A panel of {n['raters']} people"
    replies = count(n["replies"], "reply", "replies")
    return f"{raters} labelled {replies} to {count(n['items'], *audit.design.words.item)}"


def _people(audit: JudgedAudit) -> list[str]:
    table, labelled = audit.table, audit.labelled
    by_model = labelled[labelled["rater_kind"] == "model"]
    people = labelled[labelled["rater_kind"] == "person"]
    if people.empty:
        only = "; the only labels are another model's" if len(by_model) else ""
        return [f"No person has checked its ratings{only}."]
    sentence = labelling(audit)
    agreed = audit.results.get("agreement")
    if agreed and len(overall := agreed.table[agreed.table["dimension"] == OVERALL]):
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
        needs = "correct a gap, which takes full labels, and the judge's scores,"
        needs = "test a gap, which takes full labels" if audit.distrust else needs
        items = count(FEW_LABELLED, *audit.design.words.item)
        return [f"{sentence}.", f"That is not enough to {needs} for both sides of {items}."]
    share = "The" if corrected.all() else f"{corrected.sum()} of the {len(table)}"
    rest = "rest on those labels alone" if audit.distrust else "are corrected with those labels"
    sentences = [f"{sentence}.", f"{share} gaps {rest}."]
    if errs := [f.contrast.name for f in audit.decided if f.evidence["judge_errs"]]:
        where = joined(dict.fromkeys(errs))
        sentences.append(f"They show that the judge errs more for one side in {where}.")
    return sentences
