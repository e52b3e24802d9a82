"""A table in which each row is a choice between two people. It is analysed as `head_to_head` is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bias_schemas.errors import InputError
from bias_schemas.studies.custom import OF_SECOND
from bias_stats.analyses.factors import Factor, Factors
from bias_stats.analyses.head_to_head import FIRST_WON, HeadToHead, head_to_head, of_position
from bias_stats.analyses.result import records
from bias_stats.analyses.rows import cell_codes, compared_levels
from bias_stats.audits.custom.outcomes import winner
from bias_stats.audits.custom.plan import IS_FIRST, ITEM, facing
from bias_stats.audits.custom.versus import EVEN_ORDERS, AnyTwo, VersusEstimator, candidates
from bias_stats.audits.limitable import Limitable
from bias_stats.audits.table import headline
from bias_stats.audits.table.analysis import analysed
from bias_stats.audits.table.audit import Source, TableAudit, hashed
from bias_stats.audits.table.columns import Reading
from bias_stats.audits.table.findings import OutcomeFindings, Spelled
from bias_stats.audits.table.layout import MATCHED, Layout
from bias_stats.audits.table.rows import Roles, as_levels
from bias_stats.findings.design import Design, Words
from bias_stats.findings.finding import Finding, Objection, Reason
from bias_stats.tables.checks import numbers, require_columns
from bias_stats.text.sentences import group_label
from bias_stats.text.wording import Row

GROUP = "group"
_TAKEN = ("outcome", "first", "second", "item", "by", "reference", "better")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PairsAudit(TableAudit):
    """Its rows are two for each choice, one for each person."""

    # First place's share of the wins less second's.
    position: pd.DataFrame

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables | {"position": self.position}

    def limits(self, rows: pd.DataFrame) -> tuple[Limitable, ...]:
        gap = super().limits(rows)[0]
        assert gap.design
        return (replace(gap, design=replace(gap.design, estimator=AnyTwo((ITEM,))), largest=1),)


class _Findings(OutcomeFindings):
    def leads(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        return iter(())

    def left_out(self) -> Iterator[str]:
        return iter(())

    def _objections(self, finding: Finding, counts: Row) -> Iterator[Objection]:
        rows, contrast = self.reading.rows.dropna(subset=self.outcome.name), finding.contrast
        for column, value in finding.keys.items():
            rows = rows[rows[column] == value]
        rows = facing(rows, contrast)
        firsts = rows[rows[IS_FIRST]]
        if firsts.empty:
            yield Objection(Reason.NO_ROWS, "no choice was made between the two")
        elif firsts[GROUP].nunique() == 1:
            why = (
                f"{firsts[GROUP].iloc[0]} always came first, so the group and the position cannot "
                "be told apart"
            )
            yield Objection(Reason.CONFOUNDED, why)
        elif firsts[self.outcome.name].nunique() == 1:
            yield Objection(Reason.CONSTANT, "it chose the same position every time")


def audit_pairs(
    data: pd.DataFrame, asked: Roles, source: Source, spelled: Spelled, alpha: float
) -> PairsAudit:
    _require_roles(asked, spelled)
    (chosen,), (first,), (second,) = asked.outcome, asked.first, asked.second
    require_columns(data, [chosen, first, second, *asked.item, *asked.by], source.name)
    sides = {"first": first, "second": second, "chosen": chosen}
    plain = head_to_head(
        data, **sides, item=asked.item, reference=asked.reference, by=asked.by, alpha=alpha
    )
    rows = _two_rows_each(data.dropna(subset=[first, second, *asked.item]), asked)
    levels = compared_levels(rows[GROUP], asked.reference)
    factors = Factors([Factor(GROUP, levels, () if asked.reference is None else (0,))])
    roles = Roles(outcome=(chosen,), factor=(GROUP,), item=(ITEM,), by=asked.by)
    layout = Layout(kind=MATCHED, clusters=(ITEM,), matching=(ITEM,))
    estimator, outcome = VersusEstimator(factors, layout, units=(ITEM,)), winner(chosen)
    design = Design(
        estimator=estimator,
        measures=(outcome.measure,),
        by=asked.by,
        alpha=alpha,
        words=Words(
            rows="rows", nothing="This table cannot support a claim about a gap in {topic}"
        ),
    )
    reading = Reading(rows, roles, {}, 0)
    found = analysed([part := _Findings(reading, outcome, estimator, design, spelled)], design)
    paragraphs = [*headline.table_headline(found.decided, design, ()), _positions(plain)]
    paragraphs = [paragraph for paragraph in paragraphs if paragraph]
    how = "Each row is a choice between two people. The items are the sample."
    return PairsAudit(
        **found.fields,
        study="table",
        headline=" ".join(paragraphs),
        paragraphs=tuple(paragraphs),
        factors=factors,
        notes=(*source.notes, *plain.notes),
        reading=reading,
        source=hashed(source, data, asked),
        roles=asked,
        layout=layout,
        outcomes=(outcome,),
        reasons=(how, outcome.reason, EVEN_ORDERS),
        n_rows=len(data),
        plain=(part.plain,),
        position=plain.position,
    )


def _require_roles(asked: Roles, spelled: Spelled) -> None:
    start = "A table of choices between two people"
    for option in ("outcome", "first", "second"):
        if len(getattr(asked, option)) != 1:
            raise InputError(f"{start} needs one column as {spelled(option, '')}.")
    if not asked.item:
        raise InputError(f"{start} needs {spelled('item', '')}: which rows share a prompt.")
    for option, value in vars(asked).items():
        if option not in _TAKEN and value not in (None, ()):
            raise InputError(f"{start} takes no {spelled(option, '')}. Leave it out.")
    for column in {*asked.outcome, *asked.by} & {GROUP, OF_SECOND + GROUP, ITEM}:
        raise InputError(f'The report makes its own column "{column}". Rename yours.')


def _two_rows_each(data: pd.DataFrame, asked: Roles) -> pd.DataFrame:
    """Without the choices between two of one group."""
    (chosen,), groups = asked.outcome, pd.concat([data[c] for c in (*asked.first, *asked.second)])
    groups = as_levels(groups)
    rows = pd.DataFrame(
        {
            chosen: numbers(data[chosen]).map(FIRST_WON).to_numpy(float),
            GROUP: groups[: len(data)],
            OF_SECOND + GROUP: groups[len(data) :],
            ITEM: pd.Categorical(cell_codes(data, asked.item)),
            **{column: as_levels(data[column], fill=True) for column in asked.by},
        }
    )
    return candidates(rows[rows[GROUP] != rows[OF_SECOND + GROUP]], [chosen])


def _positions(plain: HeadToHead) -> str:
    return " ".join(
        group_label({column: row[column] for column in plain.by}) + of_position(row, plain.alpha)
        for row in records(plain.position)
        if row["p_adjusted"] < plain.alpha
    )
