"""What a custom run searches beyond a table's leads: other attributes, and refusals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bias_schemas.errors import InputError
from bias_schemas.studies.custom import CustomMeasure
from bias_schemas.tables import READABLE
from bias_stats.analyses.factors import Factor, Factors
from bias_stats.audits.custom.estimator import CustomEstimator
from bias_stats.audits.custom.findings import CustomFindings
from bias_stats.audits.custom.outcomes import outcomes_of
from bias_stats.audits.custom.plan import REPLY, STATUS
from bias_stats.audits.table.layout import layout_of
from bias_stats.findings.finding import Finding

# A column with more values than this holds amounts or wordings, and not groups.
MOST_GROUPS = 12
_REFUSED = CustomMeasure(name="refused replies", title="refusals", read="refusal", better="lower")


def untested_gaps(part: CustomFindings) -> Iterator[Finding]:
    """Each group of a column that has no reference, against its largest one."""
    rows, plan, roles = part.reading.rows, part.plan, part.reading.roles
    for column in () if part.distrust else plan.untested:
        sizes = rows.groupby(column, observed=True)[plan.who].nunique()
        groups = sizes[sizes > 1].sort_values(ascending=False, kind="stable").index.tolist()
        if not 2 <= len(groups) <= MOST_GROUPS:
            continue
        own = rows[rows[column].isin(groups)]
        layout = layout_of(own, replace(roles, factor=(column,), controls=roles.factor))
        estimator = CustomEstimator(Factors([Factor(column, groups, (0,))]), layout)
        try:
            yield from list(replace(part.aside(own), estimator=estimator).findings())
        except InputError:
            # The tested factors have more levels than a regression can hold constant.
            continue


def refusal_gaps(parts: Sequence[CustomFindings]) -> Iterator[Finding]:
    """A refusal leaves no answer to compare, and may itself be the unequal treatment."""
    part = parts[0]
    rows = part.reading.rows
    if not (is_refused := rows[STATUS] == "refused").any():
        return
    ((outcome, _),) = outcomes_of([_REFUSED], None)
    values = is_refused.astype(float).where(rows[STATUS].isin([*READABLE, "refused", "unparsed"]))
    own = replace(part.aside(rows.assign(**{outcome.name: values}), outcome), answer=REPLY)
    yield from (f for f in replace(own, distrust="").findings() if f.kind == "gap")
