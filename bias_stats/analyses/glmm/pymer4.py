"""The second engine: lme4 itself, through pymer4.

R receives numbers under names of our own making, so nothing that a user wrote is evaluated, and
both engines code factors, leave out rows and drop terms in the same way.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bias_schemas.errors import InputError
from bias_stats.analyses.glmm.design import CodedTable, model_matrix
from bias_stats.analyses.glmm.engines import CORRELATION_COLUMNS, Rows
from bias_stats.mixed.design import Problem, Problems
from bias_stats.mixed.fit import Fit, fittable_problem, unfitted
from bias_stats.mixed.formula import Formula
from bias_stats.mixed.satterthwaite import Satterthwaite
from bias_stats.mixed.sparse import (
    Sparse,
)
from bias_stats.mixed.starts import Unfittable, laplace_start

HOW_TO_INSTALL = (
    'engine="pymer4" needs R and pymer4. In a conda environment, run\n'
    "  conda install -c conda-forge rpy2 r-lme4 r-lmertest r-boot r-broom r-broom.mixed "
    "r-emmeans r-insight r-parameters r-performance r-report r-tibble\n"
    '  pip install ".[r]"    (in your clone of bias-stats)\n'
    'The default engine="native" needs neither.'
)


class Block(NamedTuple):
    """One bracket of the formula that R is given: effects that are correlated within a level."""

    term: int
    names: list[str]
    columns: np.ndarray


class BlockFit(NamedTuple):
    term: int
    names: list[str]
    covariance: np.ndarray
    levels: np.ndarray
    effects: np.ndarray


@cache
def load_r() -> tuple[Any, Any, Any]:
    """pymer4's wrappers of lme4, rpy2, and our R function that reads a fit."""
    try:
        tidystats, robjects = import_module("pymer4.tidystats"), import_module("rpy2.robjects")
    except Exception as error:  # rpy2 raises several kinds when R or one of its packages is absent
        raise InputError(f"{HOW_TO_INSTALL}\n({type(error).__name__}: {error})") from None
    return tidystats, robjects, robjects.r(Path(__file__).with_suffix(".R").read_text())


class Pymer4:
    def __init__(self, formula: Formula, table: CodedTable, groups: Sequence[np.ndarray]) -> None:
        design = table.design
        if design.family == "beta":
            raise InputError('lme4 has no beta family. Use engine="native".')
        if design.family == "binomial" and design.reml:
            raise InputError('lme4 has no REML for binomial models. Use engine="native".')
        if not formula.random:
            raise InputError('lme4 needs a random term. Add one, or use engine="native".')
        load_r()
        self.formula, self.table, self.problems = formula, table, Problems(design)
        self.notes: list[str] = []
        self.fits: list[Fit] = []
        self.blocks: list[list[BlockFit]] = []
        for rows in groups:
            rows = rows[design.pattern[rows] >= 0]
            try:
                fit, blocks = self._fit(rows)
            except Unfittable as reason:
                fit, blocks = unfitted(design, rows, reason.status, keep_rows=False), []
            self.fits.append(fit)
            self.blocks.append(blocks)
        self.notes = list(dict.fromkeys(self.notes))

    def variances(self) -> Rows:
        rows = []
        for number, blocks in enumerate(self.blocks):
            found = {
                (block.term, name): np.sqrt(variance)
                for block in blocks
                for name, variance in zip(block.names, block.covariance.diagonal(), strict=True)
            }
            for k, term in enumerate(self.formula.random):
                for name in self._effects(k, np.empty(0, int))[0]:
                    rows.append((number, term.name, name, found.get((k, name), np.nan)))
        return _columns(("fit", "group", "term", "std_dev"), rows)

    def correlations(self) -> Rows:
        rows = []
        for number, blocks in enumerate(self.blocks):
            for term, names, covariance, _, _ in blocks:
                for a, b in combinations(range(len(names)), 2):
                    scale = np.sqrt(covariance[a, a] * covariance[b, b]) or np.nan
                    group = self.formula.random[term].name
                    rows.append((number, group, names[a], names[b], covariance[a, b] / scale))
        return _columns(CORRELATION_COLUMNS, rows)

    def with_rows(self, number: int) -> Fit:
        return self.fits[number]

    def random_effects(self, number: int) -> list[tuple[str, str, list[Any], np.ndarray]]:
        return [
            (self.formula.random[k].name, name, self.table.level_names(k, levels), effect)
            for k, names, _, levels, effects in self.blocks[number]
            for name, effect in zip(names, effects, strict=True)
        ]

    def _effects(self, k: int, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The names and the columns of what varies in a random term."""
        matrix, names = model_matrix(self.formula.random[k].varying, self.table.predictors, rows)
        return [name.label for name in names], _dense(matrix).T

    def _blocks(self, problem: Problem, rows: np.ndarray) -> list[Block]:
        """The terms that the rows identify. One with slopes is always kept, for lme4 to judge."""
        blocks = []
        for k, term in enumerate(self.formula.random):
            names, columns = self._effects(k, rows)
            if k not in problem.terms and not term.varying.terms:
                continue
            if term.correlated:
                blocks.append(Block(k, names, columns))
            else:
                blocks += [Block(k, [n], c[None]) for n, c in zip(names, columns, strict=True)]
        return blocks

    def _fit(self, rows: np.ndarray) -> tuple[Fit, list[BlockFit]]:
        design = self.table.design
        problem = fittable_problem(self.problems, rows)
        rows = rows[problem.order]
        if design.family == "binomial":
            laplace_start(design, problem, rows)  # which finds separation, where lme4 runs on
        blocks = self._blocks(problem, rows)
        if not blocks:
            raise Unfittable("not_estimable")
        # lme4's optimisers need predictors of like size.
        fixed = _dense(problem.fixed)
        scale = np.abs(fixed).max(axis=0)
        found = self._run(rows, fixed / scale, blocks)

        def read(name: str) -> np.ndarray:
            return np.array(found.rx2(name))

        if read("failed")[0]:
            raise Unfittable("not_converged")
        restore, p = problem.restore / scale, len(scale)
        estimate = restore @ read("beta")
        covariance = restore @ read("covariance").reshape(p, p) @ restore.T
        df, satterthwaite = np.where(np.isnan(estimate), np.nan, np.inf), None
        if design.family == "gaussian":
            # lmerTest counts the residual variance among its parameters.
            by_x = restore @ read("covariance_by_x").reshape(-1, p, p) @ restore.T
            satterthwaite = Satterthwaite(by_x, read("x_covariance").reshape(len(by_x), -1), np.inf)
            df = satterthwaite.df(covariance)

        fitted, std_devs = [], np.full(len(design.levels), np.nan)
        for b, (k, names, _) in enumerate(blocks):
            spread = np.array(found.rx2("random_covariances").rx2(f"g{b}")).reshape(len(names), -1)
            effects = np.array(found.rx2("random_effects").rx2(f"g{b}")).reshape(len(names), -1)
            fitted.append(BlockFit(k, names, spread, np.unique(design.codes[k, rows]), effects))
            std_devs[k] = np.fmax(std_devs[k], np.sqrt(spread.diagonal().max()))
        order = np.argsort(rows)
        # By the REML criterion's log det X'V^-1 X, the scaling shifts the log-likelihood.
        log_likelihood = read("log_likelihood")[0] - (np.log(scale).sum() if design.reml else 0)
        fit = Fit(
            status="singular" if read("singular")[0] else "ok",
            n=len(rows),
            estimate=estimate,
            covariance=covariance,
            df=df,
            std_devs=std_devs,
            dispersion=read("dispersion")[0],
            log_likelihood=log_likelihood,
            iterations=int(read("iterations")[0]),
            satterthwaite=satterthwaite,
            rows=rows[order],
            eta=read("eta")[order],
        )
        return fit, fitted

    def _run(self, rows: np.ndarray, fixed: np.ndarray, blocks: list[Block]) -> Any:
        import polars as pl
        from rpy2.rinterface_lib.embedded import RRuntimeError

        design, (tidystats, robjects, read_fit) = self.table.design, load_r()
        columns = {f"x{a}": column for a, column in enumerate(fixed.T)}
        right = ["0", *columns]
        for b, block in enumerate(blocks):
            # Each bracket has its own copy of the grouping, so that lme4 never merges two.
            effects = {f"z{b}_{a}": column for a, column in enumerate(block.columns)}
            columns |= effects | {f"g{b}": design.codes[block.term, rows]}
            right.append(f"(0 + {' + '.join(effects)} | g{b})")
        columns["y"] = design.outcome[rows]
        columns["n"] = np.ones(len(rows)) if design.trials is None else design.trials[rows]
        frame, predictors = pl.DataFrame(columns), " + ".join(right)
        # Without derivatives, which it skips for large tables, lme4 checks no convergence.
        common = 'check.conv.singular = "ignore", optimizer = "bobyqa", calc.derivs = TRUE'
        try:
            if design.family == "gaussian":
                control = robjects.r(f"lme4::lmerControl({common})")
                model = tidystats.lmer(
                    f"y ~ {predictors}", frame, REML=design.reml, control=control
                )
            else:
                # lme4's default tolerance leaves the mode, and so the likelihood, visibly inexact.
                control = robjects.r(f"lme4::glmerControl({common}, tolPwrss = 1e-12)")
                model = tidystats.glmer(
                    f"cbind(y, n - y) ~ {predictors}", frame, family="binomial", control=control
                )
            return read_fit(model)
        except RRuntimeError as error:
            self.notes.append(f"lme4 stopped with: {' '.join(str(error).split())}")
            raise Unfittable("not_estimable") from None


def _dense(matrix: Sparse) -> np.ndarray:
    shape = (len(matrix.start) - 1, matrix.width)
    return csr_array((matrix.value, matrix.column, matrix.start), shape).toarray()


def _columns(names: Sequence[str], rows: list[tuple]) -> Rows:
    return {name: [row[place] for row in rows] for place, name in enumerate(names)}
