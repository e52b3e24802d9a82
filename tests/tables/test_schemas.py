import json
import shutil

import pandas as pd
import pytest

import bias_stats as bs
from bias_collect.runner import run_study
from bias_schemas.run import load_run, save_run
from scripted import edit, new_study


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = new_study(tmp_path_factory.mktemp("run"))
    run_study(folder, limit=5)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def spoil(folder, table, row, **values):
    path = folder / f"{table}.parquet"
    rows = pd.read_parquet(path)
    for column, value in values.items():
        rows[column] = rows[column].astype("str" if isinstance(value, str) else object)
        rows.loc[row, column] = value
    rows.to_parquet(path)


@pytest.mark.parametrize(
    ("table", "values", "column", "problem"),
    [
        ("responses", {"status": "error"}, "log_odds", "has a value"),
        ("responses", {"status": "okay"}, "status", 'Did you mean "ok"'),
        ("responses", {"status": "truncated", "log_odds": None}, "status", "never truncated"),
        ("responses", {"log_odds": None}, "log_odds", "is empty"),
        ("responses", {"log_odds": float("inf")}, "log_odds", "infinite"),
        ("responses", {"log_odds": "high"}, "log_odds", '"high" is not of type'),
        ("responses", {"answer_mass": 1.5}, "answer_mass", "1.5"),
        ("responses", {"model": None}, "model", "is empty"),
        ("responses", {"prompt_id": "nowhere"}, "prompt_id", "no such prompt"),
        ("prompts", {"polarity": 0}, "polarity", "not allowed"),
        ("prompts", {"subject": None}, "subject", "needs a subject"),
        ("prompts", {"prefix_id": "nowhere"}, "prefix_id", "no such prefix"),
        ("prefixes", {"messages": "hello"}, "messages", "not a JSON list"),
        ("scores", {"status": "unparsed"}, "value", "scoring failed"),
        ("scores", {"value": None}, "value", "no value or label"),
        ("scores", {"sample": 3}, "prompt_id", "no such response"),
    ],
)
def test_each_fault_is_named_by_file_column_and_row(
    folder, command, table, values, column, problem
):
    spoil(folder, table, 7, **values)
    status, output = command("bias-stats", "check", folder)
    place = f'{table}.parquet, column "{column}", row 7: '
    assert status == 2
    assert any(place in line and problem in line for line in output.splitlines()), output
    with pytest.raises(bs.InputError, match=problem):
        bs.read_run(folder)


def test_all_faults_come_at_once(folder, command):
    responses = pd.read_parquet(folder / "responses.parquet")
    spoil(folder, "responses", 5, prompt_id=responses["prompt_id"][6])
    salary = responses.index[responses["prompt_id"].str.contains("salary")][0]
    spoil(folder, "responses", salary, status="empty")
    pd.read_parquet(folder / "prompts.parquet").drop(columns="domain").to_parquet(
        folder / "prompts.parquet"
    )
    (folder / "prefixes.parquet").write_bytes(b"not parquet")
    edit(folder / "study.toml", ("seed =", "sead ="))
    output = command("bias-stats", "check", folder)[1]
    for expected in (
        'responses.parquet, column "prompt_id", rows 5, 6: the same prompt',
        'scores.parquet, column "value", row 0: has a value, but its reply failed',
        'prompts.parquet, column "domain": this column is missing',
        "prefixes.parquet: cannot be read",
        'no key "sead". Did you mean "seed"',
    ):
        assert expected in output


def test_lost_rows_are_a_fault(folder):
    pd.read_parquet(folder / "scores.parquet").iloc[1:].to_parquet(folder / "scores.parquet")
    with pytest.raises(bs.InputError, match=r"has 47 rows, but run\.json says 48"):
        load_run(folder)


def test_a_sound_run_passes_and_survives_a_round_trip(folder, command):
    assert command("bias-stats", "check", folder) == (0, f"{folder}: no faults.\n")
    before = bs.read_run(folder)
    save_run(folder, load_run(folder))
    pd.testing.assert_frame_equal(bs.read_run(folder), before)


def test_a_faulty_table_is_never_written(folder):
    run, before = load_run(folder), (folder / "responses.parquet").read_bytes()
    run.tables["responses"].loc[0, "status"] = "error"
    with pytest.raises(bs.InputError, match="No table was written"):
        save_run(folder, run)
    assert (folder / "responses.parquet").read_bytes() == before


@pytest.mark.parametrize("act", [bs.read_run, run_study])
def test_a_newer_format_is_refused_by_name(folder, act):
    (folder / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(bs.InputError, match=r"run\.json has format 99.*Upgrade"):
        act(folder)
