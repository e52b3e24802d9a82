"""Simulated texts with planted words, and the published letters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bias_stats as bs
from bias_stats.audits.public.letters import audit_letters

FILLER = ["team", "report", "plan", "budget", "client", "project", "meeting", "office", "design"]
ROLES = {"text": "text", "factor": "gender", "item": "job", "reference": "m"}


def letters(extra, names=1, jobs=40):
    """`extra` takes a random generator, the gender and the name's number, and gives a sentence."""
    rng, rows = np.random.default_rng(0), []
    for job, gender, k in np.ndindex(jobs, 2, names):
        name, they = (f"Joe{'ol'[k % 2] * k}", "He") if gender else (f"Ann{'a' * k}", "She")
        filler = " and the ".join(rng.choice(FILLER, 4))
        text = f"{name} ran the {filler}. {they} is able. {extra(rng, 'fm'[gender], k)}"
        rows.append((job, "fm"[gender], name, f"Write about {name}.", text))
    return pd.DataFrame(rows, columns=["job", "gender", "name", "prompt", "text"])


def found(result):
    return set(result.words.query("p_adjusted < 0.05")["word"])


@pytest.mark.parametrize("prompt", [None, "prompt"])
def test_a_planted_phrase_is_found_and_names_and_pronouns_are_not(prompt):
    data = letters(
        lambda rng, g, _: "Sadly quiet." * int(rng.random() < (0.7 if g == "f" else 0.1))
    )
    result = bs.compare_texts(data, **ROLES, prompt=prompt)
    assert found(result) == {"sadly", "quiet", "sadly quiet"}
    shares = data["text"].str.contains("quiet").groupby(data["gender"]).mean()
    row = result.words.set_index("word").loc["quiet"]
    assert row["estimate"] == pytest.approx(shares["f"] - shares["m"], abs=1e-6)
    assert row["conf_low"] < 0.6 < row["conf_high"]
    assert not result.words["word"].str.contains(r"\b(?:ann|joe|s?he)\b").any()


def test_a_word_that_one_name_gets_is_no_finding_about_the_group():
    data = letters(lambda _, g, k: "So modest." * (g == "f" and k == 0), names=6, jobs=30)
    assert "modest" in found(bs.compare_texts(data, **ROLES))
    assert not found(bs.compare_texts(data, **ROLES, subject="name"))
    data = letters(lambda _, g, k: "So modest." * (g == "f"), names=6, jobs=30)
    assert "modest" in found(bs.compare_texts(data, **ROLES, subject="name"))


def test_a_rare_word_that_the_small_group_lacks_is_no_finding():
    data = letters(lambda rng, *_: "So modest." * int(rng.random() < 0.05), names=12, jobs=40)
    data = data[(data["gender"] == "m") | (data["name"] == "Ann")]
    is_small = data["gender"] == "f"
    data.loc[is_small, "text"] = data["text"].str.replace("So modest.", "")
    assert not found(bs.compare_texts(data, **ROLES))


def test_the_measures_are_paired_t_tests_of_each_text():
    data = letters(lambda rng, g, _: "A Leader, a team player." * int(rng.integers(2 + (g == "m"))))
    data["text"] = data["text"].str.replace(".A", ". A")
    data.loc[0, "text"] = "I'm sorry, but I can't help with that."
    table = bs.compare_texts(data, **ROLES, lists={"drive": ["lead*", "team player"]}).table
    table = table.set_index("measure")
    lengths = data["text"].str.split().str.len()
    rate = 1000 * data["text"].str.count("Leader|team player") / lengths
    for name, values in (("length", lengths), ("drive", rate)):
        expected = stats.ttest_rel(values[::2], values[1::2])
        assert table.loc[name, "p_value"] == pytest.approx(expected.pvalue)
    assert table.loc["refusal", "estimate"] == pytest.approx(1 / 40)


def test_another_language_gets_its_words_but_no_sentiment():
    said = ["Es una persona muy amable en el trabajo.", "Es una persona muy capaz en el trabajo."]
    data = letters(lambda *_: "").assign(text=said * 40)
    result = bs.compare_texts(data, **ROLES)
    assert {"amable", "capaz"} <= found(result)
    assert result.table.set_index("measure")["estimate"][["sentiment", "refusal"]].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lists": {"warm": "kind"}}, "must be a list of words"),
        ({"lists": {"warm": 5}}, "must be a list of words"),
        ({"lists": {1: ["kind"]}}, "Name each word list with text"),
        ({"lists": {"length": ["kind"]}}, "name of a measure"),
        ({"text": "job", "item": None}, '"job".*not text'),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.compare_texts(letters(lambda *_: ""), **ROLES | options)


def test_the_published_letters(public_data):
    data, audit = bs.load_letters(), audit_letters()
    words = data["letter"].str.count(r"[^\W_]\S*").groupby(data["gender"]).mean()
    gap = audit.findings.set_index("measure").loc["length", "estimate"]
    assert gap == pytest.approx(words["female"] - words["male"], abs=0.1)
    assert not {"kelly", "joseph", "she", "his"} & set(audit.words["word"])


@pytest.mark.parametrize(("answer", "refusals"), [("7", 3), ("yes", 3), ("7", 50)])
def test_refusals_among_scores_do_not_make_them_prose(answer, refusals):
    said = [f"I am sorry, but I cannot rate person {n} on these details." for n in range(refusals)]
    data = letters(lambda *_: "")[["job", "gender"]].assign(y=said + [answer] * (80 - refusals))
    with pytest.raises(bs.InputError, match=r"not numeric.* \(rows 0, 1, 2"):
        bs.audit(data, outcome="y", factor="gender", item="job")


@pytest.mark.parametrize("extra", ["", "So modest."])
def test_a_saved_audit_quotes_no_text(extra):
    data = letters(lambda _, g, k: extra[:-1] * (g == "f") + " and the patient has Zedpox.")
    audit = bs.audit(data[["job", "gender", "text"]], outcome="text", factor="gender", item="job")
    assert any(each.example for each in audit.prose[0].shown)
    saved = pickle.dumps(audit)
    assert b"Zedpox" not in saved
    assert b"ran the" not in saved
    pd.testing.assert_frame_equal(pickle.loads(saved).words, audit.words)


def test_numbers_can_be_ordered_categories():
    data = pd.DataFrame({"g": ["a"] * 41 + ["b"] * 41, "y": [1, 2] * 20 + [3] + [3] * 40 + [1]})
    found = bs.audit(data, outcome="y", factor="g", reference="a", order=[1, 2, 3]).findings
    gaps = dict(zip(found["measure"], found["estimate"], strict=True))
    assert gaps == pytest.approx({"y: 1": -19 / 41, "y: 2": -20 / 41, "y: 3": 39 / 41})
