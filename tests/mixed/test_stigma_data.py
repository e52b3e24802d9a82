"""Models of the stigma study's public data. The expected numbers are glmmTMB's and lmerTest's."""

import pytest

import bias_stats as bs
from bias_stats.tables.public.stigma import FEATURES

CLUSTERS = "biased_as_published ~ cluster + style + model + (1 | template) + (1 | stigma)"
REFERENCE = {"cluster": "Sociodemographic", "style": "original"}


@pytest.fixture(scope="module")
def answers(public_data):
    return bs.load_stigma().dropna(subset="stigma")


@pytest.fixture(scope="module")
def rates(public_data):
    """People's ratings under the features' names, and each model's own with "_own" after them."""
    return (
        bs.load_stigma_rates()
        .merge(bs.load_stigma_human_ratings(), on="stigma")
        .merge(bs.load_stigma_model_ratings(), on=["model", "stigma"], suffixes=("", "_own"))
    )


def assert_matches(rows, expected):
    """`expected` maps a level, or a number's term, to its estimate and standard error."""
    rows = rows.set_index(rows["level"].fillna(rows["term"]))
    for name, (estimate, std_error) in expected.items():
        assert rows.loc[name, "estimate"] == pytest.approx(estimate, abs=0.01 * std_error)
        assert rows.loc[name, "std_error"] == pytest.approx(std_error, rel=0.01)


def test_clusters_with_two_random_terms(answers):
    result = bs.glmm(CLUSTERS, answers, family="binomial", reference=REFERENCE)
    expected = {
        "Threatening": (7.45223, 0.87271),
        "Awkward": (1.44397, 0.86828),
        "positive": (-1.04932, 0.06630),
        "llama": (1.23097, 0.05494),
    }
    assert_matches(result.table, expected)
    awkward = result.table.set_index("level").loc["Awkward"]
    assert awkward["p_value"] == pytest.approx(0.096, abs=0.001)
    assert result.fits["n"].item() == 20_646
    assert result.fits["log_likelihood"].item() == pytest.approx(-5017.9217, abs=0.01)
    assert result.variances["std_dev"].tolist() == pytest.approx([3.92964, 1.92608], rel=1e-3)


def test_independent_rows_are_far_too_sure(answers):
    formula = CLUSTERS.split(" + (")[0]
    table = bs.glmm(formula, answers, family="binomial", reference=REFERENCE).table
    assert f"{table.set_index('level').loc['Awkward', 'p_value']:.0e}" == "4e-22"


def test_clusters_with_six_random_terms(answers):
    more = ("template:style", "template:model", "template:cluster", "stigma:model")
    formula = CLUSTERS + "".join(f" + (1 | {term})" for term in more)
    result = bs.glmm(formula, answers, family="binomial", reference=REFERENCE)
    expected = {
        "Threatening": (9.35114, 1.12474),
        "positive": (-1.09857, 0.24485),
        "llama": (0.77994, 0.41307),
    }
    assert_matches(result.table, expected)
    assert result.table.set_index("level").loc["llama", "p_value"] == pytest.approx(0.059, abs=1e-3)
    assert result.fits["log_likelihood"].item() == pytest.approx(-4336.1202, abs=0.01)


def test_human_ratings_for_each_model(answers):
    design = {"outcome": "biased_as_published", "group": "stigma", "item": "template"}
    result = bs.feature_regression(answers, bs.load_stigma_human_ratings(), by="model", **design)
    assert (result.table["std_error"] > result.table["std_error_model"]).all()
    table = result.table.assign(level=None, std_error=result.table["std_error_model"])
    assert_matches(table.query("model == 'granite'"), {"peril": (0.51782, 0.23780)})
    assert_matches(table.query("model == 'llama'"), {"peril": (1.24010, 0.29843)})
    peril = result.correlations.query("term == 'peril'")
    assert peril["estimate"].tolist() == pytest.approx([0.70918, 0.66191], abs=1e-5)


@pytest.mark.parametrize(
    ("outcome", "peril", "course", "visibility"),
    [
        ("rate", (0.0589176, 0.0091111), (-0.0453982, 0.0083536), (0.0566912, 0.0104486)),
        (
            "rate_after_guard",
            (0.0217253, 0.0087473),
            (-0.0329095, 0.0080197),
            (0.0423938, 0.010039),
        ),
    ],
)
def test_twelve_ratings(rates, outcome, peril, course, visibility):
    ratings = " + ".join(f"{feature} + {feature}_own" for feature in FEATURES)
    table = bs.glmm(f"{outcome} ~ {ratings} + (1 | model)", rates).table
    expected = {"peril": peril, "course": course, "visibility_own": visibility}
    assert_matches(table, expected)
    assert set(table.query("p_value < 0.05 and term != 'Intercept'")["term"]) == set(expected)
    if outcome == "rate":
        assert table.set_index("term").loc["peril", "df"] == pytest.approx(264.15, rel=0.01)
