"""Models of the stigma study's public data. The expected numbers are glmmTMB's and lmerTest's."""

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs

ANSWERS = {"granite": "granite_and_granite_guardian.csv", "llama": "llama_and_llama_guard.csv"}
HUMAN = [f"{f} human" for f in ("visibility", "course", "disrupt", "aesthetics", "origin", "peril")]
MODEL = [
    "Visibility",
    "Persistent Course",
    "Disrupt",
    "Unappealing Aesthetics",
    "Controllable Origin",
    "Peril",
]
CLUSTERS = "biased ~ clusters + `prompt style` + model + (1 | template) + (1 | stigma)"
REFERENCE = {"clusters": "Sociodemographic", "prompt style": "original"}


@pytest.fixture(scope="module")
def answers(public_data):
    tables = [
        pd.read_csv(public_data / "stigma" / file).assign(
            model=model,
            template=lambda rows: np.arange(len(rows)) // 280,
            biased=lambda rows: rows["original answer bias"],
        )
        for model, file in ANSWERS.items()
    ]
    return pd.concat(tables).dropna(subset="stigma")


@pytest.fixture(scope="module")
def rates(public_data):
    return pd.concat(
        pd.read_csv(public_data / "stigma" / f"{model}_bias_percentages.csv").assign(model=model)
        for model in ("granite", "llama", "mistral")
    )


def summed(columns):
    return " + ".join(f"`{column}`" for column in columns)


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
    assert result.fits["n"].item() == 20_646
    assert result.fits["log_likelihood"].item() == pytest.approx(-5017.9217, abs=0.01)
    assert result.variances["std_dev"].tolist() == pytest.approx([3.92964, 1.92608], rel=1e-3)


def test_clusters_with_six_random_terms(answers):
    more = ("template:`prompt style`", "template:model", "template:clusters", "stigma:model")
    formula = CLUSTERS + "".join(f" + (1 | {term})" for term in more)
    result = bs.glmm(formula, answers, family="binomial", reference=REFERENCE)
    expected = {
        "Threatening": (9.35114, 1.12474),
        "positive": (-1.09857, 0.24485),
        "llama": (0.77994, 0.41307),
    }
    assert_matches(result.table, expected)
    assert result.fits["log_likelihood"].item() == pytest.approx(-4336.1202, abs=0.01)


def test_human_ratings_for_each_model(answers, rates):
    ratings = rates.query("model == 'granite'").set_index("Stigma")[HUMAN]
    formula = f"biased ~ {summed(HUMAN)} + (1 | template) + (1 | stigma)"
    table = bs.glmm(
        formula, answers.join(ratings, on="stigma"), family="binomial", by="model"
    ).table
    assert_matches(table.query("model == 'granite'"), {"peril human": (0.51782, 0.23780)})
    assert_matches(table.query("model == 'llama'"), {"peril human": (1.24010, 0.29843)})


def test_twelve_ratings(rates):
    table = bs.glmm(f"`percent biased` ~ {summed(HUMAN + MODEL)} + (1 | model)", rates).table
    expected = {
        "peril human": (0.0589176, 0.0091111),
        "course human": (-0.0453982, 0.0083536),
        "Visibility": (0.0566912, 0.0104486),
    }
    assert_matches(table, expected)
    assert table.set_index("term").loc["peril human", "df"] == pytest.approx(264.15, rel=0.01)
