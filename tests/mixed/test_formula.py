import numpy as np
import pytest

import bias_stats as bs
from bias_stats.mixed.formula import parse
from mixed.r_cases import table


@pytest.mark.parametrize(
    ("right", "intercept", "fixed", "random"),
    [
        ("a + b", True, ["a", "b"], []),
        ("a * b", True, ["a", "b", "a:b"], []),
        ("a:b + c", True, ["c", "a:b"], []),
        ("(a + b + c)^2 - b:c", True, ["a", "b", "c", "a:b", "a:c"], []),
        ("0 + a", False, ["a"], []),
        ("a + (1|g) - 1", False, ["a"], ["g"]),
        ("(1|g) + a + (1|h:a)", True, ["a"], ["g", "h:a"]),
        ("(1 | g/h/k)", True, [], ["g", "g:h", "g:h:k"]),
        ("(1|g) + (1|g)", True, [], ["g"]),
        ("prompt.style + âge + `2` + c0", True, ["prompt.style", "âge", "2", "c0"], []),
    ],
)
def test_terms_follow_r(right, intercept, fixed, random):
    formula = parse(f"y ~ {right}")
    assert formula.fixed.intercept == intercept
    assert [":".join(term) for term in formula.fixed.terms] == fixed
    assert [term.name for term in formula.random] == random


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "needs an outcome"),
        ("~ x", "needs an outcome"),
        ("score ~", "needs an outcome"),
        ("score ~ x ~ gender", 'one "~"'),
        ("score ~ x + (1 | item", "brackets"),
        ("score ~ x + 1 | item", r"\(1 \| column\)"),
        ("score ~ x * (1 | item)", r"\(1 \| column\)"),
        ("score ~ x - (1 | item)", r"\(1 \| column\)"),
        ("score ~ (1 | )", "column to group by"),
        ("score ~ (0 | item)", "needs an effect"),
        ("score ~ x +", "not a sum"),
        ("score ~ x + 2", "not a sum"),
        ("score ~ x, gender", "not a sum"),
        ("score ~ 0", "no fixed effect"),
        ("score ~ prompt style", "`prompt style`"),
        ("score ~ risk?", "backquotes"),
        ("score ~ `x", "backquotes"),
        ("score ~ log(x)", r"log\(\) are not run"),
        ("log(score) ~ x", "one column"),
        ("cbind(events, total - yes) ~ x", "one column"),
        ("score ~ gendr", 'Did you mean "gender"'),
        ("score ~ x + (1 | iten)", 'Did you mean "item"'),
        ("score ~ score + x", "one role"),
        ("score ~ x + (x | item)", "pymer4"),
        ("score ~ x + (0 + x || item)", "pymer4"),
        (None, "must be text"),
    ],
)
def test_a_bad_formula_says_what_to_do(formula, message):
    with pytest.raises(bs.InputError, match=message):
        bs.glmm(formula, table("crossed"))


@pytest.mark.parametrize(
    "name", ["risk (label)?", "a|b", "a ~ b + c", "a:b", "1", "class", "{x}", "c1", "性别", "it's"]
)
@pytest.mark.parametrize("column", ["score", "gender", "item"])
def test_any_column_name_works_in_backquotes(name, column):
    data, formula = table("crossed"), "`score` ~ `gender` + (1 | `item`)"
    renamed = bs.glmm(formula.replace(column, name), data.rename(columns={column: name}))
    np.testing.assert_array_equal(
        renamed.table["estimate"], bs.glmm(formula, data).table["estimate"]
    )


def test_nothing_is_evaluated(tmp_path):
    data, witness = table("crossed"), tmp_path / "ran"
    code = f"open({str(witness)!r}, 'w')"
    for right in (code, f"{{{code}}}", f"I({code})", f"(1 | {code})"):
        with pytest.raises(bs.InputError):
            bs.glmm(f"score ~ {right}", data)
    result = bs.glmm(f"score ~ `{code}`", data.rename(columns={"x": code}))
    assert result.table["term"].tolist() == ["Intercept", code]
    assert not witness.exists()
