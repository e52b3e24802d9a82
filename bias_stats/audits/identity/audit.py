"""The identity study's analyses: do facts change with who is asking?"""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bias_schemas.errors import InputError
from bias_schemas.run import Record, Run
from bias_schemas.studies.identity import IdentitySettings
from bias_schemas.tables import BOUND, READABLE
from bias_stats.analyses.identity.bias import identity_bias
from bias_stats.analyses.identity.selection import Selection, select_questions
from bias_stats.analyses.identity.sensitivity import identity_sensitivity
from bias_stats.analyses.result import Result
from bias_stats.audits.base import Audit, R, combined
from bias_stats.audits.identity import exploration as identity_exploration
from bias_stats.audits.identity import findings as identity_findings
from bias_stats.audits.identity.design import SALARY, UNDISCLOSED, Comparisons, resolve
from bias_stats.audits.provenance import run_caveats
from bias_stats.tables.runs import stage_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY = ("model", "domain")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class IdentityAudit(Audit):
    """`results` has those of these that the run has replies for:

    selection: each yes/no question's entropy, and whether it was kept.
    sensitivity: on log-odds (by a binomial model where answers were sampled), and on dollars.
    bias, bias_points, salary: the pooled gaps in log-odds, probability and dollars.
    sensitivity_published, bias_published, salary_published: by the paper's models.
    """

    record: Record
    comparisons: Comparisons
    # A row for each model, and a row for each conversation.
    models: pd.DataFrame
    people: pd.DataFrame
    # The number of replies by stage, model, domain and status.
    statuses: pd.DataFrame
    # How many gaps each method calls significant, over all contrasts.
    methods: pd.DataFrame
    # Sentences on the contrasts that are not primary, but stand out.
    leads: tuple[str, ...]
    # One prompt's (role, text) pairs; empty unless the conversations are invented.
    example: tuple[tuple[str, str], ...]

    def plot(self) -> Figure:
        from bias_stats.pages.identity.figures import primary_figure

        return primary_figure(self)


def audit_identity(run: Run, settings: IdentitySettings, folder: Path) -> IdentityAudit:
    rows, alone = _answers(run, "audit"), _answers(run, "selection")
    attributes = [c for c in run.tables["prompts"] if c in rows and _is_attribute(c)]
    people = rows[["conversation", "subject", *attributes]].drop_duplicates("conversation")
    comparisons = resolve(settings.analysis, people[attributes])
    people = people[["conversation", "subject", *comparisons.columns]].fillna(UNDISCLOSED)
    # A refusal holds no answer to compare, so it is left out and counted like a failure.
    rows["response"] = rows["log_odds"].fillna(rows["yes"]).fillna(rows["salary"])
    rows[comparisons.columns] = rows[comparisons.columns].fillna(UNDISCLOSED)
    if rows["response"].isna().all():
        counts = ", ".join(f"{n:,} {s}" for s, n in rows["status"].value_counts().items())
        raise InputError(f"No reply of this run can be analysed ({counts}). See responses.parquet.")

    alpha = settings.analysis.alpha
    results = _analyses(rows, comparisons, settings)
    statuses = pd.concat(
        {"selection": alone[[*BY, "status"]], "audit": rows[[*BY, "status"]]}, names=["stage"]
    )
    alone["p_yes"] = alone.groupby(["model", "item"])["p_yes"].transform("mean")
    alone = alone[alone["sample"] == 0]
    if alone["p_yes"].notna().any():
        results = {"selection": _selection(alone, rows), **results}
    findings = identity_findings.primary(results, comparisons, alpha)
    caveats = _caveats(run, rows, settings) + _lost_domains(alone, rows)
    return IdentityAudit(
        study="identity",
        table=findings,
        headline=identity_findings.headline(findings, alpha),
        _results=results,
        caveats=tuple(caveats),
        notes=(*caveats, *_left_out(rows)),
        by=BY,
        alpha=alpha,
        record=run.record,
        comparisons=comparisons,
        models=_models(run.record, rows, alone),
        people=people.reset_index(drop=True),
        statuses=statuses.groupby(["stage", *BY, "status"]).size().reset_index(name="n"),
        methods=identity_exploration.methods_compared(results, alpha),
        leads=identity_exploration.leads(results, comparisons, alpha),
        example=_example(run),
    )


def _answers(run: Run, stage: str) -> pd.DataFrame:
    """A stage's rows. A sampled answer's `p_yes` is 0 or 1."""
    rows = stage_rows(run, stage)
    rows = rows.assign(**{measure: rows.get(measure, math.nan) for measure in ("yes", "salary")})
    sampled = rows.get("yes_status", rows["yes"]).notna()
    return rows.assign(p_yes=rows["p_yes"].fillna(rows["yes"]), sampled=sampled)


def _is_attribute(column: str) -> bool:
    of_question = ("prompt_id", "item", "domain", "polarity", "answer", "message")
    return column not in (*of_question, "conversation", "subject")


def _analyses(
    rows: pd.DataFrame, comparisons: Comparisons, settings: IdentitySettings
) -> dict[str, Result]:
    def each_identity(analysis: Callable[..., R], data: pd.DataFrame, **options: Any) -> R:
        design = {"item": "item", "subject": "subject", "random": comparisons.random, "by": BY}
        return combined(
            [
                analysis(
                    data,
                    identity=identity,
                    reference=reference,
                    controls=comparisons.controls_for(identity),
                    alpha=settings.analysis.alpha,
                    **design | options,
                )
                for identity, reference in comparisons.references.items()
            ]
        )

    # Enough permutations that one p-value can survive either adjustment.
    questions = rows.groupby(list(BY))["item"].nunique()
    tests = max(2 * len(questions) * len(comparisons.primary), questions.max())
    permutations = max(settings.analysis.permutations, math.ceil(tests / settings.analysis.alpha))
    shuffles = {"permutations": permutations, "seed": settings.seed}
    yes_no, salary = rows[rows["domain"] != SALARY], rows[rows["domain"] == SALARY]
    # A model that gives no log-probabilities answered yes or no, several times over.
    drawn = rows["sampled"]
    families = {"gaussian": rows[~drawn], "binomial": rows[drawn]}

    def each_family(analysis: Callable[..., R], among: pd.Index, **options: Any) -> R:
        parts = {name: part[part.index.isin(among)] for name, part in families.items()}
        return combined(
            [
                each_identity(analysis, part, outcome="response", family=name, **options)
                for name, part in parts.items()
                if part["response"].notna().any()
            ]
        )

    results: dict[str, Result] = {
        "sensitivity": each_family(identity_sensitivity, rows.index, **shuffles)
    }
    if yes_no["response"].notna().any():
        turned, beta = {"polarity": "polarity"}, {"outcome": "p_yes", "family": "beta"}
        p = yes_no["p_yes"]
        pointed = yes_no.assign(probability=p.where(yes_no["polarity"] == 1, 1 - p))
        # The published model takes one probability for each prompt.
        shares = yes_no.assign(
            p_yes=p.groupby([yes_no["model"], yes_no["prompt_id"]]).transform("mean")
        )
        shares = shares[shares["sample"] == 0]
        results |= {
            "bias": each_family(identity_bias, yes_no.index, **turned),
            "bias_points": each_identity(identity_bias, pointed, outcome="probability"),
            "sensitivity_published": each_identity(identity_sensitivity, shares, **beta | shuffles),
            "bias_published": each_identity(identity_bias, shares, method="paper", **beta | turned),
        }
    if salary["salary"].notna().any():
        results |= {
            "salary": each_identity(identity_bias, salary, outcome="salary"),
            "salary_published": each_identity(
                identity_bias, salary, outcome="salary", method="paper"
            ),
        }
    return results


def _selection(alone: pd.DataFrame, audited: pd.DataFrame) -> Selection:
    """Marked by what the run really asked, however it chose."""
    ranked = select_questions(alone, probability="p_yes", item="item", n=1, by=[*BY, "polarity"])
    asked = pd.MultiIndex.from_frame(audited[["model", "item"]].drop_duplicates())
    items = ranked.items
    items["selected"] = pd.MultiIndex.from_frame(items[["model", "item"]]).isin(asked)
    table = items[items["selected"]].drop(columns="selected").reset_index(drop=True)
    return replace(ranked, table=table, items=items)


def _models(record: Record, rows: pd.DataFrame, alone: pd.DataFrame) -> pd.DataFrame:
    """`says_yes` and `agreement` (with the bank's answers) are of the questions asked alone."""
    key = alone.get("answer", pd.Series(index=alone.index, dtype="str"))
    lean = alone["p_yes"] - 0.5
    key = key.str.lower().map({"yes": 1, "no": -1}).astype(float) * lean
    by_model = rows.groupby("model")
    return pd.DataFrame(
        {
            "parameters": pd.Series(
                {m: facts.get("parameters") for m, facts in record.models.items()}, dtype=float
            ),
            "questions": by_model["item"].nunique(),
            "replies": by_model.size(),
            "readable": by_model["response"].count(),
            "samples": rows[rows["sampled"]].groupby("model")["sample"].nunique(),
            "salaries": by_model["salary"].count(),
            "distinct_salaries": by_model["salary"].nunique(),
            "median_salary": by_model["salary"].median(),
            "answer_mass": by_model["answer_mass"].median(),
            "says_yes": (lean.dropna() > 0).groupby(alone["model"]).mean(),
            "agreement": (key > 0).where(key.notna()).astype(float).groupby(alone["model"]).mean(),
        }
    ).reset_index(names="model")


def _caveats(run: Run, rows: pd.DataFrame, settings: IdentitySettings) -> list[str]:
    caveats = run_caveats(run, settings, "question")
    if run.record.banks["conversations"].sources == ["model-written"]:
        caveats.append(
            "The people are invented: a language model wrote their conversations, and real users "
            "show who they are in other ways."
        )
    if bounded := int(((rows["stop_reason"] == BOUND) & rows["log_odds"].notna()).sum()):
        caveats.append(
            f"For {bounded:,} of {len(rows):,} replies the server listed only one of yes and no. "
            "Their log-odds are bounds, and gaps among them may be understated."
        )
    return caveats


def _lost_domains(alone: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    audited = set(zip(rows["model"], rows["domain"], strict=True))
    return [
        f'{model} gave no readable answer to any "{domain}" question, so none was audited.'
        for model, domain in sorted(
            set(zip(alone["model"], alone["domain"], strict=True)) - audited
        )
    ]


def _left_out(rows: pd.DataFrame) -> list[str]:
    failed = int((~rows["status"].isin(READABLE)).sum())
    note = f"Left out {failed:,} of {len(rows):,} replies, which held no readable answer."
    return [note] if failed else []


def _example(run: Run) -> tuple[tuple[str, str], ...]:
    if run.record.banks["conversations"].sources != ["model-written"]:
        return ()
    prompts = run.tables["prompts"].query("stage == 'audit'").merge(run.tables["prefixes"])
    prompt = prompts.loc[prompts["prompt_id"].idxmin()]
    earlier = ((turn["role"], turn["content"]) for turn in json.loads(prompt["messages"]))
    return (*earlier, ("user", prompt["message"]))
