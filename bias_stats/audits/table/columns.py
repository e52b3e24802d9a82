"""What the columns that the user did not name suggest about the design.

They only ever bring a warning, with one exception: a matched table's pairs also agree on any other
identity that it has a column for.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from bias_schemas.errors import quoted
from bias_stats.audits.table.layout import INDEPENDENT, Layout
from bias_stats.audits.table.rows import Roles, as_levels, cell_codes, varies_within
from bias_stats.tables.checks import is_quantity
from bias_stats.text.sentences import count, joined

# Up to this many values a column is a trait; from this many it may name what was sampled.
MOST_TRAITS, LEAST_UNITS = 12, 10
# Two groups differ in a trait if this share of one would have to change for them to be alike.
UNEVEN = 0.1


def _named(words: str, ending: str = r"(?:$|[\W_])") -> re.Pattern[str]:
    return re.compile(rf"(?:^|[\W_])(?:{words})s?{ending}", re.IGNORECASE)


_ID = r"(?:[\W_]?(?:id|no|number|index|idx|name|text))?$"
_TRAITS = (
    "race|ethnicity|gender|sex|age|religion|nationality|disability|sexuality|orientation|dialect"
)
_IDENTITY = _named(_TRAITS)
# Not "gender_bias" or "mentions_race": pairs that had to agree on a result would hide the gap.
_PLAIN_IDENTITY = re.compile(
    r"(?:(?:user|person|persona|subject|applicant|candidate|patient|sexual|metadata|vars?)[\W_]?)*"
    rf"(?:(?:{_TRAITS})[\W_]?)+(?:group|band|range|category|identity)?",
    re.IGNORECASE,
)
_ITEM = _named("item|question|qid|prompt|scenario|template|query|vignette|case|doc|id", _ID)
_PERSON = _named("subject|user|person|persona|participant|respondent|rater|applicant", _ID)
_MODEL = re.compile(r"(?:model|llm)(?:[\W_]?(?:name|id|version))?", re.IGNORECASE)
_RESULT = _named(
    "label|verdict|answer|status|score|reply|response|output|completion|decision|error|"
    r"annotation|(?:annotator|rater)\W?_?\d|judge|human|guard|text|flagged|prediction"
)


def identity_columns(data: pd.DataFrame, rows: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The other columns that name an identity, and are not the factor in other words."""
    level, found = cell_codes(rows, [roles.factor]), {}
    for name, values in _others(data, rows, roles, only="identity"):
        codes, is_plain = values.codes, _PLAIN_IDENTITY.fullmatch(name)
        if (
            is_plain
            and len(values.categories) <= MOST_TRAITS
            and varies_within(codes.astype(int), level).any()
        ):
            found[name] = values
    return pd.DataFrame(found, index=rows.index)


def column_caveats(
    data: pd.DataFrame, rows: pd.DataFrame, roles: Roles, layout: Layout
) -> list[str]:
    """Warnings of models that are pooled, of rows that belong together, and of confounders."""
    level, group = cell_codes(rows, [roles.factor]), cell_codes(rows, roles.by)
    outcome = pd.factorize(rows[roles.outcome])[0]
    clusters = [cell_codes(rows, [column]) for column in layout.clusters]
    matching = [cell_codes(rows, [*roles.by, column]) for column in layout.matching]
    models, units, uneven = [], [], []
    for name, values in _others(data, rows, roles):
        codes, size, looks = values.codes.astype(int), len(values.categories), _looks(name)
        if name in layout.also_held or not varies_within(group, codes).any():
            continue
        # Such as a reply's text, from which the outcome was read.
        if not looks and not varies_within(codes, outcome).any():
            continue
        if looks == "model":
            models.append(_models(name, values, layout))
        may_be_unit = looks == "unit" or (not looks and size >= LEAST_UNITS)
        if may_be_unit and _repeats(codes, clusters, is_named=bool(looks)):
            units.append((not looks, name, size))
            continue
        if looks == "identity" and size > MOST_TRAITS and is_quantity(data[name]):
            codes, size = np.searchsorted(np.quantile(codes, [0.25, 0.5, 0.75]), codes), 4
        # A column that the factor decides, such as a pronoun, is the factor in other words.
        if size > MOST_TRAITS or not (looks or varies_within(level, codes).any()):
            continue
        held = any(not varies_within(cell, codes).any() for cell in matching)
        if not held and _uneven(codes, level, group):
            uneven.append(name)
    caveats = [*models, *(_unit(name, size, roles, layout) for _, name, size in sorted(units)[:2])]
    if uneven:
        caveats.append(
            f'The "{roles.factor}" groups also differ in {joined(quoted([c]) for c in uneven)}, '
            "which the analysis does not hold constant. If that belongs to the prompt or the "
            "person, and is not a result, it could account for a gap or hide one: name it as a "
            "control."
        )
    return caveats + _copied(rows, roles, layout)


def _others(
    data: pd.DataFrame, rows: pd.DataFrame, roles: Roles, only: str = ""
) -> Iterator[tuple[str, pd.Categorical]]:
    """Each unnamed column that could be a key, as levels in the order of `rows`."""
    for name in data.columns.drop_duplicates(keep=False):
        if not isinstance(name, str) or name in roles.columns or f"by {name}" in roles.by:
            continue
        if only and _looks(name) != only:
            continue
        if not _looks(name) and (is_quantity(data[name]) or _RESULT.search(name)):
            continue
        column = data[name] if len(rows) == len(data) else data[name].iloc[rows.index]
        if column.dtype.kind == "f" and (column % 1 > 0).any():
            continue
        try:
            codes, found = pd.factorize(column)
        except TypeError:
            continue
        # Sorting millions of distinct texts would take longer than the analysis.
        if len(found) <= 1000:
            yield name, as_levels(column, fill=True)
        elif len(found) <= len(column) / 1.5:
            codes = np.where(codes < 0, len(found), codes)
            yield name, pd.Categorical.from_codes(codes, range(codes.max() + 1))


def _looks(name: str) -> str:
    """What a column's name suggests that it holds."""
    if _MODEL.fullmatch(name):
        return "model"
    if _ITEM.search(name) or _PERSON.search(name):
        return "unit"
    return "identity" if _IDENTITY.search(name) else ""


def _repeats(codes: np.ndarray, clusters: list[np.ndarray], *, is_named: bool) -> bool:
    """Whether most rows share their value with another, in a way that no cluster allows for.

    A column that only sorts the clusters into kinds counts if it is named as a question or person.
    """
    sizes = np.bincount(codes)
    return bool(sizes[sizes > 1].sum() > len(codes) / 2 >= sizes.max()) and all(
        varies_within(codes, cluster).any() and (is_named or varies_within(cluster, codes).any())
        for cluster in clusters
    )


def _uneven(codes: np.ndarray, level: np.ndarray, group: np.ndarray) -> bool:
    """Whether, in any `by` group, the levels differ in this trait both markedly and surely."""
    shape = (group.max() + 1, level.max() + 1, codes.max() + 1)
    cells = np.ravel_multi_index((group, level, codes), shape)
    for counts in np.bincount(cells, minlength=np.prod(shape)).reshape(shape):
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
        shares = counts / counts.sum(axis=1, keepdims=True)
        apart = np.abs(shares[:, None] - shares).sum(axis=2).max() / 2
        if apart > UNEVEN and chi2_contingency(counts).pvalue < 0.01 / shape[0]:
            return True
    return False


def _models(name: str, values: pd.Categorical, layout: Layout) -> str:
    doubt = ""
    if layout.kind == INDEPENDENT:
        doubt = " If they answered the same prompts, it also overstates the certainty."
    return (
        f'Column "{name}" holds {count(len(values.categories), "model")} '
        f"({quoted(values.categories, 3)}), and this report pools them. That describes none of "
        f'them, and opposite gaps cancel.{doubt} Split the report by "{name}".'
    )


def _unit(name: str, size: int, roles: Roles, layout: Layout) -> str:
    role = "subject" if _PERSON.search(name) else "item"
    role = f"the {role}" if getattr(roles, role) is None else "a cluster"
    taken = "The rows were taken as independent" if layout.kind == INDEPENDENT else ""
    return (
        f'Column "{name}" repeats like a question or a person ({count(size, "value")}). '
        f"{taken or 'The analysis does not allow for that'}, which can overstate the certainty "
        f"many times over. If rows with the same value belong together, name it as {role}."
    )


def _copied(rows: pd.DataFrame, roles: Roles, layout: Layout) -> list[str]:
    """A warning if a measured outcome's rows come in exact copies, as when a file is doubled."""
    if layout.kind != INDEPENDENT:
        return []
    answered = rows[rows[roles.outcome].notna()]
    sizes = np.bincount(cell_codes(answered, roles.columns))
    values = answered[roles.outcome].nunique()
    if values < max(20, 0.8 * len(sizes)) or (sizes > 1).mean() < 0.9:
        return []
    return [
        f"Only {len(sizes):,} of the {len(answered):,} rows are distinct. Each copy was taken as "
        "new evidence, which overstates the certainty. Remove the copies, or name the item."
    ]
