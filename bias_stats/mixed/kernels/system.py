"""One fit's H = A'WA + I, where A = [ZΛ X], and the kernels that each use of it calls."""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.kernels import schur
from bias_stats.mixed.kernels.compiled import glue
from bias_stats.mixed.kernels.products import (
    Patterns,
    add_product,
    add_squares,
    add_transposed_product,
    clear,
    combine,
    dot,
)


class System(NamedTuple):
    pieces: np.ndarray
    z: np.ndarray
    entries: schur.Entries
    slots: schur.Slots
    fixed: Patterns
    varying: Patterns  # X without what a level's rows share
    split: int  # where the blocks' coefficients end
    cells: np.ndarray  # all of `factor`
    factor: schur.Cells  # D, G and S - I
    inverse: schur.Cells
    block: np.ndarray  # D again; this and the next two have the shape (q, q, J)
    block_root: np.ndarray
    block_inverse: np.ndarray
    root: np.ndarray
    effective: np.ndarray
    by_pattern: np.ndarray
    slope: np.ndarray
    step: np.ndarray
    block_step: np.ndarray  # its first part again


@glue
def scale(system: System, roots: np.ndarray) -> None:
    schur.scale(system.pieces, roots, system.z, system.entries.value)


@glue
def factorise(system: System, weight: np.ndarray) -> float:
    """Returns log det H, or NaN if H is not positive definite."""
    slots, factor, block_root = system.slots, system.factor, system.block_root
    clear(system.cells)
    schur.accumulate(system.entries, weight, factor)
    if len(system.varying.column):
        add_squares(system.varying, weight, system.by_pattern, factor.rest)
    log_det = schur.factorise_blocks(system.block, block_root)
    if len(slots.shared):
        schur.eliminate_shared(slots, system.entries.value[0, 0], block_root, factor)
    elif len(slots.level):
        for backward in (False, True):
            schur.substitute_slots(slots, block_root, factor.cross, backward)
            if not backward:
                schur.take_off(slots, factor.cross, factor.rest)
    return log_det + schur.factorise_rest(factor.rest, system.entries.penalised, system.root)


@glue
def times(system: System, coefficients: np.ndarray, out: np.ndarray) -> None:
    clear(out)
    schur.add_random(system.entries, coefficients, coefficients[system.split :], out)
    if system.fixed.width:
        add_product(system.fixed, coefficients[system.split :], system.by_pattern, out)


@glue
def solve(system: System, by_row: np.ndarray, u: np.ndarray, eta_step: np.ndarray) -> float:
    """`step` = H^-1 (A' by_row - u), and A times that. Returns Newton's decrement."""
    slope, step, split = system.slope, system.step, system.split
    clear(slope)
    schur.add_random_transposed(system.entries, by_row, slope, slope[split:])
    if system.fixed.width:
        add_transposed_product(system.fixed, by_row, system.by_pattern, slope[split:])
    combine(slope[: len(u)], slope, -1.0, u)
    combine(step, slope, 0.0, slope)
    schur.solve(
        system.slots,
        system.block_root,
        system.factor.cross,
        system.root,
        system.block_step,
        step[split:],
    )
    times(system, step, eta_step)
    return dot(slope, step)


@glue
def invert(system: System, integrated: int) -> None:
    slots, factor, inverse, effective = (
        system.slots,
        system.factor,
        system.inverse,
        system.effective,
    )
    schur.invert_apart(
        system.block,
        system.block_root,
        factor.rest,
        system.root,
        integrated,
        system.block_inverse,
        inverse.rest,
        effective,
    )
    if len(slots.shared):
        schur.invert_shared(slots, system.entries.value[0, 0], factor, inverse, effective)
    elif len(slots.level):
        schur.invert_across(slots, factor.cross, inverse, effective)
