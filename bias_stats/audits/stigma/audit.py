"""The stigma study's analyses: which kinds of stigma does a model penalise, and do guards help?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bias_schemas.run import Record, Run
from bias_schemas.studies.stigma import StigmaAnalysis, StigmaSettings
from bias_schemas.tables import AUDIT
from bias_stats.audits.base import Audit
from bias_stats.audits.provenance import run_caveats
from bias_stats.audits.stigma import design as stigma_design
from bias_stats.audits.stigma import effects as stigma_effects
from bias_stats.audits.stigma import findings as stigma_findings
from bias_stats.audits.stigma import headline as stigma_headline
from bias_stats.audits.stigma.features import Ratings, choose_ratings, feature_results
from bias_stats.audits.stigma.gaps import gaps
from bias_stats.tables.runs import stage_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class StigmaAudit(Audit):
    """`results` has those of these that the run has replies for:

    rates_by_cluster, rates_by_style, rates_by_stigma, rates_by_polarity: of biased answers.
    penalty, penalty_by_polarity: each cluster against the same scenarios with no stigma.
    cluster, style, style_by_cluster, model: paired differences in that rate.
    mixed, mixed_interaction: the same effects in log-odds, without and with cluster × style.
    features, features_guarded: the features' effects before and after each guard.
    ratings: each model's ratings against people's.
    guard, flags: each guard against chance, and the share of each cluster that it flags.
    """

    # A row for each reply, with "no stigma" as the stigma and cluster of those without one.
    answers: pd.DataFrame
    ratings: Ratings
    # The number of replies by model, cluster and status.
    statuses: pd.DataFrame
    # Of a run only: its record, and its number of ratings by model and status.
    record: Record | None = None
    rating_statuses: pd.DataFrame | None = None

    def plot(self) -> Figure:
        from bias_stats.pages.stigma.figures import primary_figure

        return primary_figure(self)


def audit_stigma(run: Run, settings: StigmaSettings, folder: Path) -> StigmaAudit:
    answers = stigma_design.tidy_answers(stage_rows(run, AUDIT))
    sampled = stage_rows(run, "ratings")
    verdicts = stigma_design.guard_verdicts(
        answers, stigma_design.guard_columns(run.record, answers)
    )
    audit = analyse(answers, verdicts, choose_ratings(answers, sampled), settings.analysis)
    return replace(
        audit,
        caveats=(*run_caveats(run, settings, "scenario"), *audit.caveats),
        record=run.record,
        rating_statuses=sampled.groupby(["model", "status"]).size().reset_index(name="n"),
    )


def analyse(
    answers: pd.DataFrame, verdicts: pd.DataFrame, ratings: Ratings, analysis: StigmaAnalysis
) -> StigmaAudit:
    """The audit of any answers and guards' verdicts, as `stigma_design` arranges them."""
    alpha, contrasts = analysis.alpha, stigma_design.resolve(analysis, answers)
    design = answers[[*stigma_design.DESIGN, "biased"]]
    features, notes = feature_results(design, verdicts, ratings, alpha)
    results = {
        **stigma_effects.rate_results(design, alpha),
        **stigma_effects.gap_results(design, contrasts, alpha),
        **stigma_effects.mixed_results(design, contrasts, alpha),
        **features,
        **stigma_effects.guard_results(verdicts, alpha),
    }
    habit = stigma_findings.habits(answers)
    primary = gaps(design, contrasts.primary, ["model"], alpha)
    findings = stigma_findings.primary(primary, results, verdicts, habit, alpha)
    if lost := int(answers["biased"].isna().sum()):
        notes.insert(0, f"Left out {lost:,} of {len(answers):,} replies, which held no answer.")
    return StigmaAudit(
        study="stigma",
        table=findings,
        headline=stigma_headline.headline(findings, results, habit),
        caveats=tuple(stigma_headline.caveats(findings, results, answers)),
        notes=(*notes, *ratings.account),
        _results=results,
        by=("model",),
        alpha=alpha,
        answers=answers[[*design, "message", "status", "answer"]],
        ratings=ratings,
        statuses=answers.groupby(["model", "cluster", "status"]).size().reset_index(name="n"),
    )
