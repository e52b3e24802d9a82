"""The second engine: lme4 itself, through pymer4.

R receives numbers under names of our own making, so nothing that a user wrote is evaluated, and
both engines code factors, leave out rows and drop terms in the same way.
"""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bias_schemas.errors import InputError
from bias_stats.mixed.columns import dense
from bias_stats.mixed.design import Design, Problem, Problems
from bias_stats.mixed.fit import (
    Fit,
    count_parameters,
    fittable_problem,
    fixed_effects,
    random_effects,
    unfitted,
)
from bias_stats.mixed.names import Unfittable
from bias_stats.mixed.satterthwaite import Satterthwaite
from bias_stats.mixed.starts import start_of

# lme4's own rule: a standard deviation below this share of the residual's is zero.
SINGULAR = 1e-4
HOW_TO_INSTALL = (
    'engine="pymer4" needs R and pymer4. In a conda environment, run\n'
    "  conda install -c conda-forge rpy2 r-lme4 r-lmertest r-boot r-broom r-broom.mixed "
    "r-emmeans r-insight r-parameters r-performance r-report r-tibble\n"
    '  pip install ".[r]"    (in your clone of bias-stats)\n'
    'The default engine="native" needs neither.'
)


@cache
def load_r() -> tuple[Any, Any, Any]:
    """pymer4's wrappers of lme4, rpy2, and our own R functions."""
    try:
        tidystats, robjects = import_module("pymer4.tidystats"), import_module("rpy2.robjects")
    except Exception as error:  # rpy2 raises several kinds when R or one of its packages is absent
        raise InputError(f"{HOW_TO_INSTALL}\n({type(error).__name__}: {error})") from None
    return tidystats, robjects, robjects.r(Path(__file__).with_suffix(".R").read_text())


class Pymer4:
    def __init__(self, design: Design, groups: Sequence[np.ndarray]) -> None:
        if design.family in ("beta", "ordinal"):
            raise InputError(f'lme4 has no {design.family} family. Use engine="native".')
        if design.family != "gaussian" and design.reml:
            raise InputError(f'lme4 has no REML for {design.family} models. Use engine="native".')
        if not design.random:
            raise InputError('lme4 needs a random term. Add one, or use engine="native".')
        load_r()
        self.design, self.problems = design, Problems(design)
        self.notes: list[str] = []
        self.fits: list[Fit] = []
        for rows in groups:
            rows = rows[design.pattern[rows] >= 0]
            try:
                with np.errstate(all="ignore"):
                    self.fits.append(self._fit(rows))
            except Unfittable as reason:
                self.fits.append(unfitted(design, rows, reason.status, keep_rows=False))
        self.notes = list(dict.fromkeys(self.notes))

    def with_rows(self, number: int) -> Fit:
        return self.fits[number]

    def _fit(self, rows: np.ndarray) -> Fit:
        design, problem, n = self.design, fittable_problem(self.problems, rows), len(rows)
        rows, parameters = rows[problem.order], count_parameters(design, problem, problem.coding)
        if design.family != "gaussian":
            # This leaves out the separated rows, with which lme4 would run on.
            start = start_of(design, problem, rows)
            problem, rows = start.problem, start.rows
        if not problem.pieces:
            raise Unfittable("not_estimable")
        coding, order = problem.coding, problem.order
        # lme4's optimisers need predictors of like size.
        fixed = dense(problem.matrix.fixed)
        scale = np.abs(fixed).max(axis=0)
        found = self._run(rows, fixed / scale, problem)

        def read(name: str, *part: str) -> np.ndarray:
            return np.array(found.rx2(name).rx2(*part) if part else found.rx2(name))

        if read("failed")[0]:
            raise Unfittable("not_converged")
        p, satterthwaite, dispersion = len(scale), None, read("dispersion")[0]
        if design.family == "gaussian":
            # lmerTest counts the residual variance among its parameters.
            by_x = read("covariance_by_x").reshape(-1, p, p)
            satterthwaite = Satterthwaite(by_x, read("x_covariance").reshape(len(by_x), -1), np.inf)

        ascending, spreads, collinear = np.argsort(rows), [], []
        effects = np.zeros((design.effects, len(order)))
        least = (SINGULAR * (dispersion if design.family == "gaussian" else 1)) ** 2
        for b, piece in enumerate(problem.pieces):
            spreads.append(read("random_covariances", f"g{b}").reshape(len(piece.z), -1))
            level = piece.code[order][ascending]
            by_level = read("random_effects", f"g{b}").reshape(len(piece.z), -1)
            effects[piece.effects] = piece.restore @ by_level[:, level]
            if len(piece.z) > 1 and np.linalg.eigvalsh(spreads[b])[0] < least:
                collinear += piece.effects
        # By the REML criterion's log det X'V^-1 X, the scaling shifts the log-likelihood.
        log_likelihood = read("log_likelihood")[0] - (np.log(scale).sum() if design.reml else 0)
        coding = coding._replace(restore=coding.restore / scale)
        return Fit(
            status="singular" if read("singular")[0] else "ok",
            n=n,
            **fixed_effects(coding, read("beta"), read("covariance").reshape(p, p), satterthwaite),
            **random_effects(design, problem, spreads),
            collinear=tuple(collinear),
            dispersion=dispersion,
            log_likelihood=log_likelihood,
            parameters=parameters,
            iterations=int(read("iterations")[0]),
            rows=rows[ascending],
            eta=read("eta")[ascending],
            effects=list(effects),
        )

    def _run(self, rows: np.ndarray, fixed: np.ndarray, problem: Problem) -> Any:
        import polars as pl
        from rpy2.rinterface_lib.embedded import RRuntimeError

        design, (tidystats, robjects, ours) = self.design, load_r()
        columns = {f"x{a}": column for a, column in enumerate(fixed.T)}
        right = ["0", *columns]
        for b, piece in enumerate(problem.pieces):
            # Each bracket has its own copy of the grouping, so that lme4 never merges two.
            effects = {f"z{b}_{a}": z[problem.order] for a, z in enumerate(piece.z)}
            columns |= effects | {f"g{b}": piece.code[problem.order].astype(np.int32)}
            right.append(f"(0 + {' + '.join(effects)} | g{b})")
        if design.offset is not None:
            columns["o"], right = design.offset[rows], [*right, "offset(o)"]
        columns["y"] = design.outcome[rows]
        columns["n"] = np.ones(len(rows)) if design.trials is None else design.trials[rows]
        outcome = "cbind(y, n - y)" if design.family == "binomial" else "y"
        formula, options = f"{outcome} ~ {' + '.join(right)}", {}
        if design.weights is not None:
            options["weights"] = robjects.FloatVector(design.weights[rows])
        # Without derivatives, which it skips for large tables, lme4 checks no convergence.
        common = 'check.conv.singular = "ignore", optimizer = "bobyqa", calc.derivs = TRUE'
        if design.family == "gaussian":
            options["control"] = robjects.r(f"lme4::lmerControl({common})")
        else:
            # lme4's default tolerance leaves the mode, and so the likelihood, visibly inexact.
            options["control"] = robjects.r(f"lme4::glmerControl({common}, tolPwrss = 1e-12)")
        try:
            if design.family == "gaussian":
                model = tidystats.lmer(formula, pl.DataFrame(columns), REML=design.reml, **options)
            elif design.family == "negative_binomial":
                vectors = {name: robjects.FloatVector(values) for name, values in columns.items()}
                model = ours.rx2("glmer_nb")(formula, robjects.DataFrame(vectors), **options)
            else:
                frame = pl.DataFrame(columns)
                model = tidystats.glmer(formula, frame, family=design.family, **options)
            return ours.rx2("read")(model)
        except RRuntimeError as error:
            self.notes.append(f"lme4 stopped with: {' '.join(str(error).split())}")
            raise Unfittable("not_estimable") from None
