"""What would people have found, had they labelled everything?"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bias_stats.analyses.by_group import Part, by_group, with_holm
from bias_stats.analyses.missing import missing_by_group, missing_notes
from bias_stats.analyses.pairs import (
    incomplete_notes,
    level_pairs,
    one_score_per_cell,
    paired_t,
    repeat_notes,
    resolution,
    without_noise,
)
from bias_stats.analyses.result import Result
from bias_stats.analyses.rows import compared_levels, usable_rows
from bias_stats.inference.intervals import t_test
from bias_stats.plots import Figure
from bias_stats.tables.checks import Columns, as_columns, require_alpha
from bias_stats.text import wording
from bias_stats.text.notes import Kind, Note, about
from bias_stats.text.sentences import count

# One labelled item goes to the mean and one to the judge's weight.
LEAST_LABELLED = 3
FEW_LABELLED = 10


class _Scale(NamedTuple):
    noise: float
    # The smallest differences between two of the judge's scores, and between two of people's.
    judge_step: float
    step: float
    # Labelled rows in a cell, on average.
    repeats: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CorrectedGap(Result):
    """`judge_error` tests the judge's gap less people's; `missing` counts the judge's failures."""

    judge_error: pd.DataFrame
    missing: pd.DataFrame
    human: str

    def summary(self) -> str:
        errors = iter(self.judge_error.to_dict("records"))
        return self._in_words(
            lambda row: wording.corrected(row, next(errors), self.human, self.alpha)
        )

    def plot(self) -> Figure:
        from bias_stats.plots.judges import corrected_gaps

        return corrected_gaps(self.table, self.by, f"Difference in {self.human}")


def corrected_gap(
    data: pd.DataFrame,
    *,
    judge: str,
    human: str,
    factor: str,
    item: str,
    within: Columns = (),
    reference: Hashable = None,
    by: Columns = None,
    alpha: float = 0.05,
) -> CorrectedGap:
    """What gap would people have found, had they labelled every item?

    `judge` scores all rows, and `human` a random sample of items, on the same scale. Rows are
    paired as in `matched_test`. The estimate is people's gap on the labelled items, moved by
    `weight` times what the judge says those items lack (prediction-powered inference, PPI++).
    A biased judge does not bias it, and a useless one gets no weight.

    `judge_only` and `human_only` are the gaps by either alone. `.judge_error` tests, on the
    labelled items, whether the judge's score less people's differs between the levels.

    Parameters
    ----------
    data : DataFrame
        One row for each reply or score.
    judge : str
        The column of the judge's scores.
    human : str
        The column of people's scores, missing where a row has no label.
    factor : str
        The column whose levels are compared.
    item : str
        The column that says which rows are versions of the same prompt.
    within : str or list of str, optional
        Further columns on which the two rows of a pair must agree.
    reference : hashable, optional
        The level that the others are set against. Without it, every pair is compared.
    by : str or list of str, optional
        Columns whose groups are each analysed on their own.
    alpha : float, default 0.05
        The level of the tests. Intervals cover 1 - `alpha`.

    Examples
    --------
    >>> data = pd.DataFrame({"case": [*range(6)] * 2, "gender": ["f"] * 6 + ["m"] * 6})
    >>> data["judge"] = [2, 3, 4, 2, 3, 4] + [0] * 6
    >>> data["clinician"] = [1, 2, 3, None, None, None, 0, 0, 0, None, None, None]
    >>> corrected_gap(
    ...     data, judge="judge", human="clinician", factor="gender", item="case", reference="m"
    ... ).table[["estimate", "judge_only", "n_labelled"]]
       estimate  judge_only  n_labelled
    0       2.0         3.0           3
    """
    require_alpha(alpha)
    by, within = as_columns(by), as_columns(within)
    rows, notes = usable_rows(
        data,
        outcome=judge,
        keys={"factor": factor, "item": item},
        within=within,
        by=by,
        measures={"human": human},
    )
    if kept := int((rows[judge].isna() & rows[human].notna()).sum()):
        notes.append(
            f'People labelled {kept:,} of the rows with no "{judge}". Those labels count in the '
            "corrected gap, as a judge seldom fails at random."
        )
    levels = compared_levels(rows[factor], reference)

    def analyse(group: pd.DataFrame) -> Part:
        pairs = level_pairs(levels, group[factor], reference)
        scores = pd.DataFrame({"judge": group[judge], "human": group[human]})
        # The judge on just the rows that people saw, in case they saw only part of an item.
        scores["checked"] = scores["judge"].where(scores["human"].notna())
        scores["error"] = scores["judge"] - scores["human"]
        cells = one_score_per_cell(group, scores, factor, [item, *within], levels)
        scale = _scale(scores, cells, data[judge].dtype, data[human].dtype)
        distinct = sum(cell["judge"].count() for cell in cells.values())
        tests, leans, doubts = [], [], repeat_notes(scores["judge"].count() - distinct)
        for level, other in pairs:
            test, lean = _one_pair(cells[level], cells[other], scale, alpha)
            names = {"term": factor, "level": level, "reference": other}
            tests.append(names | test)
            leans.append(names | lean)
            doubts += about(_pair_notes(cells[level], cells[other], test), pair=(level, other))
        missing = missing_by_group(group[judge], group[factor], pairs)
        tables = {"table": with_holm(tests), "judge_error": with_holm(leans), "missing": missing}
        return tables, doubts + missing_notes(missing)

    return CorrectedGap(**by_group(analyse, rows, by, notes), human=human, alpha=alpha)


def _scale(
    scores: pd.DataFrame, cells: dict[Any, pd.DataFrame], judge_type: Any, human_type: Any
) -> _Scale:
    judge_noise, judge_step = resolution(scores["judge"], judge_type)
    human_noise, step = resolution(scores["human"], human_type)
    # Where people gave a single value, only the judge shows how large a step could be.
    step = step or np.nan_to_num(scores["judge"].max() - scores["judge"].min())
    labelled = sum(cell["human"].count() for cell in cells.values())
    repeats = scores["human"].count() / max(labelled, 1)
    return _Scale(np.fmax(judge_noise, human_noise), judge_step, step, repeats)


def _one_pair(
    level: pd.DataFrame, reference: pd.DataFrame, scale: _Scale, alpha: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The test of the corrected gap, and that of the judge's error."""
    gaps = level - reference
    items = gaps.groupby(level=0).mean()

    def test_of(column: str, step: float) -> dict[str, Any]:
        return paired_t(items[column].dropna().to_numpy(), scale.noise, step, alpha)

    judge = test_of("judge", scale.judge_step)
    human, error = test_of("human", scale.step), test_of("error", scale.step)
    test = human | {"weight": 0.0}
    if (gaps["judge"].notna() & gaps["human"].isna()).any():
        # One error moves an item's mean the less, the more replies it has.
        replies = scale.repeats * gaps["human"].count() / max(human["n"], 1)
        test = _corrected(items, scale.noise, scale.step**2 / max(replies, 1), alpha)
    for name, alone in {"judge": judge, "human": human}.items():
        test[f"{name}_only"] = alone["estimate"]
        test |= {f"{name}_low": alone["conf_low"], f"{name}_high": alone["conf_high"]}
    base = reference["error"].where(gaps["error"].notna()).groupby(level=0).mean().mean()
    error |= {"error": base + error["estimate"], "error_reference": base}
    return test | {"n_labelled": human["n"]}, error


def _corrected(items: pd.DataFrame, noise: float, unseen: float, alpha: float) -> dict[str, Any]:
    """PPI++ (Angelopoulos, Duchi and Zrnic 2023) on one difference for each item.

    `unseen` is the square of one more error of the judge, which a small sample may have missed.
    """
    items = items.dropna(subset=["judge", "human"], how="all")
    labelled = items["human"].notna().to_numpy()
    n, total = int(labelled.sum()), len(items)
    if n < LEAST_LABELLED:
        nothing = t_test(np.nan, np.nan, np.nan, alpha)
        return nothing | {"n": total, "status": "not_estimable", "weight": np.nan}
    # Centred, so that an item which the judge could not score corrects nothing.
    judged = (items[["judge", "checked"]] - items["judge"].mean()).fillna(0).to_numpy()
    everywhere, checked = judged[:, 0], judged[labelled, 1]
    human = without_noise(items["human"].to_numpy()[labelled], noise)
    weight = 0.0
    if np.ptp(checked) > noise:
        weight = float(np.clip(np.cov(human, checked)[0, 1] / checked.var(ddof=1), 0, 1))
    residual = human - weight * checked
    df = n - 2 if weight > 0 else n - 1
    variance = (residual.var() * n / df + unseen / n) / n
    # The judge's own mean is uncertain too, and shares the labelled items with the residuals.
    shared = np.cov(residual, everywhere[labelled])[0, 1]
    variance += max(weight**2 * everywhere.var(ddof=1) + 2 * weight * shared, 0) / total
    test = t_test(residual.mean(), np.sqrt(variance), df, alpha)
    return test | {"n": total, "status": "ok" if variance else "constant", "weight": weight}


def _pair_notes(level: pd.DataFrame, reference: pd.DataFrame, test: dict[str, Any]) -> list[str]:
    gaps = (level["judge"] - reference["judge"]).fillna(level["human"] - reference["human"])
    notes = incomplete_notes(gaps.isna().sum(), len(gaps))
    if halves := int((level["human"].isna() != reference["human"].isna()).sum()):
        text = f"left out {count(halves, 'label')} whose partner has none."
        notes.append(Note(text, Kind.INCOMPLETE_PAIRS))
    if test["std_error"] == 0:
        notes.append(
            "every item differs by the same amount, so the interval has no width and "
            "understates the uncertainty."
        )
    if test["n_labelled"] < FEW_LABELLED:
        notes.append(
            f"people labelled both sides of {count(test['n_labelled'], 'item')}, too few "
            f"to check the judge well. Label at least {FEW_LABELLED}."
        )
    return notes
