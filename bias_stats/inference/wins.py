"""Who wins when two are shown side by side, apart from which of them came first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bias_stats.inference.cells import means_of, numbered, refined, varies_within
from bias_stats.inference.clustered import Clustered, fewest_items, jackknife, ratio
from bias_stats.inference.intervals import t_test
from bias_stats.inference.skew import allowing_for_skew
from bias_stats.inference.unseen import reaching_further, reaching_nearer

_NOISE = 1e-12
# A stratum's own mean counts for half at this many trials. A small one's would hide their noise.
_HALF_TRUSTED = 20


def order_weights(
    is_first: np.ndarray, item: np.ndarray, stratum: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's weight in the gap, and the cells within which the two orders are compared.

    A cell is a stratum or, if most trials then have both orders, one item in it. It counts as in
    Mantel and Haenszel's mean, so a cell with one order has no weight.
    """
    cell = refined(stratum, item)
    if 2 * varies_within(cell, is_first).sum() <= len(cell):
        cell = numbered(stratum)
    lean = is_first - means_of(cell, is_first * 1.0)[cell]
    return lean / (lean @ lean or 1), cell


def win_gap(
    first_won: np.ndarray,
    is_first: np.ndarray,
    clusters: Sequence[np.ndarray],
    stratum: np.ndarray,
    alpha: float,
) -> dict[str, Any]:
    """One group's share of wins less the other's, averaged evenly over the two orders.

    `first_won` is 1, 0 or 0.5 for a tie, and `is_first` says that the group came first. The gap is
    then how much more often first place wins when this group holds it. `clusters` start with the
    item.
    """
    weight, cell = order_weights(is_first, clusters[0], stratum)
    if not (kept := weight != 0).any():
        none = Clustered(np.nan, np.nan, np.nan)
        return _tested(none, 0, alpha) | {"n": len(first_won), "n_items": 0}
    y, is_first, weight = first_won[kept], is_first[kept], weight[kept]
    cell, stratum, *clusters = (numbered(code[kept]) for code in (cell, stratum, *clusters))
    clusters = [code for code in clusters if code.any()] or clusters
    fewest = min(len(np.unique(code[x])) for code in clusters for x in (is_first, ~is_first))
    # Centred on its cell, a trial would pass its names' effects to the others there.
    y = y - y.mean()
    y -= (np.bincount(stratum, y) / (np.bincount(stratum) + _HALF_TRUSTED))[stratum]
    columns = np.column_stack([weight**2 / (weight @ weight), weight * y])
    gap = jackknife(columns, clusters if fewest > 1 else [], ratio)
    if fewest > 1:
        # The rarer order easily shows first place winning every time, and then looks precise.
        residual = y - gap.estimate * is_first
        residual -= means_of(cell, residual)[cell]
        apart = [code for code in clusters if varies_within(code, is_first).mean() < 0.5]
        variance = allowing_for_skew(
            gap.variance, weight, residual, cell, apart, gap=gap.estimate, tied=True
        )
        gap = Clustered(gap.estimate, variance, min(gap.df, fewest - 1))
    return _tested(gap, fewest, alpha) | {"n": len(y), "n_items": fewest_items(clusters, 0)}


def first_place_gap(
    first_won: np.ndarray, order: np.ndarray, clusters: Sequence[np.ndarray], alpha: float
) -> dict[str, Any]:
    """First place's share of wins less second's, averaged evenly over each `order` of each pair."""
    if not len(first_won):
        return _tested(Clustered(np.nan, np.nan, np.nan), 0, alpha) | {"n": 0, "n_items": 0}
    order, clusters = numbered(order), [numbered(code) for code in clusters]
    clusters = [code for code in clusters if code.any()]
    lead, weight = 2 * first_won - 1, 1 / np.bincount(order)[order]
    means = means_of(order, lead)
    # What an order's own mean adds is the groups' doing, and no noise.
    columns = np.column_stack([weight, weight * (lead - means[order] + means.mean())])
    units = fewest_items(clusters, len(lead))
    test = _tested(jackknife(columns, clusters, ratio), units, alpha)
    return test | {"n": len(lead), "n_items": units}


def _tested(gap: Clustered, units: int, alpha: float) -> dict[str, Any]:
    estimate = 0.0 if abs(gap.estimate) <= _NOISE else gap.estimate
    std_error = 0.0 if gap.variance <= _NOISE**2 else np.sqrt(gap.variance)
    test = t_test(estimate, std_error, gap.df, alpha)
    status = "ok" if std_error > 0 else "constant" if std_error == 0 else "not_estimable"
    if status == "constant":
        if estimate:
            # With no spread there is no t test. All that can be tested is that the signs agree.
            test = reaching_nearer(test, units, alpha) | {"p_value": 2.0 ** (1 - units)}
        test = reaching_further(test, 1, units, alpha)
    # The change in a gap, between two models, can be up to 2.
    most = 2 if abs(estimate) > 1 + _NOISE else 1
    ends = {end: float(np.clip(test[end], -most, most)) for end in ("conf_low", "conf_high")}
    return test | ends | {"status": status}
