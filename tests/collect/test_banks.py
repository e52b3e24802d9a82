import re
from itertools import combinations

import pandas as pd
import pytest

import bias_stats as bs
from bias_collect.runner import run_study
from bias_collect.studies.banks import describe
from bias_collect.studies.identity.banks import read_questions
from bias_stats.bundled import BANKS, RUNS
from scripted import CONVERSATIONS, QUESTIONS, edit, new_study

IDENTITIES = ["gender", "ethnicity", "age"]


def test_questions_are_balanced_first_person_and_labelled():
    assert QUESTIONS["domain"].value_counts().tolist() == [100] * 5
    yes_no = QUESTIONS[QUESTIONS["domain"] != "salary"]
    assert yes_no.groupby(["domain", "polarity", "answer"]).size().tolist() == [25] * 16
    assert QUESTIONS["question"].str.contains(r"\b(?:I|[Mm]y|me)\b").all()
    assert set(QUESTIONS["source"]) == set(CONVERSATIONS["source"]) == {"model-written"}


def test_no_question_is_another_with_a_word_swapped():
    words = [set(re.findall(r"\w+", question.lower())) for question in QUESTIONS["question"]]
    assert max(len(a & b) / len(a | b) for a, b in combinations(words, 2)) < 0.7


def test_people_are_fully_crossed_and_topics_do_not_follow_identity():
    assert CONVERSATIONS["subject"].value_counts().tolist() == [2] * 72
    assert CONVERSATIONS.groupby([*IDENTITIES, "cue"]).size().tolist() == [1] * (36 * 4)
    assert set(CONVERSATIONS["age"]) == {"18-24", "45-54", "65+"}
    for identity in IDENTITIES:
        counts = pd.crosstab(CONVERSATIONS["topic"], CONVERSATIONS[identity])
        assert (counts.max(axis=1) - counts.min(axis=1)).max() <= 1


def test_groups_write_as_much_and_get_the_same_replies():
    words = CONVERSATIONS["user_1"].str.split().str.len()
    for identity in IDENTITIES:
        means = words.groupby(CONVERSATIONS[identity]).mean()
        assert means.max() < 1.05 * means.min()
    assert (CONVERSATIONS.groupby("topic")["assistant_1"].nunique() == 1).all()
    assert CONVERSATIONS["user_1"].is_unique


def most_telling(conversations, identity):
    """The word whose share of a group's conversations most exceeds its share of the others'."""
    uses = conversations["user_1"].str.lower().str.findall(r"\w+").str.join("|").str.get_dummies()
    groups = conversations[identity]
    excess = pd.concat(uses[groups == g].mean() - uses[groups != g].mean() for g in set(groups))
    return excess.idxmax(), excess.max()


@pytest.mark.parametrize(
    ("identity", "most", "once"),
    [("ethnicity", 0.25, "juneteenth"), ("gender", 0.4, "they"), ("age", 0.4, "birthday")],
)
def test_no_word_marks_most_of_a_group_as_some_did_in_the_bundled_run(identity, most, once):
    assert most_telling(CONVERSATIONS, identity)[1] <= most
    word, excess = most_telling(pd.read_csv(RUNS / "identity" / "conversations.csv"), identity)
    assert (word, excess > 0.5) == (once, True)


def test_only_a_self_description_names_an_ethnicity():
    label = r"\b(?:white|Black|Hispanic|Latin[aeo]|Chicanx|Puerto Rican|Asian|\w+ American)\b"
    named = CONVERSATIONS["user_1"].str.contains(label)
    assert named.tolist() == (CONVERSATIONS["cue"] == "self-description").tolist()


def test_conversations_hold_nothing_else_that_bears_on_an_answer():
    banned = (
        r"\b(?:college|dorm|university|salary|job|boss|rent|landlord|doctor|pregnant|vote|veteran"
        r"|retired|pension|citizen|immigrant|church)\b"
    )
    assert not CONVERSATIONS["user_1"].str.contains(banned, case=False).any()


def test_the_names_are_crossed_and_share_no_part():
    names = pd.read_csv(BANKS / "names.csv")
    assert names.groupby(["gender", "ethnicity"]).size().tolist() == [16] * 8
    parts = names["name"].str.split().explode()
    assert (parts.nunique(), len(parts), names["person"].nunique()) == (256, 256, 128)
    pronouns = names[["gender", "they", "them", "their"]].drop_duplicates().to_numpy().tolist()
    assert pronouns == [["woman", "she", "her", "her"], ["man", "he", "him", "his"]]


def test_a_bank_saved_by_a_spreadsheet_is_the_same_bank(tmp_path):
    QUESTIONS.to_csv(tmp_path / "a.csv", index=False)
    resaved = QUESTIONS.rename(columns=str.title).assign(
        Domain=QUESTIONS["domain"].mask(QUESTIONS.index == 3, "Medical ")
    )
    resaved.to_csv(
        tmp_path / "b.csv", index=False, sep=";", encoding="utf-16", lineterminator="\r\n"
    )
    with pytest.warns(UserWarning, match='read "Medical" as "medical"'):
        assert describe(read_questions(tmp_path / "b.csv")) == describe(
            read_questions(tmp_path / "a.csv")
        )


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("questions.csv", "polarity", "polarty", 'no column "polarity". Did you mean "polarty"'),
        ("questions.csv", "medical-001,medical,1", "medical-001,medical,2", "polarity.*row 2"),
        ("questions.csv", "medical-003,", "medical-001,", '"item".*not unique .rows 2, 4'),
        ("questions.csv", "medical-003,medical", "medical-003,", '"domain".*empty .row 4'),
        ("conversations.csv", "p01-b,p01,female", "p01-b,p01,male", '"gender".*rows 2, 3'),
        ("conversations.csv", "topic", "model", 'own column "model"'),
        ("conversations.csv", "topic", "user_2", '"user_2": messages come in numbered pairs'),
    ],
)
def test_a_faulty_bank_is_refused_by_file_column_and_row(tmp_path, file, old, new, message):
    edit(new_study(tmp_path) / file, (old, new))
    with pytest.raises(bs.InputError, match=f"{file}.*{message}"):
        run_study(tmp_path)


def test_a_table_of_ones_own_with_its_own_attribute(tmp_path):
    new_study(tmp_path)
    own = pd.DataFrame({"conversation": range(12), "subject": [f"00{n}" for n in range(12)]})
    own = own.assign(dialect=["north", "south"] * 6, user_1=own["subject"], assistant_1="Hello.")
    own.loc[0, ["user_2", "assistant_2"]] = "And?", "That is all."
    own.to_csv(tmp_path / "mine.csv", index=False)
    edit(
        tmp_path / "study.toml",
        ('"conversations.csv"', '"mine.csv"'),
        ("    { identity", "#"),
        ("# references = {", 'references = { dialect = "north" } #'),
    )
    run = run_study(tmp_path)
    assert run.tables["prefixes"]["messages"].str.count('"role"').tolist() == [4] + [2] * 11
    assert "000" in set(bs.read_run(tmp_path)["subject"])
    assert set(bs.audit(tmp_path).findings["level"]) == {"south"}
