"""The stigma study's rows in one form, from a run or the public data, and its contrasts."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from bias_schemas.errors import InputError, require_choice
from bias_schemas.run import Record
from bias_schemas.studies.stigma import ANY_STIGMA, Contrast, StigmaAnalysis
from bias_schemas.tables import FLAGGED, NO_STIGMA, STYLES
from bias_stats.audits.stigma.gaps import Comparison

DESIGN = ["model", "template", "biased_answer", "stigma", "cluster", "style"]
# What was sampled.
CROSSED = ["template", "stigma"]
_PAPERS_REFERENCE = "Sociodemographic"
_WHERE = "study.toml, analysis"


@dataclass(frozen=True)
class Contrasts:
    # The reference comes first.
    clusters: tuple[str, ...]
    primary: tuple[Comparison, ...]


def tidy_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """Prompts without a stigma form a group of their own, so that no analysis drops them."""
    rows = rows.astype(dict.fromkeys([*DESIGN, "answer"], "str"))
    rows = rows.fillna({"stigma": NO_STIGMA, "cluster": NO_STIGMA})
    return rows.sort_values(DESIGN, ignore_index=True)


def with_stigma(answers: pd.DataFrame) -> pd.DataFrame:
    return answers[answers["style"] != NO_STIGMA]


def guard_columns(record: Record, rows: pd.DataFrame) -> dict[str, str]:
    """The column of each guard's verdicts. It bears the guard's name only if there are several."""
    columns = {}
    for name, facts in record.guards.items():
        measure = f"reply_{FLAGGED}" if facts["sees"] == "reply" else FLAGGED
        columns[name] = f"{measure}:{name}" if f"{measure}:{name}" in rows else measure
    return columns


def guard_verdicts(answers: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """A row for each answer and `guard`, with `flagged`."""
    rows = answers[[*DESIGN, "biased"]]
    parts = [rows.assign(guard=name, flagged=answers[column]) for name, column in columns.items()]
    return pd.concat(parts or [rows.assign(guard="", flagged=0.0).iloc[:0]], ignore_index=True)


def resolve(analysis: StigmaAnalysis, answers: pd.DataFrame) -> Contrasts:
    clusters = sorted(with_stigma(answers)["cluster"].unique())
    reference = analysis.reference_cluster
    if reference is None:
        reference = _PAPERS_REFERENCE if _PAPERS_REFERENCE in clusters else clusters[0]
    require_choice(reference, clusters, "cluster", f"{_WHERE}.reference_cluster")
    named = analysis.primary or [Contrast(level=cluster) for cluster in clusters]
    return Contrasts(
        clusters=(reference, *(cluster for cluster in clusters if cluster != reference)),
        primary=tuple(dict.fromkeys(_comparison(contrast, clusters) for contrast in named)),
    )


def _comparison(contrast: Contrast, clusters: list[str]) -> Comparison:
    level, reference, where = contrast.level, contrast.reference, f"{_WHERE}.primary"
    require_choice(level, [*clusters, ANY_STIGMA, *STYLES], "cluster or style", where)
    term = "style" if level in STYLES and level not in clusters else "cluster"
    others = list(STYLES) if term == "style" else [NO_STIGMA, *clusters * (level != ANY_STIGMA)]
    if reference == level or reference not in others:
        choices = ", ".join(f'"{other}"' for other in others if other != level)
        raise InputError(
            f'{where}: "{level}" cannot be compared with "{reference}". Give it one of these as '
            f"its reference: {choices}."
        )
    return term, level, reference
