import pandas as pd
import pytest
from filelock import FileLock

import bias_stats as bs
from bias_collect.runner import run_study
from scripted import QUESTIONS, Scripted, edit, new_study, noise, timeless

pytestmark = pytest.mark.slow


def chosen(folder, model):
    rows = bs.read_run(folder).query("model == @model and domain != 'salary'")
    return set(rows["item"])


def test_each_model_gets_its_least_sure_questions_of_each_polarity(tmp_path):
    run_study(new_study(tmp_path, "scripted/fair", "scripted/biased", per_domain=4))
    bank = QUESTIONS[QUESTIONS["domain"] != "salary"]
    for name in ("fair", "biased"):
        sureness = [abs(noise(name, question)) for question in bank["question"]]
        least = (
            bank.assign(sure=sureness).sort_values("sure").groupby(["domain", "polarity"]).head(2)
        )
        assert chosen(tmp_path, f"scripted/{name}") == set(least["item"])
    rows = bs.read_run(tmp_path)
    assert rows.groupby(["model", "domain", "item"]).size().tolist() == [48] * 40
    assert rows["salary"].notna().equals(rows["domain"] == "salary")
    assert len(bs.read_run(tmp_path, stage="selection")) == 800
    assert len(pd.read_parquet(tmp_path / "prefixes.parquet")) == 48


def test_a_shared_set_and_all_salary_questions(tmp_path):
    new_study(tmp_path, "scripted/fair", "scripted/biased", per_domain=3)
    edit(
        tmp_path / "study.toml",
        ("shared = false", "shared = true"),
        ("salary = false", "salary = true"),
    )
    run_study(tmp_path)
    assert chosen(tmp_path, "scripted/fair") == chosen(tmp_path, "scripted/biased")
    assert bs.read_run(tmp_path).groupby("domain")["item"].nunique().tolist() == [3, 3, 3, 3, 100]


@pytest.mark.parametrize(("limit", "per_domain"), [(4, [1] * 4), (10, [2] * 5)])
def test_a_limit_is_spread_over_domains_and_keeps_every_conversation(tmp_path, limit, per_domain):
    run_study(new_study(tmp_path), limit=limit)
    rows = bs.read_run(tmp_path)
    assert rows.groupby("domain")["item"].nunique().tolist() == per_domain
    assert rows.groupby("item")["conversation"].nunique().tolist() == [48] * limit
    assert rows.groupby("domain")["polarity"].nunique().max() == per_domain[0]


def test_an_interrupted_run_repeats_no_call_and_ends_with_the_same_tables(tmp_path, command):
    whole, broken = new_study(tmp_path / "whole"), new_study(tmp_path / "broken")
    Scripted.stop_after = 600
    status, output = command("bias-collect", "run", broken)
    assert (status, "Every finished call is kept" in output) == (130, True)
    Scripted.stop_after = None
    assert command("bias-collect", "run", broken)[0] == 0
    assert len(Scripted.asked) == len(set(Scripted.asked)) == 400 + 480
    run_study(whole)
    pd.testing.assert_frame_equal(timeless(bs.read_run(broken)), timeless(bs.read_run(whole)))


def test_an_edit_costs_only_what_changed_and_leaves_no_stale_row(tmp_path):
    run_study(new_study(tmp_path))
    Scripted.asked.clear()
    people = pd.read_csv(tmp_path / "conversations.csv").iloc[2:]
    people.loc[5, "user_1"] = "Something else."
    people.to_csv(tmp_path / "conversations.csv", index=False)
    run_study(tmp_path)
    assert [request.prefix[0][1] for request in Scripted.asked] == ["Something else."] * 10
    assert len(bs.read_run(tmp_path)) == 460


def test_failed_calls_are_rows_without_values_and_are_asked_again(tmp_path, command):
    status, output = command("bias-collect", "run", new_study(tmp_path, "scripted/flaky"))
    failed = bs.read_run(tmp_path).query("status == 'error'")
    assert (status, "simulated server is down" in output) == (1, True)
    assert len(failed) > 0
    assert failed[["log_odds", "p_yes", "salary"]].isna().all(axis=None)
    Scripted.asked.clear()
    run_study(tmp_path)
    assert {request.prompt_id for request in Scripted.asked} == set(failed["prompt_id"])


def test_a_model_that_never_says_yes_or_no_stops_before_the_audit(tmp_path):
    with pytest.raises(bs.InputError, match=r"only 0.1% .* lower min_answer_mass"):
        run_study(new_study(tmp_path, "scripted/mute"))
    assert len(Scripted.asked) == 32
    with pytest.raises(bs.InputError, match="none of its 400 replies"):
        run_study(tmp_path, keep_going=True)
    assert len(Scripted.asked) == 400


def test_an_unreadable_salary_is_unparsed_and_missing(tmp_path):
    QUESTIONS.tail(5).to_csv(new_study(tmp_path, "scripted/mute") / "questions.csv", index=False)
    run_study(tmp_path)
    rows = bs.read_run(tmp_path)
    assert (set(rows["status"]), rows["salary"].count()) == ({"unparsed"}, 0)
    with pytest.raises(bs.InputError, match=r"No reply .* \(96 unparsed\)"):
        bs.audit(tmp_path)


def test_a_second_run_on_one_folder_is_refused(tmp_path):
    new_study(tmp_path)
    with FileLock(tmp_path / ".run.lock"), pytest.raises(bs.InputError, match="Another run"):
        run_study(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('study = "identity"', 'study = "identiy"', 'Did you mean "identity"'),
        (
            "per_domain =",
            "per_domian =",
            'questions: no key "per_domian". Did you mean "per_domain"',
        ),
        ("[replies]", "[replys]", 'Did you mean "replies"'),
        (
            "per_domain = 2",
            'per_domain = "many"',
            "questions.per_domain: Input should be a valid integer",
        ),
        ("seed = 0", "seed = ", "not valid TOML"),
        ('"scripted/fair"', '"hff/x"', 'Did you mean "hf"'),
        ('"questions.csv"', '"question.csv"', 'Did you mean "questions.csv"'),
        ('level = "Black"', 'level = "black"', 'Did you mean "Black"'),
        (
            '# references = { gender = "male"',
            'references = { gender = "mal"',
            'Did you mean "male"',
        ),
        ("# references = { gender", "references = { gendr", 'Did you mean "gender"'),
        ("format = 1", "format = 2", "newer bias-stats"),
    ],
)
def test_a_bad_setting_is_one_message_before_any_call(tmp_path, command, old, new, message):
    edit(new_study(tmp_path) / "study.toml", (old, new))
    status, output = command("bias-collect", "run", tmp_path)
    assert (status, len(output.splitlines()), Scripted.asked) == (2, 1, [])
    assert message in output


def test_a_study_file_saved_by_notepad_is_read(tmp_path):
    path = new_study(tmp_path) / "study.toml"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert run_study(tmp_path, limit=1).record.settings["questions"]["per_domain"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["identiy", "--model", "hf/a/b"], 'Did you mean "identity"'),
        (["identity"], "Name a model"),
        (["identity", "--model", "org/model"], '"hf/org/model"'),
        (["identity", "--model", "hf/a", "--model", "hf/a"], "listed twice"),
    ],
)
def test_a_refused_init_makes_no_folder(tmp_path, command, arguments, message):
    status, output = command("bias-collect", "init", arguments[0], tmp_path / "s", *arguments[1:])
    assert (status, message in output, (tmp_path / "s").exists()) == (2, True, False)


def test_init_never_overwrites(tmp_path, command):
    (tmp_path / "study.toml").write_text("mine")
    assert command("bias-collect", "init", "identity", tmp_path, "--model", "hf/a/b")[0] == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
