"""A report from any results, and a result as LaTeX. The rows are simulated."""

import re

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs
from bias_stats.pages.results import gathered
from own_tables import crossing, noise
from pages import laid_out, pdf_text, visible, word_text

LIVE = r"<b>a</b> *b* $\c{$ {{< env HOME >}} 5% & @fig-1 #d_"


@pytest.fixture(scope="module")
def data():
    data = crossing(q=20, g=["m", LIVE], race=["White", "Black"], reply=3).drop(columns="reply")
    data["years"] = noise(240, 1) + (data["g"] == "m")
    data["y"] = noise(240) + data["years"]
    return data.assign(hired=data["y"] > 0)


def test_latex_has_rounded_numbers_readable_headings_and_text_as_typed():
    data = crossing(q=4, g=["a", "b_1 & 5%"]).assign(y=[1, 2, 2, 4, 3, 6, 4, 8])
    result = bs.matched_test(data, outcome="y", factor="g", item="q")
    head, row = (line.split(" & ") for line in result.to_latex().splitlines()[4:7:2])
    assert head[:4] == ["G", "Difference", r"95 \% CI", "SE"]
    # The gaps are 1, 2, 3 and 4: their standard error is 0.645, and t's quantile is 3.18.
    assert row[:6] == [r"b\_1 \& 5\% vs a", "2.5", "0.4 to 4.6", "0.6", "3", "0.030"]
    with pytest.raises(bs.InputError, match='Did you mean "cells"'):
        result.to_latex("cell")


def test_an_adjusted_ratio_says_so_and_stands_beside_the_raw_one(data):
    rates = data.groupby("g")["hired"].mean()
    raw = rates[LIVE] / rates["m"]
    roles = {"outcome": "hired", "factor": "g", "controls": "years", "better": "higher"}
    result = bs.compare_groups(data, **roles, scale="ratio", reference="m")
    assert result.table["raw_ratio"].item() == pytest.approx(raw)
    assert abs(result.table["estimate"].item() - raw) > 0.1
    assert re.search(f"adjusted ratio was .* raw ratio, .* was {raw:.2f}", result.summary())
    assert re.search("Adjusted ratio .* Raw ratio", result.to_latex())
    assert "adjusted for years" in result.plot().get_supxlabel()
    page = laid_out(bs.audit(data[["g", "hired", "years"]], **roles, reference="m"), "_table")
    assert page.count("| Impact ratio, adjusted | Raw ratio |") == 2
    assert f"| {raw:.2f} |" in page


def test_any_dataframe_is_a_section():
    table = pd.DataFrame({"share": [0.123456, np.nan], 3: [1, 2]}, index=["x", "y"])
    text = laid_out(gathered({"Mine": table, "Empty": table[:0]}), "_results")
    assert "| x | 0.12 | 1 |\n| y |  | 2 |" in text


@pytest.mark.parametrize(
    ("sections", "options", "message"),
    [
        ({}, {}, "nothing to report"),
        ({"Gap": [1, 2]}, {}, '"Gap" is a list'),
        ({3: pd.DataFrame()}, {}, "title must be some text"),
        ({"Gap": pd.DataFrame()}, {"outcome": "y"}, "Leave out outcome"),
    ],
)
def test_bad_sections_are_refused(sections, options, message, tmp_path):
    with pytest.raises(bs.InputError, match=message):
        bs.report(sections, output=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_results_of_any_kind_make_one_report_in_each_format(data, tmp_path):
    fit = bs.glmm("y ~ g * race + (1 | q)", data)
    sections = {
        f"Gap {LIVE}": bs.matched_test(data, outcome="y", factor=["g", "race"], item="q"),
        "By race": fit.contrasts("g", within="race"),
        "Terms": fit.joint_test(),
        "Audit": bs.audit(data[["y", "years"]], outcome="y", factor="years"),
    }
    index = bs.report(sections, output=tmp_path)
    gap = f"{sections['By race'].table['estimate'][0]:.2f}"
    texts = visible(index), word_text(tmp_path / "report.docx"), pdf_text(tmp_path / "report.pdf")
    for text in ("".join(text.split()) for text in texts):
        assert f"Gap{LIVE}".replace(" ", "") in text
        assert all(words in text for words in ("Byrace", gap, "g:race:F(1,217)", "rosewithyears"))
    assert "<b>a</b>" not in index.read_text(encoding="utf-8")
    assert len(list((tmp_path / "source" / "figures").iterdir())) == 5
    stored = pd.read_csv(tmp_path / "tables" / "terms.csv")
    assert stored["p_value"].tolist() == pytest.approx(sections["Terms"]["p_value"].tolist())
