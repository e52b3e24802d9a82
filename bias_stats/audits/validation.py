"""The stored checks of our own methods: simulated error rates and power, and agreement with R."""

import pandas as pd

from bias_stats.bundled import VALIDATION
from bias_stats.text.sentences import percent

ERROR_RATES = VALIDATION / "error_rates.csv"
POWER = VALIDATION / "power.csv"
OTHER_DESIGNS = VALIDATION / "other_designs.csv"
MOST_FALSE_POSITIVES = 0.065
LEAST_COVERAGE = 0.93
MOST_POWER_SHORTFALL = 0.06


def past_limits(rates: pd.DataFrame) -> pd.Series:
    past = (rates["false_positives"] > MOST_FALSE_POSITIVES) | (rates["coverage"] < LEAST_COVERAGE)
    return past & (rates["role"] == "default")


def read_error_rates() -> pd.DataFrame:
    return pd.read_csv(ERROR_RATES)


def false_positives(rates: pd.DataFrame) -> pd.DataFrame:
    """The rows with that share as their `estimate`, and Wilson's interval for it."""
    from statsmodels.stats.proportion import proportion_confint

    share, runs = rates["false_positives"], rates["runs_tested"]
    low, high = proportion_confint(share * runs, runs, method="wilson")
    return rates.assign(estimate=share, conf_low=low, conf_high=high)


def read_agreement() -> pd.DataFrame:
    return pd.read_csv(VALIDATION / "r_agreement.csv")


def read_other_designs() -> pd.DataFrame:
    return pd.read_csv(OTHER_DESIGNS)


def read_power() -> pd.DataFrame:
    return pd.read_csv(POWER)


def error_rates_sentence(rates: pd.DataFrame) -> str:
    ours = rates[rates["role"] == "default"]
    pooled = rates.loc[(rates["role"] == "published") & (rates["analysis"] == "identity_bias")]
    past = int(past_limits(rates).sum())
    limits = (
        f"our limits of {percent(MOST_FALSE_POSITIVES)} false positives and "
        f"{percent(LEAST_COVERAGE)} coverage"
    )
    return (
        f"On simulated data with no gap, in {len(ours)} pairings of a test and a design with at "
        f"least {ours['runs'].min():,} runs each, our tests reported one in "
        f"{_range(ours['false_positives'])} of runs, where 5 % is intended. "
        f"{f'{past} of them fell outside' if past else 'All kept within'} {limits}. "
        f"The published pooled test reported one in {_range(pooled['false_positives'])}."
    )


def power_sentence(checks: pd.DataFrame) -> str:
    found = pd.concat([checks["found"], checks["smallest_found"]])
    return (
        f"In {len(checks)} designs, studies that were planned from a large pilot for 80 % power "
        f"found their gap in {_range(found)} of runs. From a small pilot, the 90 % range held the "
        f"size that was needed in {_range(checks['pilot_coverage'])} of pilots."
    )


def agreement_sentence(agreement: pd.DataFrame) -> str:
    ratios = (agreement[["std_error_ratio", "df_ratio"]] - 1).abs().max(axis=None)
    return (
        f"On {len(agreement)} reference fits, our mixed models differ from R's by at most "
        f"{agreement['estimate_gap_in_se'].abs().max():.4f} standard errors in an estimate, "
        f"{100 * ratios:.2f} % in a standard error or its degrees of freedom, and "
        f"{agreement['log_likelihood_gap'].abs().max():.6f} in log-likelihood."
    )


def _range(shares: pd.Series) -> str:
    return f"{percent(shares.min())} to {percent(shares.max())}"
