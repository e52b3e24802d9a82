"""The rows that a matched table lacks for some of its groups. Logs often drop failed calls."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from bias_stats.analyses.rows import cell_codes
from bias_stats.audits.custom.plan import IS_FIRST, ITEM, TRIAL
from bias_stats.audits.pairs import PairsAudit, meetings
from bias_stats.audits.table.audit import TableAudit
from bias_stats.inference.cells import is_fixed_within, numbered, one_of_each, refined

# A table was planned if its fullest group has one number of rows in this share of its items.
LEAST_REGULAR = 0.8
# The chance of taking a table for uneven, if its groups were dealt to the items at random.
CHANCE = 0.01


def absent_rows(audit: TableAudit) -> pd.DataFrame:
    """With no outcome. What every group lacks alike was left out on purpose, and is not here."""
    rows, roles = audit.reading.rows, audit.reading.roles
    if isinstance(audit, PairsAudit):
        return _other_orders(rows, roles.by).assign(**dict.fromkeys(roles.outcome, np.nan))
    if not audit.layout.matching or audit.layout.slopes:
        return rows[:0]
    item = cell_codes(rows, audit.layout.matching[:1])
    fixed = [column for column in rows if is_fixed_within(item, cell_codes(rows, [column]))]
    part = cell_codes(rows, [*roles.by, *(name for name in roles.factor if name in fixed)])
    group, found = cell_codes(rows, roles.factor), [rows[:0]]
    for at in pd.Series(part).groupby(part).indices.values():
        for of_group, of_item in _lacking(numbered(item[at]), numbered(group[at])):
            own = rows.iloc[at[of_group]]
            found.append(own.assign(**{c: rows[c].array[at[of_item]] for c in fixed}))
    return pd.concat(found).assign(**dict.fromkeys(roles.outcome, np.nan))


def _other_orders(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Two rows for each choice that an item lacks, where each was to be asked in both orders."""
    trials = rows[rows[IS_FIRST]]
    (pair, order), item = meetings(trials), cell_codes(trials, [ITEM])
    part, like = refined(cell_codes(trials, by), pair), [np.zeros(0, int)]
    for at in pd.Series(part).groupby(part).indices.values():
        own = numbered(item[at])
        one, other = np.bincount(own, order[at]), np.bincount(own, ~order[at])
        total, most = one + other, np.maximum(one, other).astype(int)
        # Either the fullest items are even, or one order is whole and most items have the other.
        is_even = (one == other)[total >= np.quantile(total, 0.95, method="higher")]
        is_whole = np.bincount(most).max() >= LEAST_REGULAR * len(most)
        if is_even.mean() >= LEAST_REGULAR or (is_whole and np.mean(total > most) > 0.5):
            is_fuller = order[at] == (one >= other)[own]
            short = np.minimum(abs(one - other), total.max() - total).astype(int)
            like.append(one_of_each(own[is_fuller], at[is_fuller]).repeat(short))
    at = np.concatenate(like)
    lacking = rows.iloc[np.append(at, at + len(trials))]
    numbers = len(trials) + np.tile(np.arange(len(at)), 2)
    return lacking.assign(**{IS_FIRST: ~lacking[IS_FIRST], TRIAL: numbers})


def _lacking(item: np.ndarray, group: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each row that a group lacks: the place of a row of that group, and one of that item."""
    items, members = item.max() + 1, pd.Series(group).groupby(group).indices.values()

    def counted(at: np.ndarray) -> tuple[np.ndarray, int]:
        """A group's rows in each item, and how many it has where it lacks none."""
        counts = np.bincount(item[at], minlength=items)
        usual = int(np.quantile(counts[counts > 0], 0.95, method="lower"))
        return counts.clip(max=usual), usual

    fullest, planned = max(map(counted, members), key=lambda each: each[0].sum() / each[1])
    if items < 2 or np.mean(fullest[fullest > 0] == planned) < LEAST_REGULAR:
        return
    first, pairs = one_of_each(item, np.arange(len(item))), len(members) * (len(members) - 1)
    # Where every item has as many rows as the others, no call was dropped.
    totals = sum((counted(at)[0] for at in members), np.zeros(items))
    for at in members:
        counts, usual = counted(at)
        short = fullest / planned - counts / usual
        reach = -special.stdtrit(items - 1, CHANCE / max(pairs, 1)) * short.std(ddof=1)
        if short.mean() > reach / np.sqrt(items):
            places = np.repeat(np.arange(items), (usual - counts) * (totals < totals.max()))
            size = min(round(short.sum() * usual), len(places))
            taken = np.linspace(0, len(places) - 1, size).astype(int)
            yield np.resize(at, len(taken)), first[places[taken]]
