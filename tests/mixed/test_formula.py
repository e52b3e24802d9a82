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
        ("score ~ x + x^2", r"write I\(x\^2\)"),
        ("score ~ x + (1 + x**3 | item)", r"write I\(x\^3\)"),
        ("score ~ (log(salary))^2", r"write I\(log\(salary\)\^2\)"),
        ("score ~ `a b`^0.5", r"write I\(`a b`\^0.5\)"),
        ("score ~ 0", "no fixed effect"),
        ("score ~ prompt style", "`prompt style`"),
        ("score ~ risk?", "backquotes"),
        ("score ~ `x", "backquotes"),
        ("score ~ poly(x, 2)", r"poly\(\) is not one of the functions.*log"),
        ("score ~ I(x > 0)", '">" cannot stand there'),
        ("score ~ C(gender, Sum)", "one argument.*reference"),
        ("score ~ log(C(x))", "inside another function"),
        ("score ~ log(x", "brackets"),
        ("score ~ log(2)", "names no column"),
        ("score ~ log(salry)", 'Did you mean "salary"'),
        ("score ~ log(gender)", '"gender".*not numeric.*row'),
        ("score ~ log(events)", r'"events".*log\(events\) is not a number.*rows.*above 0'),
        ("score ~ I(x / yes)", r'"yes".*x / yes is not a number.*rows'),
        ("score ~ scale(always)", "values that vary"),
        ("score ~ gender:offset(x)", "added on its own"),
        ("score ~ gender - offset(x)", "added on its own"),
        ("score ~ (offset(x) | item)", "added on its own"),
        ("score ~ cbind(x, yes)", "for the outcome"),
        (f"score ~ I({'(' * 5000}x{')' * 5000})", "too long"),
        ("score + x ~ gender", "one column"),
        ("cbind(events, total - yes) ~ x", "one column"),
        ("score ~ gendr", 'Did you mean "gender"'),
        ("score ~ x + (1 | iten)", 'Did you mean "item"'),
        ("score ~ score + x", "one role"),
        ("score ~ (1 + person | item)", r"effects for each level.*\(1 \| item:person\)"),
        (None, "must be text"),
    ],
    ids=lambda text: str(text)[:40],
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


@pytest.mark.parametrize(
    ("written", "by_hand"),
    [
        ("I(x**2)", "x * x"),
        ("I(x^2)", "x * x"),
        ("I(-x^2 + 2^-1 * x)", "x / 2 - x * x"),
        ("I(2^x^2 / 1e3)", "2 ** (x * x) / 1000"),
        ("I(x - total - 1)", "x - total - 1"),
        ("I(x / total / .5)", "2 * x / total"),
        ("log(`salary` / 1000)", "log(salary / 1000)"),
        ("log2(total)", "log(total) / log(2)"),
        ("sqrt(abs(x))", "abs(x) ** 0.5"),
        ("scale(log10(salary))", "(log(salary) - log(salary).mean()) / log(salary).std()"),
    ],
)
def test_a_function_gives_what_its_column_would(written, by_hand):
    data = table("crossed").astype({"total": float})
    data.loc[3, ["x", "salary", "total"]] = np.nan
    names = {"log": np.log, "abs": np.abs, **data}
    data["made"] = eval(by_hand, names)
    found, expected = (bs.glmm(f"score ~ {x} + (1 | item)", data).table for x in (written, "made"))
    assert found["term"].tolist() == ["Intercept", written]
    np.testing.assert_allclose(found[["estimate", "n"]], expected[["estimate", "n"]], rtol=1e-7)


@pytest.mark.parametrize("written", ["C(dose)", "factor(dose)", "as.factor(dose)"])
def test_a_number_becomes_a_factor_under_its_columns_name(written):
    data = table("slopes")
    expected = bs.glmm("score ~ dose + (1 | item)", data, reference={"dose": 2}).table
    for name in ("dose", written):
        found = bs.glmm(f"score ~ {written} + (1 | C(item))", data, reference={name: 2})
        assert found.table.equals(expected) and found.variances["group"].item() == "item"
    both = bs.glmm(f"score ~ {written} + (0 + dose | item)", data)
    assert both.table["term"].tolist() == ["Intercept", written, written]
    assert both.variances["term"].tolist() == ["dose"]


def test_new_rows_get_the_coding_and_the_scale_of_the_fit():
    data = table("slopes")
    formula = "count ~ C(dose) * style + scale(year) + offset(log(words)) + (1 + x | item)"
    result = bs.glmm(formula, data, family="poisson", reference={"style": "warm"})
    few = data[data["year"] == 2016][:5]
    fixed, offset, random = result._coded.new_rows(few)
    effects = result.random_effects().pivot(index="level", columns="term", values="estimate")
    eta = fixed @ result.table["estimate"] + offset
    eta += (random * effects.loc[few["item"]].to_numpy()).sum(axis=1)
    np.testing.assert_allclose(np.exp(eta), result.residuals()["fitted"][few.index], rtol=1e-5)
    with pytest.raises(bs.InputError, match=r'"dose".*not seen.*"3"'):
        result._coded.new_rows(few.assign(dose=3))
