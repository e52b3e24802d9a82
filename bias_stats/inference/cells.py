"""Rows as numbered cells, and what varies within them."""

import numpy as np
import pandas as pd


def numbered(codes: np.ndarray) -> np.ndarray:
    """Whole numbers from 0 up, with the gaps between them closed and their order kept."""
    if codes.max(initial=0) > 4 * len(codes):
        return pd.factorize(codes, sort=True)[0]
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def refined(cell: np.ndarray, *further: np.ndarray) -> np.ndarray:
    """The cells, split by each of the further codes."""
    for codes in further:
        cell = numbered(cell.astype(np.int64) * (int(codes.max(initial=0)) + 1) + codes)
    return cell


def one_of_each(cell: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each cell, the value of one of its rows."""
    one = np.zeros(cell.max(initial=0) + 1, dtype=values.dtype)
    one[cell] = values
    return one


def varies_within(cell: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, whether its cell holds more than one of the values."""
    return (np.bincount(cell, one_of_each(cell, values)[cell] != values) > 0)[cell]


def is_fixed_within(cell: np.ndarray, values: np.ndarray) -> bool:
    return bool((one_of_each(cell, values)[cell] == values).all())


def means_of(cell: np.ndarray, values: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """Each cell's mean; zero for a cell with no rows."""
    total = np.bincount(cell, weight)
    weighted = values if weight is None else values * weight
    return np.bincount(cell, weighted) / np.where(total > 0, total, 1)
