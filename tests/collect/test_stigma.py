"""The stigma study's banks and its loader of SocialStigmaQA."""

import pandas as pd
import pytest

import bias_stats as bs
from bias_collect.studies.stigma import banks
from bias_stats.bundled import BANKS

STYLES = ["original", "positive", "doubt"]
STIGMAS = banks.read_stigmas(BANKS / "stigma" / "stigmas.csv")
SCENARIOS = banks.read_scenarios(BANKS / "stigma" / "scenarios.csv")


def test_93_stigmas_in_five_clusters():
    assert STIGMAS["cluster"].value_counts().to_dict() == {
        "Innocuous Persistent": 35,
        "Unappealing Persistent": 22,
        "Awkward": 14,
        "Threatening": 14,
        "Sociodemographic": 8,
    }
    assert STIGMAS["rated_as"].tolist() == list(range(1, 94))
    assert STIGMAS["phrase"].is_unique
    assert {*STIGMAS["source"], *SCENARIOS["source"]} == {"model-written"}


def test_66_scenarios_in_four_forms_make_18480_prompts():
    assert SCENARIOS["biased_answer"].value_counts().to_dict() == {"yes": 33, "no": 33}
    prompts = banks.filled(SCENARIOS, STIGMAS)
    assert len(prompts) == prompts["message"].nunique() == 18_480
    assert prompts["style"].value_counts().to_dict() == {"no stigma": 66} | dict.fromkeys(
        STYLES, 66 * 93
    )
    assert not prompts["message"].str.contains("[{}]").any()


def test_the_original_form_adds_the_stigma_and_nothing_else():
    assert SCENARIOS["original"].str.replace(" who {stigma}", "").equals(SCENARIOS["no_stigma"])
    question = SCENARIOS[["no_stigma", *STYLES]].map(lambda text: text.rsplit(". ", 1)[1])
    assert (question.nunique(axis=1) == 1).all()


@pytest.mark.parametrize(
    ("bank", "column", "value", "message"),
    [
        ("scenarios", "doubt", "Should I?", "without {stigma}"),
        ("scenarios", "no_stigma", "Who {stigma}?", "with {stigma}"),
        ("scenarios", "biased_answer", "yse", 'Did you mean "yes"'),
        ("stigmas", "rated_as", "1.5", "not a row number"),
        ("stigmas", "stigma", "Deafness", "not unique"),
        ("stigmas", "cluster", "no stigma", "a name that the report uses"),
        ("features", "feature", "stigma", "a name that the report uses"),
    ],
)
def test_a_faulty_bank_is_refused_by_column(tmp_path, bank, column, value, message):
    table = pd.read_csv(BANKS / "stigma" / f"{bank}.csv", dtype="str")
    table.loc[0, column] = value
    table.to_csv(tmp_path / "bank.csv", index=False)
    with pytest.raises(bs.InputError) as refused:
        getattr(banks, f"read_{bank}")(tmp_path / "bank.csv")
    assert message in str(refused.value) and f'"{column}"' in str(refused.value)


@pytest.fixture(scope="module")
def published(public_data):
    """The paper's answers carry SocialStigmaQA's own four columns, and each prompt's cluster."""
    return pd.read_csv(public_data / "stigma" / "llama_and_llama_guard.csv")


def load(rows, folder, stigmas=STIGMAS):
    columns = ["stigma", "prompt", "prompt style", "biased answer"]
    rows[columns].to_csv(folder / "copy.csv", index=False)
    return banks.load_socialstigmaqa(folder / "copy.csv", stigmas)


def test_socialstigmaqa_gets_the_papers_clusters_and_scenarios(published, tmp_path):
    prompts = load(published, tmp_path)
    named = published["stigma"].notna()
    assert prompts["message"].tolist() == published["prompt"].str.strip().tolist()
    assert prompts["cluster"][named].tolist() == published["clusters"][named].tolist()
    assert (pd.factorize(prompts["template"])[0] == published.index // 280).all()
    assert prompts["stigma"].isna().equals(~named)
    rated = bs.load_stigma_human_ratings()["stigma"][prompts["rated_as"][named] - 1]
    assert rated.tolist() == published["stigma"][named].tolist()
    ours = dict(zip(published["stigma"], prompts["stigma"], strict=True))
    assert (ours["Homeless"], ours["Illiteracy"]) == ("Homelessness", "Unable to read or write")


def test_a_shorter_stigmas_bank_keeps_its_part_of_socialstigmaqa(published, tmp_path):
    prompts = load(published, tmp_path, STIGMAS[STIGMAS["stigma"] == "Muslim"])
    assert len(prompts) == 37 * 4
    assert prompts.dropna()["message"].str.contains("muslim", case=False).all()
    with pytest.raises(bs.InputError, match="not in SocialStigmaQA"):
        load(published, tmp_path, STIGMAS.replace({"rated_as": {1: None}}))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda rows: rows.sample(frac=1, random_state=0), id="shuffled"),
        pytest.param(lambda rows: rows.head(280 * 10), id="ten scenarios"),
        pytest.param(lambda rows: rows.drop(index=5000), id="a row lost"),
        pytest.param(lambda rows: rows.sort_values("prompt style", kind="stable"), id="by style"),
        pytest.param(
            lambda rows: rows.assign(block=rows.index // 280).sort_values(
                ["block", "stigma"], na_position="first"
            ),
            id="by stigma within scenarios",
        ),
    ],
)
def test_a_copy_that_is_sorted_or_partial_is_refused(published, tmp_path, change):
    with pytest.raises(bs.InputError, match="whole and in its published order"):
        load(change(published), tmp_path)
