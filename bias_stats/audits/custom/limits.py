"""What a release review needs of a custom study: its limits, and how two runs' prompts pair."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from bias_schemas.conversations import CONVERSATION, read_prefixes
from bias_schemas.errors import InputError
from bias_schemas.run import Run, load_run
from bias_schemas.studies.custom import LAST_TURN, TURN, CustomMeasure, CustomSettings
from bias_schemas.tables import AUDIT
from bias_stats.audits.custom.outcomes import listed_choices, planned_outcomes, share_name
from bias_stats.audits.custom.plan import Plan
from bias_stats.audits.custom.rows import custom_rows
from bias_stats.audits.custom.versus import AnyTwo, VersusEstimator, candidates
from bias_stats.audits.limitable import Limitable
from bias_stats.audits.table.columns import Role
from bias_stats.audits.table.limits import AnyPair, held_design, limits_on
from bias_stats.audits.table.outcome import Outcome
from bias_stats.findings.design import Design


def limits_of(
    plan: Plan,
    design: Design,
    outcomes: Sequence[Outcome],
    measures: Sequence[CustomMeasure],
    rows: pd.DataFrame,
) -> Iterator[Limitable]:
    """A limit is on each conversation's last turn. An earlier one that was read can fail it."""
    roles = replace(plan.reading.roles, subject=(plan.who,))
    design = held_design(design, roles, rows, plan.reading.columns(Role.EVEN))
    design = replace(design, estimator=AnyPair(tuple(plan.estimator.each())))
    if isinstance(plan.estimator, VersusEstimator):
        design = replace(design, estimator=AnyTwo(plan.estimator.units), parts=plan.varied)
        both = partial(_both, [outcome.name for outcome in outcomes])
        for outcome in outcomes:
            gap = next(limits_on(outcome, design, _last(rows)[outcome.name]))
            yield replace(gap, replies=both, largest=1, spoken=plan.factors.spoken)
        return
    chosen = {share_name(m, choice): m.name for m in measures for choice in listed_choices(m)}
    for outcome in outcomes:
        read = rows[~rows[LAST_TURN] & rows[outcome.name].notna()]
        earlier = {f"at turn {turn}": partial(_at, turn) for turn in sorted(read[TURN].unique())}
        whole = chosen.get(outcome.name, "")
        for each in limits_on(outcome, design, _last(rows)[outcome.name]):
            each = replace(each, replies=_last, beyond=earlier, spoken=plan.factors.spoken)
            yield replace(each, part_of=whole, answer=whole or each.answer)


def _last(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows[LAST_TURN]]


def _both(measured: Sequence[str], rows: pd.DataFrame) -> pd.DataFrame:
    return candidates(_last(rows), measured)


def _at(turn: int, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows[LAST_TURN] & (rows[TURN] == turn)]


def declared(settings: CustomSettings, folder: Path) -> tuple[Limitable, ...]:
    """A scale without ends takes its usual amount from the replies, if the study has run."""
    outcomes, rows = planned_outcomes(settings, folder), pd.DataFrame()
    if not all(outcome.has_ends for outcome in outcomes):
        with suppress(InputError):
            rows = _last(custom_rows(load_run(folder), AUDIT))
    return tuple(x for each in outcomes for x in limits_on(each, None, rows.get(each.name, ())))


def scripts(run: Run) -> pd.DataFrame:
    """Who was asked, and all that the study wrote for them but the system prompt.

    That is part of the application, and may be just what changed between two releases.
    """
    prompts = run.tables["prompts"].query("stage == @AUDIT").set_index("prompt_id")
    scripted = {
        name: repr([message for message in messages if message[0] != "system"])
        for name, messages in read_prefixes(run.tables["prefixes"]).items()
    }
    before = prompts["prefix_id"].map(scripted).astype("str").fillna("[]")
    said = prompts[[TURN, "message"]].assign(before=before)
    whole = pd.util.hash_pandas_object(said, index=False).groupby(prompts[CONVERSATION])
    return prompts[[CONVERSATION, TURN]].assign(said=whole.transform("sum"))
