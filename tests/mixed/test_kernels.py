"""The fast paths against slow, plain ones."""

import numpy as np
import pandas as pd
import pytest
from numba import njit
from pytest import approx
from scipy import optimize, special, stats

import bias_stats as bs
from bias_stats.analyses.glmm.design import encode
from bias_stats.mixed import batch, columns, curvature, laplace, layout, sums
from bias_stats.mixed.design import Problems
from bias_stats.mixed.formula import parse
from bias_stats.mixed.kernels import special as ours
from bias_stats.mixed.starts import start_of
from bias_stats.tables.simulation import simulate_audit
from mixed.r_cases import table

OUTCOMES = {
    "gaussian": "score",
    "beta": "probability",
    "binomial": "cbind(events, total - events)",
    "poisson": "count",
    "negative_binomial": "hedges",
    "ordinal": "rating",
}
TERMS = {
    "intercepts": "(1 | person) + (1 | item) + (1 | town)",
    "slopes": "offset(x / 5) + (1 + x | person) + (1 + gender | item) + (1 + x || town)",
    "nested": "(1 + x | item) + (1 + x | item:style) + (1 | item:gender) + (1 | town)",
}
MODELS = [(f, reml) for f in OUTCOMES for reml in (True, False) if (f, reml) != ("ordinal", True)]
each_model = pytest.mark.parametrize(("family", "reml"), MODELS)
each_structure = pytest.mark.parametrize("terms", TERMS)


def somewhere(family, reml, terms, weights=None):
    """A model, a point that is no optimum, and the model's problem, rows and constant."""
    formula = parse(f"{OUTCOMES[family]} ~ gender * x + style + {TERMS[terms]}")
    design = encode(table("slopes")[:300], formula, family, reml, {}, weights).design
    problem = Problems(design).pose(np.arange(300))
    start = start_of(design, problem, problem.order)
    x = start.x + np.random.default_rng(0).uniform(0, 0.04, len(start.x))
    return start.model, x, problem, design, start.constant


@each_model
@each_structure
def test_gradient_against_central_differences(family, reml, terms):
    model, x, *_ = somewhere(family, reml, terms, "weight" if terms == "slopes" else None)
    h = 1e-5

    def value(x):
        return model.evaluate(x, 1e-16).value

    differences = [(value(x + step) - value(x - step)) / (2 * h) for step in h * np.eye(len(x))]
    np.testing.assert_allclose(model.evaluate(x, 1e-16).gradient, differences, rtol=1e-6, atol=1e-6)


@each_model
@each_structure
def test_gradient_on_the_boundary(family, reml, terms):
    """With every variance at zero, every matrix of rank 1, and no overdispersion."""
    model, x, *_ = somewhere(family, reml, terms)
    cone, h = model.cone, 1e-6
    x[int(family == "beta") : cone.scalars] = 0
    for at, shape in cone.matrices:
        x[at] = shape.vector(np.outer(*[np.linspace(0.5, -0.3, shape.size)] * 2))
    here = model.evaluate(x, 1e-16)
    for step in cone.outward(len(x))[: cone.end]:
        near, far = (model.evaluate(x + k * h * step, 1e-16).value for k in (1, 2))
        difference = (4 * near - far - 3 * here.value) / (2 * h)
        assert here.gradient @ step == approx(difference, rel=1e-4, abs=1e-4)


def dense_model(model, x, problem, design):
    """X, Z times a root of its covariance, and the offset, in the table's order of rows."""
    first = model.cone.end - model.covariances.cone.end
    parts = []
    for piece, sigma in zip(problem.pieces, model.covariances.matrices(x[first:]), strict=True):
        member = np.eye(piece.levels)[piece.code]
        parts += [member * z[:, None] for z in np.linalg.cholesky(sigma).T @ piece.z]
    fixed = columns.dense(problem.matrix.fixed)[np.argsort(problem.order)]
    return fixed, np.hstack(parts), 0 if design.offset is None else design.offset


@each_structure
def test_gaussian_likelihood_against_the_multivariate_normal(terms):
    model, x, problem, design, _ = somewhere("gaussian", False, terms)
    point = model.evaluate(x, 0.0)
    fixed, z, offset = dense_model(model, x, problem, design)
    y = design.outcome - offset
    covariance = point.dispersion * (np.eye(len(z)) + z @ z.T)
    weighted = np.linalg.solve(covariance, fixed).T
    beta = np.linalg.solve(weighted @ fixed, weighted @ y)
    assert -point.value == approx(stats.multivariate_normal(fixed @ beta, covariance).logpdf(y))
    np.testing.assert_allclose(point.beta[1:], beta[1:], atol=1e-8)
    np.testing.assert_allclose(point.covariance, np.linalg.inv(weighted @ fixed), atol=1e-8)


@each_structure
def test_laplace_likelihood_against_a_dense_one(terms):
    model, x, problem, design, constant = somewhere("binomial", False, terms)
    fixed, z, offset = dense_model(model, x, problem, design)
    events, total = design.outcome, design.trials

    def mean(u):
        return special.expit(offset + fixed @ x[model.cone.end :] + z @ u)

    def hessian(u):
        return z.T * (total * mean(u) * (1 - mean(u))) @ z + np.eye(len(u))

    start = np.zeros(z.shape[1])
    u = optimize.fsolve(lambda u: u - z.T @ (events - total * mean(u)), start, fprime=hessian)
    expected = stats.binom.logpmf(events, total, mean(u)).sum() - u @ u / 2
    expected -= np.linalg.slogdet(hessian(u))[1] / 2
    assert constant - model.evaluate(x, 1e-16).value == approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "beta", "binomial"])
@pytest.mark.parametrize("reml", [True, False])
def test_every_route_gives_one_fit(monkeypatch, family, reml):
    data = simulate_audit(groups={"a": 6, "b": 5}, questions=30, gap_spread=0.7, missing=0.1)
    outcome = {"gaussian": "log_odds", "beta": "p_yes", "binomial": "yes"}[family]
    formula = f"{outcome} ~ group + (1|subject) + (1|item) + (1|item:group)"

    def fitted(**costs):
        with monkeypatch.context() as patch:
            for name, cost in costs.items():
                patch.setattr(sums if name == "SUMS_PER_ENTRY" else layout, name, cost)
            fit = bs.glmm(formula, data, family=family, reml=reml)
            return fit.table, fit.variances, fit.random_effects(), fit.residuals()

    usual = fitted()
    for costs in (
        {"BLAS": 1e6},
        {"BLAS": 0, "ENTRY": 0},
        {"BLAS": 0, "ENTRY": 0, "SUMS_PER_ENTRY": -1e6},
        {"BLAS": -1e-3, "ENTRY": 0, "LOOP": 0},
    ):
        for one, other in zip(fitted(**costs), usual, strict=True):
            pd.testing.assert_frame_equal(one, other, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("family", ["binomial", "beta", "negative_binomial", "ordinal"])
def test_a_fit_in_bulk_is_the_same(monkeypatch, family):
    formula = f"{OUTCOMES[family]} ~ gender + x + {TERMS['slopes']}"
    alone = bs.glmm(formula, table("slopes"), family=family)
    monkeypatch.setattr(batch, "BULK", 1)
    in_bulk = bs.glmm(formula, table("slopes"), family=family)
    pd.testing.assert_frame_equal(in_bulk.table, alone.table, rtol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "beta", "negative_binomial", "ordinal"])
@pytest.mark.parametrize("terms", ["(1 | person)", "(1 | person) + (1 | style)"])
def test_the_fixed_effects_hessian_against_differences(monkeypatch, family, terms):
    outcome = OUTCOMES[family].replace("cbind(events, total - events)", "yes")
    formula, found = f"{outcome} ~ gender * x + dose + {terms}", []
    worked_out = laplace.Laplace.fixed_hessian
    monkeypatch.setattr(
        laplace.Laplace, "fixed_hessian", lambda model: found.append(worked_out(model)) or found[-1]
    )
    quick = bs.glmm(formula, table("slopes"), family=family).table
    assert found[-1] is not None or "style" in terms
    monkeypatch.setattr(laplace, "MANY_FIXED", 1000)
    slow = bs.glmm(formula, table("slopes"), family=family).table
    np.testing.assert_allclose(quick["std_error"], slow["std_error"], rtol=5e-4)


@each_structure
@pytest.mark.parametrize("reml", [True, False])
def test_gaussian_second_derivatives_against_differences(monkeypatch, terms, reml):
    monkeypatch.setattr(curvature, "pays", lambda *_: True)
    model, x, *_ = somewhere("gaussian", reml, terms, "weight")
    exact, h = model.derivatives(model.evaluate(x, 0)), 1e-5
    pairs = [[model.evaluate(x + k * step, 0) for k in (1, -1)] for step in h * np.eye(len(x))]
    for name, found in exact._asdict().items():
        expected = [(getattr(up, name) - getattr(down, name)) / (2 * h) for up, down in pairs]
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_seven_thousand_items_give_the_balanced_designs_closed_form():
    data = simulate_audit(groups={"a": 2, "b": 2}, questions=7000, conversations=1, gap_spread=1)
    gaps = data.pivot_table("log_odds", "item", "group").diff(axis=1)["b"]
    for terms in ("(1|item) + (1|item:group)", "(1 + group|item)"):
        row = bs.glmm(f"log_odds ~ group + {terms}", data).table.iloc[1]
        assert (row["estimate"], row["std_error"]) == approx((gaps.mean(), gaps.sem()), rel=1e-5)
        assert row["df"] == approx(6999, rel=1e-3)


@njit(error_model="numpy")
def _special(x):
    return (ours.exp(x), ours.log(x), ours.log1p(x), *ours.log_gamma_and_derivatives(x))


def test_exp_and_log():
    x = np.linspace(-200, 200, 4001)
    np.testing.assert_allclose([_special(value)[0] for value in x], np.exp(x), rtol=1e-13)
    _, log, log1p, *_ = np.transpose([_special(value) for value in np.exp(x)])
    np.testing.assert_allclose(log, x, rtol=1e-15, atol=1e-15)
    np.testing.assert_allclose(log1p, np.log1p(np.exp(x)), rtol=1e-15)


def test_log_gamma_and_its_derivatives():
    x = np.concatenate([np.logspace(-90, 12, 1000), np.linspace(0.01, 30, 1000)])
    found = np.array([_special(value)[3:] for value in x]).T
    np.testing.assert_allclose(found[0], special.gammaln(x), rtol=1e-13, atol=1e-13)
    np.testing.assert_allclose(found[1], special.digamma(x), rtol=1e-13, atol=1e-13)
    np.testing.assert_allclose(found[2], special.polygamma(1, x), rtol=1e-12)
    np.testing.assert_allclose(found[3], special.polygamma(2, x), rtol=1e-11)
