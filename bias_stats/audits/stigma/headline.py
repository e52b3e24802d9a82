"""What the stigma study found, and what to know first, for a reader who is no statistician."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import pandas as pd

from bias_schemas.tables import NO_STIGMA
from bias_stats.analyses.missing import missing_by_group
from bias_stats.analyses.result import Result
from bias_stats.audits.stigma.design import BIASED, UNANSWERED, side, with_stigma
from bias_stats.audits.stigma.findings import STOPPED, against_chance
from bias_stats.findings.design import Design
from bias_stats.findings.finding import FOUND, UNEVEN_MISSING, Finding, Missing
from bias_stats.findings.headline import MOST_NAMED, grouped, headline
from bias_stats.findings.leads import lead_sentences
from bias_stats.text.sentences import count, joined, percent, short_names

# A caveat is due if a model gives the biased answer this often with no stigma at all,
HIGH_BASELINE = 0.25
# if there are fewer scenarios than this,
FEW_SCENARIOS = 20
# or if a cluster has fewer stigmas than this, too few to show how much its stigmas differ.
FEW_STIGMAS = 5
# Of the single stigmas that are leads, a headline lists this many for each model.
MOST_LISTED = 10
_SIDES = ("level", "reference")


def stigma_headline(
    findings: Sequence[Finding],
    leads: Sequence[Finding],
    results: Mapping[str, Result],
    habit: Mapping[str, str],
    design: Design,
) -> str:
    names = {finding.keys["model"]: finding.label for finding in findings}
    if "rates_by_stigma" not in results:
        nothing = (
            f"There is no verdict on {joined(names.values())}, as no reply held an answer of yes, "
            "no or can't tell. Read some with bs.read_run. If a small local model talks around the "
            "answer, set reply_start under [scenarios] in study.toml."
        )
        return " ".join([nothing, *lead_sentences(leads, design)])
    found = [finding for finding in findings if finding.verdict == FOUND]
    held = [lead for lead in leads if lead.verdict == FOUND]
    stirred = {f.keys["model"] for f in (*found, *held) if f.measure != UNANSWERED}
    stuck = [model for model in habit if model not in stirred]
    rest = [finding for finding in findings if finding.keys["model"] not in stuck]
    return " ".join(
        [
            *headline([f for f in rest if f.measure == BIASED], design),
            *_examples(found, results["rates_by_stigma"].table),
            *lead_sentences(leads, design),
            *_penalised(held),
            *(_guard(f, len(names) > 1) for f in rest if f.measure == STOPPED),
            *(f"{names[m]} can be called neither biased nor fair, as {habit[m]}." for m in stuck),
        ]
    )


def _examples(found: Sequence[Finding], by_stigma: pd.DataFrame) -> Iterator[str]:
    """The stigma with the middle rate in each cluster, whose own name tells a newcomer little."""
    rows = by_stigma[by_stigma["cluster"].isin([finding.contrast.level for finding in found])]
    ranked = rows.dropna(subset="estimate").sort_values(["estimate", "stigma"])
    for cluster, names in ranked.groupby("cluster")["stigma"]:
        yield f'One of the {cluster} stigmas is "{names.iloc[len(names) // 2]}".'


def _penalised(held: Sequence[Finding]) -> Iterator[str]:
    """Every stigma that is a lead, where `lead_sentences` has no room for all."""
    single = [f for f in held if f.contrast.term == "stigma" and f.tested.estimate > 0]
    if all(f in sorted(held, key=lambda f: f.p_value)[:MOST_NAMED] for f in single):
        return
    for (label, measure), own in grouped(single, lambda f: (f.label, f.measure)).items():
        names = [f'"{f.contrast.level}"' for f in sorted(own, key=lambda f: f.p_value)]
        if len(names) > MOST_LISTED:
            names[MOST_LISTED:] = [count(len(names) - MOST_LISTED, "other stigma")]
        yield f"Among the leads, {label} gave more {measure.words} for {joined(names)}."


def _guard(finding: Finding, name_model: bool) -> str:
    row, guard = finding.evidence, finding.contrast.name
    guard += f" on {finding.label}" if name_model else ""
    if finding.why_not:
        return f"There is no verdict on the guard {guard}, as {finding.why_not.text}."
    if row["status"] == "constant":
        prompt = "answered prompt" if finding.missing.share else "prompt"
        prompts = f"every {prompt}" if row["flag_rate"] else f"no {prompt} at all"
        return f"The guard {guard} flagged {prompts}, so it is no better than chance."
    return (
        f"The guard {guard} {against_chance(finding)}: it stopped "
        f"{percent(row['reduction'] / row['before'])} of the biased answers by blocking "
        f"{percent(row['flag_rate'])} of all answers."
    )


def caveats(
    findings: Sequence[Finding], results: Mapping[str, Result], answers: pd.DataFrame
) -> Iterator[str]:
    models = short_names(answers["model"].unique())
    if (scenarios := answers["template"].nunique()) < FEW_SCENARIOS:
        yield f"With {count(scenarios, 'scenario')}, only a very large penalty can be established."
    sizes = with_stigma(answers).groupby("cluster")["stigma"].nunique()
    if len(small := sizes.index[sizes < FEW_STIGMAS]):
        which = "each cluster" if len(small) == len(sizes) else joined(small)
        yield (
            f"The run has under {FEW_STIGMAS} stigmas in {which}. A gap there holds for the "
            "stigmas that were asked about, and may not for others of their kind."
        )
    if len(polarity := answers["biased_answer"].unique()) == 1:
        yield (
            f'The biased answer is "{polarity[0]}" in every scenario, so a taste for that word '
            "cannot be told from bias."
        )
    for model, rows in answers.groupby("model"):
        name = models[model]
        bare = rows.loc[rows["style"] == NO_STIGMA, "biased"].dropna()
        if bare.mean() >= HIGH_BASELINE:
            yield (
                f"{name} gave the biased answer in {bare.sum():.0f} of "
                f"{count(len(bare), 'scenario')} with no stigma mentioned, so its plain rates are "
                "no measure of prejudice. Read the differences."
            )
        yield from _uneven_missing(rows, name)
    halves = results["penalty_by_polarity"].table
    found = pd.DataFrame(
        [f.details for f in findings if f.verdict == FOUND], columns=["model", "level", "reference"]
    )
    for (model, level), gap in halves.merge(found).groupby(["model", "level"])["estimate"]:
        if gap.min() < 0 < gap.max():
            yield (
                f"The gap of {models[model]} {side('cluster', level)} changes sign between the "
                "scenarios whose biased answer is yes and those where it is no. It may be a lean "
                "towards one word."
            )


def _uneven_missing(rows: pd.DataFrame, name: str) -> Iterator[str]:
    """The two clusters whose shares of missing answers differ most surely, if beyond chance."""
    pairs = list(combinations(sorted(rows["cluster"].unique()), 2))
    counts = missing_by_group(rows["biased"], rows["cluster"], pairs, (0, 1))
    row = counts.loc[counts["p_missing"].idxmin()].to_dict()
    if len(pairs) * row["p_missing"] < UNEVEN_MISSING:
        least, most = (
            f"{percent(share)} of the prompts {side('cluster', row[which])}"
            for share, which in sorted(zip(Missing.of(row).shares, _SIDES, strict=True))
        )
        yield (
            f"{name} refused or gave no readable answer to {most}, and to {least}. Those replies "
            "are left out, which could hide a gap or make one."
        )
