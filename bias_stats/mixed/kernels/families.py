"""Each row's log-density l, and the derivatives that Laplace's method needs.

A row counts t times. The dispersion rho is 1 / phi for the beta and 1 / theta for the
negative binomial. Terms of l that are free of eta may be left to the caller.
"""

from typing import NamedTuple

import numpy as np

from bias_stats.mixed.kernels.compiled import glue, inlined, kernel
from bias_stats.mixed.kernels.special import exp, log, log1p, log_gamma_and_derivatives

# Beyond this a mean is as good as 0, 1 or infinite, and its square still is a number.
FURTHEST = 200.0
BINOMIAL, COUNT, BETA = range(3)


class RowTerms(NamedTuple):
    score: np.ndarray  # dl / d eta
    weight: np.ndarray  # w = -d score / d eta
    weight_by_eta: np.ndarray
    expected_weight: np.ndarray
    score_by_rho: np.ndarray
    weight_by_rho: np.ndarray


class Outcome(NamedTuple):
    kind: int
    data: np.ndarray  # a column for each row
    gaps: int = 0  # how many of the last rows are distances between a rating's thresholds


@inlined
def _logistic(eta: float) -> tuple[float, float, float]:
    """mu and 1 - mu, each accurate in its tail, and 1 + exp(-|eta|)."""
    odds = exp(-min(abs(eta), FURTHEST))
    larger = 1 / (1 + odds)
    smaller = odds * larger
    return (larger if eta > 0 else smaller), (smaller if eta > 0 else larger), 1 + odds


@kernel
def binomial_terms(data: np.ndarray, gaps: int, eta: np.ndarray, out: RowTerms) -> float:
    """Fill `out`, and return the sum of l = events log(mu) + others log(1 - mu).

    A distance between thresholds has l = events log(1 - exp(-eta)).
    """
    score, weight, weight_by_eta, events, others = out[0], out[1], out[2], data[0], data[1]
    total = 0.0
    for i in range(len(eta) - gaps, len(eta)):
        odds = 1 / np.expm1(min(eta[i], FURTHEST))
        total -= events[i] * np.log1p(odds) if eta[i] > 0 else np.inf
        score[i], weight[i] = events[i] * odds, events[i] * odds * (1 + odds)
    for i in range(len(eta) - gaps):
        mu, nu, normaliser = _logistic(eta[i])
        yes, no = events[i], others[i]
        total += yes * min(eta[i], 0.0) - no * max(eta[i], 0.0) - (yes + no) * log(normaliser)
        w = (yes + no) * mu * nu
        score[i] = yes * nu - no * mu
        weight[i] = w
        weight_by_eta[i] = w * (nu - mu)
    return total


@kernel
def count_terms(
    data: np.ndarray, eta: np.ndarray, rho: float, out: RowTerms
) -> tuple[float, float]:
    """Fill `out`, and return the sums of l and of dl / d rho.

    l = y eta - (y + 1 / rho) log(1 + rho mu), which is Poisson's as rho goes to zero.
    """
    score, weight, weight_by_eta, expected_weight, score_by_rho, weight_by_rho = out
    total, total_by_rho, theta = 0.0, 0.0, 1 / rho
    for i in range(len(eta)):
        y, t, bounded = data[0, i], data[1, i], max(min(eta[i], FURTHEST), -FURTHEST)
        mu = exp(bounded)
        logarithm, shrink = log1p(rho * mu), 1 / (1 + rho * mu)
        expected = mu * shrink
        total += t * (y * min(eta[i], FURTHEST) - (y + theta) * logarithm)
        total_by_rho += t * (theta * (theta * logarithm - expected) - y * expected)
        s, w = t * (y - mu) * shrink, t * (1 + rho * y) * expected * shrink
        score[i], weight[i], expected_weight[i] = s, w, t * expected
        weight_by_eta[i] = w * (2 * shrink - 1)
        score_by_rho[i] = -s * expected
        weight_by_rho[i] = (t * y * shrink - 2 * w) * expected
    return total, total_by_rho


@kernel
def beta_terms(data: np.ndarray, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
    """Fill `out`, and return the sums of l and of dl / d rho.

    l = log Γ(phi) - log Γ(a) - log Γ(b) + a log(y) + b log(1 - y), with a = mu phi and b = phi - a.
    """
    score, weight, weight_by_eta, expected_weight, score_by_rho, weight_by_rho = out
    phi = 1 / rho
    log_gamma_phi, digamma_phi, _, _ = log_gamma_and_derivatives(phi)
    total = total_by_rho = 0.0
    for i in range(len(eta)):
        mu, nu, _ = _logistic(eta[i])
        a, b, log_yes, log_no, t = mu * phi, nu * phi, data[0, i], data[1, i], data[2, i]
        log_gamma_a, digamma_a, trigamma_a, tetragamma_a = log_gamma_and_derivatives(a)
        log_gamma_b, digamma_b, trigamma_b, tetragamma_b = log_gamma_and_derivatives(b)
        total += t * (log_gamma_phi - log_gamma_a - log_gamma_b + a * log_yes + b * log_no)
        total_by_rho -= t * (
            phi * digamma_phi + a * (log_yes - digamma_a) + b * (log_no - digamma_b)
        )

        # The first three derivatives of a with respect to eta.
        a1 = a * nu
        a2 = a1 * (nu - mu)
        a3 = a1 * (1 - 6 * mu * nu)
        residual = t * (log_yes - log_no - digamma_a + digamma_b)
        residual_by_log_rho = t * (a * trigamma_a - b * trigamma_b)
        variance = t * (trigamma_a + trigamma_b)
        variance_by_a = t * (tetragamma_a - tetragamma_b)
        variance_by_log_rho = -t * (a * tetragamma_a + b * tetragamma_b)

        score[i] = a1 * residual
        expected_weight[i] = a1 * a1 * variance
        weight[i] = a1 * a1 * variance - a2 * residual
        weight_by_eta[i] = 3 * a1 * a2 * variance + a1 * a1 * a1 * variance_by_a - a3 * residual
        score_by_rho[i] = phi * a1 * (residual_by_log_rho - residual)
        weight_by_rho[i] = phi * (
            a1 * a1 * (variance_by_log_rho - 2 * variance) + a2 * (residual - residual_by_log_rho)
        )
    return total, phi * total_by_rho


@glue
def terms(outcome: Outcome, eta: np.ndarray, rho: float, out: RowTerms) -> tuple[float, float]:
    """Fill `out`, and return the sums of l and of dl / d rho."""
    if outcome.kind == BINOMIAL:
        return binomial_terms(outcome.data, outcome.gaps, eta, out), 0.0
    if outcome.kind == COUNT:
        return count_terms(outcome.data, eta, rho, out)
    return beta_terms(outcome.data, eta, rho, out)
