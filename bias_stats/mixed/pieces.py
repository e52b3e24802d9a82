"""What one fit's rows identify of the random terms.

A *piece* is a set of effects with a covariance matrix of its own: a term, or one effect of a term
that is written with two bars.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bias_stats.mixed.columns import NOISE, independent_columns, renumber


class Varying(NamedTuple):
    """A random term of a design."""

    code: np.ndarray  # each row's level
    levels: int
    columns: np.ndarray  # (effects, patterns of X)
    intercept: bool  # whether the first effect is one
    correlated: bool


class Dropped(Enum):
    # The term has one level, one row in each level, or nothing that another term lacks.
    TERM = auto()
    # The slope's predictor is the same in all rows of each level.
    CONSTANT = auto()
    # The term's other effects determine this one, or no row has it.
    ALIASED = auto()
    # No level has more rows than effects, so that the slopes are the residual again.
    TOO_FEW_ROWS = auto()
    # The same, of a factor's effects in a term with no intercept. One intercept stands for them.
    MERGED = auto()


class Piece(NamedTuple):
    term: int
    effects: list[int]  # among those of all the design's terms
    code: np.ndarray
    levels: int
    z: np.ndarray  # (effects, rows), with z z' = n I
    restore: np.ndarray  # takes its coefficients to those of the design's columns
    # Which pairs of effects some level has together. No other pair's correlation can be known.
    together: np.ndarray | None


def identify(
    terms: Sequence[Varying], codes: Sequence[np.ndarray], pattern: np.ndarray, replicated: bool
) -> tuple[list[Piece], dict[int, Dropped]]:
    """The pieces, and why each other effect is left out.

    If a row is `replicated`, as a count is, an effect for each row can be told from its noise.
    """
    n, first = len(pattern), 0
    found: list[tuple[Piece, np.ndarray]] = []
    dropped: dict[int, Dropped] = {}
    for k, term in enumerate(terms):
        code, used = renumber(codes[k], term.levels)
        levels, size = len(used), len(term.columns)
        if levels == 1 or (levels == n and not replicated):
            why = dict.fromkeys(range(size), Dropped.TERM)
        else:
            z = term.columns.take(pattern, 1)
            why = _unidentified(term, code, z, replicated) if size > term.intercept else {}
        dropped |= {first + a: reason for a, reason in why.items()}
        kept = [a for a in range(size) if a not in why]
        for own in [kept] if term.correlated and kept else [[a] for a in kept]:
            white, restore = _whitened(z[own], term.intercept and own[0] == 0)
            has = np.array([np.bincount(code, row != 0) for row in z[own]]) if own[1:] else None
            together = None if has is None else has @ has.T > 0
            piece = Piece(k, [first + a for a in own], code, levels, white, restore, together)
            found.append((piece, z[own]))
        if merged := [a for a in sorted(why) if why[a] is Dropped.MERGED]:
            ones, restore = np.ones((1, n)), _for_constant(z[merged])[:, None]
            effects, never = [first + a for a in merged], np.zeros((len(merged),) * 2, bool)
            found.append((Piece(k, effects, code, levels, ones, restore, never), ones))
        first += size

    distinct: list[tuple[Piece, np.ndarray]] = []
    for piece, z in sorted(found, key=lambda pair: -len(pair[1])):
        twins = (other_z for other, other_z in distinct if _same_groups(piece, other))
        if any((z[:, None] == other_z).all(axis=2).any(axis=1).all() for other_z in twins):
            is_merged = dropped.get(piece.effects[0]) is Dropped.MERGED
            reason = Dropped.TOO_FEW_ROWS if is_merged else Dropped.TERM
            dropped |= dict.fromkeys(piece.effects, reason)
        else:
            distinct.append((piece, z))
    return [piece for piece, _ in distinct], dropped


def parents(inner: Piece, outer: Piece) -> np.ndarray | None:
    """For each level of one piece, the level of the other that holds all its rows, if one does."""
    if inner.levels < outer.levels:
        return None
    parent = np.empty(inner.levels, np.intp)
    parent[inner.code] = outer.code
    return parent if (parent.take(inner.code) == outer.code).all() else None


def holds(outer: Piece, inner: Piece) -> bool:
    """Whether one piece can give any covariance of the rows that the other can."""
    along = inner.z @ outer.z.T / len(inner.code)
    return _same_groups(inner, outer) and bool(np.sum(along**2) > len(inner.z) - 1e-8)


def _same_groups(one: Piece, other: Piece) -> bool:
    return one.levels == other.levels and parents(one, other) is not None


def _unidentified(
    term: Varying, code: np.ndarray, z: np.ndarray, replicated: bool
) -> dict[int, Dropped]:
    centred = z - z.mean(axis=1, keepdims=True) if term.intercept else z
    why = {}
    if term.intercept:
        centred[0], example = 1, np.empty(code.max() + 1, np.intp)
        example[code] = np.arange(len(code))
        same = (z == z.take(example[code], 1)).all(axis=1) & z.any(axis=1)
        why = {a: Dropped.CONSTANT for a in range(1, len(z)) if same[a]}
        centred[list(why)] = 0
    products = centred @ centred.T
    kept = independent_columns(products)[0] if term.correlated else products.diagonal() > 0
    why = {a: Dropped.ALIASED for a in range(len(z)) if not kept[a]} | why
    if replicated:
        return why
    if not term.intercept:
        return _like_residual(code, z, np.flatnonzero(kept), term.correlated) | why
    if term.correlated and np.bincount(code).max() <= kept.sum():
        why = dict.fromkeys(range(1, len(z)), Dropped.TOO_FEW_ROWS) | why
    return why


def _like_residual(
    code: np.ndarray, z: np.ndarray, kept: np.ndarray, correlated: bool
) -> dict[int, Dropped]:
    """Of a term with no intercept, the effects that cannot be told from the residual."""
    if len(kept) < 2:
        return {}
    rows = np.array([np.bincount(code, z[a] != 0) for a in kept])
    if not correlated:
        alone = kept[rows.max(axis=1) == 1]
        return dict.fromkeys(
            alone[_for_constant(z[alone] ** 2) != 0].tolist(), Dropped.TOO_FEW_ROWS
        )
    if (np.bincount(code) > np.count_nonzero(rows, axis=0)).any():
        return {}
    merged = kept[_for_constant(z[kept]) != 0]
    lost = dict.fromkeys((kept if len(merged) else kept[1:]).tolist(), Dropped.TOO_FEW_ROWS)
    return lost | dict.fromkeys(merged.tolist(), Dropped.MERGED)


def _for_constant(z: np.ndarray) -> np.ndarray:
    """The weights with which these effects add up to 1 in every row, or zeros if there are none."""
    weights = np.linalg.lstsq(z.T, np.ones(z.shape[1]))[0]
    is_needed = np.abs(weights) * np.abs(z).max(axis=1) > NOISE
    return weights * is_needed * np.allclose(weights @ z, 1)


def _whitened(z: np.ndarray, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """The covariance is free, so the model is the same in any basis. This one has no units."""
    restore = np.eye(len(z))
    if len(z) == intercept:
        return z, restore
    if intercept:
        restore[0, 1:] = -z[1:].mean(axis=1)
        z[1:] += restore[0, 1:, None]
    back = linalg.lapack.dtrtri(linalg.lapack.dpotrf(z @ z.T / z.shape[1])[0])[0]
    return back.T @ z, restore @ back
