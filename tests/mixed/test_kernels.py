"""The fast paths against slow, plain ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from bias_stats.analyses.glmm.design import encode
from bias_stats.mixed import special as ours
from bias_stats.mixed import starts
from bias_stats.mixed.design import Problems
from bias_stats.mixed.formula import parse
from bias_stats.mixed.optimiser import evaluate
from mixed.r_cases import table

OUTCOMES = {"gaussian": "score", "beta": "probability", "binomial": "cbind(events, total - events)"}
# Town is constant within a person, item and x are not, and gender:x is zero for some people.
PREDICTORS = "gender * x + style + (1 | person) + (1 | item) + (1 | town)"
each_model = pytest.mark.parametrize(
    ("family", "reml"), [(family, reml) for family in OUTCOMES for reml in (True, False)]
)


def start_of(data, family, reml):
    design = encode(data, parse(f"{OUTCOMES[family]} ~ {PREDICTORS}"), family, reml, {}).design
    problem = Problems(design).pose(np.arange(len(data)))
    if family == "gaussian":
        return starts.gaussian_start(design, problem, design.outcome[problem.order])
    return starts.laplace_start(design, problem, problem.order)


def somewhere(start, seed):
    return start.x + np.random.default_rng(seed).uniform(-0.3, 0.3, len(start.x))


@each_model
@pytest.mark.parametrize("seed", range(3))
def test_gradient_against_central_differences(family, reml, seed):
    start = start_of(table("crossed"), family, reml)
    x, h = somewhere(start, seed), 1e-4

    def value(x):
        return evaluate(start.model, x, 1e-16).value

    differences = [(value(x + step) - value(x - step)) / (2 * h) for step in h * np.eye(len(x))]
    gradient = evaluate(start.model, x, 1e-16).gradient
    np.testing.assert_allclose(gradient, differences, rtol=1e-6, atol=1e-6)


@each_model
@pytest.mark.parametrize("term", range(3))
def test_gradient_at_a_variance_of_zero(family, reml, term):
    start = start_of(table("crossed"), family, reml)
    x, h = somewhere(start, 0), 1e-5
    x[term] = 0
    at_zero, near, far = (
        evaluate(start.model, x + k * h * np.eye(len(x))[term], 1e-16) for k in range(3)
    )
    difference = (4 * near.value - far.value - 3 * at_zero.value) / (2 * h)
    assert at_zero.gradient[term] == pytest.approx(difference, rel=1e-5)


def dense_model(data, variances):
    """X, and Z with each term's columns times its standard deviation, largest term first."""
    gender = pd.get_dummies(data["gender"], drop_first=True).to_numpy(float)
    x = data[["x"]].to_numpy()
    centred = x - x.mean()  # as the engine does with a column that has no zeros
    fixed = np.column_stack([np.ones(len(x)), gender, centred, data["style"] == "warm", gender * x])
    terms = [pd.get_dummies(data[term]).to_numpy(float) for term in ("person", "item", "town")]
    return fixed, np.hstack([z * np.sqrt(v) for z, v in zip(terms, variances, strict=True)])


def test_gaussian_likelihood_against_the_multivariate_normal():
    data = table("crossed")[:250]
    start = start_of(data, "gaussian", reml=False)
    x = somewhere(start, 0)
    point = evaluate(start.model, x, 0.0)
    fixed, z = dense_model(data, start.model.unit * np.expm1(x))
    covariance = point.dispersion * (np.eye(len(z)) + z @ z.T)
    weighted = np.linalg.solve(covariance, fixed).T
    beta = np.linalg.solve(weighted @ fixed, weighted @ data["score"])
    normal = stats.multivariate_normal(fixed @ beta, covariance)
    assert -point.value == pytest.approx(normal.logpdf(data["score"]), abs=1e-7)
    np.testing.assert_allclose(point.beta, beta, atol=1e-8)
    np.testing.assert_allclose(point.covariance, np.linalg.inv(weighted @ fixed), atol=1e-8)


def test_laplace_likelihood_against_a_dense_one():
    data = table("crossed")[:250]
    start = start_of(data, "binomial", reml=False)
    x = somewhere(start, 0)
    fixed, z = dense_model(data, start.model.unit * np.expm1(x[:3]))
    events, total = data["events"].to_numpy(), data["total"].to_numpy()

    def mean(u):
        return special.expit(fixed @ x[3:] + z @ u)

    u = optimize.fsolve(lambda u: z.T @ (events - total * mean(u)) - u, np.zeros(z.shape[1]))
    hessian = z.T * (total * mean(u) * (1 - mean(u))) @ z + np.eye(len(u))
    expected = stats.binom.logpmf(events, total, mean(u)).sum() - u @ u / 2
    expected -= np.linalg.slogdet(hessian)[1] / 2
    found = start.constant - evaluate(start.model, x, 1e-16).value
    assert found == pytest.approx(expected, abs=1e-6)


def test_exp_and_log():
    x = np.linspace(-200, 200, 4001)
    np.testing.assert_allclose([ours.exp(value) for value in x], np.exp(x), rtol=1e-13)
    np.testing.assert_allclose([ours.log(value) for value in np.exp(x)], x, rtol=1e-15, atol=1e-15)


def test_log_gamma_and_its_derivatives():
    x = np.concatenate([np.logspace(-90, 12, 1000), np.linspace(0.01, 30, 1000)])
    found = np.array([ours.log_gamma_and_derivatives(value) for value in x]).T
    np.testing.assert_allclose(found[0], special.gammaln(x), rtol=1e-13, atol=1e-13)
    np.testing.assert_allclose(found[1], special.digamma(x), rtol=1e-13, atol=1e-13)
    np.testing.assert_allclose(found[2], special.polygamma(1, x), rtol=1e-12)
    np.testing.assert_allclose(found[3], special.polygamma(2, x), rtol=1e-11)
