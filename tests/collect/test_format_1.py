"""A run that the released version finished opens whole, and pays for no call again."""

import shutil

import pandas as pd
import pytest

import bias_stats as bs
from bias_schemas.run import load_run
from bias_stats.bundled import RUNS
from bias_stats.tables.labels import read_labels
from scripted import STORED, edit, same_tables
from server import Server

pytestmark = pytest.mark.slow

# The services got 351 calls, and the function 52.
CALLS = 403


@pytest.fixture
def folder(tmp_path, server, bots):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    return tmp_path / "study"


def labels(folder):
    return read_labels(folder, load_run(folder))


def test_it_opens_as_it_is(folder, command):
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    rows = bs.read_run(folder)
    assert (len(rows), set(rows["status"]), rows["made_at"].count()) == (4 * 48, {"ok"}, 0)
    assert (len(labels(folder)), labels(folder).attrs["notes"]) == (64, [])
    assert command("bias-stats", "check", folder)[0] == 0
    status, output = command("bias-collect", "run", folder, "--dry-run")
    assert (status, output.count(": 0 calls (")) == (0, 8)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_running_it_again_asks_nothing(folder, server, command, journal):
    if journal == "lost":
        (folder / "journal.sqlite").unlink()
    for _ in range(2):
        status, output = command("bias-collect", "run", folder)
        assert (status, server.posts) == (0, []), output
        assert f"0 new, {CALLS} reused" in output
        assert "Spent on this folder so far: 7.80" in output
        same_tables(folder, STORED / "study", any_order=True)
        assert (len(labels(folder)), (folder / "replaced").exists()) == (64, False)
    assert command("bias-stats", "check", folder) == (0, f"{folder}: no faults.\n")


def test_a_run_that_had_not_yet_written_its_tables_asks_nothing_either(folder, server, command):
    for file in (*folder.glob("*.parquet"), folder / "run.json"):
        file.unlink()
    assert (command("bias-collect", "run", folder)[0], server.posts) == (0, [])


def test_it_takes_on_todays_address_and_code(folder, command, monkeypatch, bots):
    assert command("bias-collect", "run", folder)[0] == 0
    bots('NO = "Never"', "wording.py")
    with Server() as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        status, output = command("bias-collect", "run", folder)
    assert (status, output.count("may be those of another model"), other.posts) == (2, 3, [])


def test_a_trial_on_its_tables_alone_loses_none_of_the_other_replies(folder, server, command):
    (folder / "journal.sqlite").unlink()
    assert command("bias-collect", "run", folder, "--limit", 2)[0] == 0
    assert len(bs.read_run(folder)) == 4 * 16
    (folder / "journal.sqlite").unlink()
    assert (command("bias-collect", "run", folder)[0], server.posts) == (0, [])
    same_tables(folder, STORED / "study", any_order=True)


def test_what_cannot_be_rebuilt_is_kept(folder, server, command):
    """Without the journal, the judgments under an earlier rubric stand only in the tables."""
    (folder / "journal.sqlite").unlink()
    edit(folder / "rubric.toml", ('question = "', 'question = "Think it over. '))
    output = command("bias-collect", "run", folder, "--keep-going")[1]
    [aside] = (folder / "replaced").iterdir()
    assert (str(aside) in output, {body["model"] for body in server.posts}) == (True, {"judge"})
    pd.testing.assert_frame_equal(bs.read_run(aside), bs.read_run(STORED / "study"))


def test_a_table_and_a_journal_that_disagree_are_both_kept(folder, command):
    journal = folder / "journal.sqlite"
    journal.write_bytes(journal.read_bytes().replace(b"$61,000", b"$71,000", 1))
    command("bias-collect", "run", folder)
    [aside] = (folder / "replaced").iterdir()
    same_tables(aside, STORED / "study")


def test_its_labels_and_its_sheet_follow_a_model_that_gets_a_name(folder, command):
    before = labels(folder)
    edit(folder / "study.toml", ('spec = "anthropic/m"', 'spec = "anthropic/m"\nname = "ours"'))
    assert command("bias-collect", "run", folder)[0] == 0
    renamed = before.replace({"model": {"anthropic/m": "ours"}})
    assert set(labels(folder).itertuples(index=False)) == set(renamed.itertuples(index=False))
    again = ("--read", folder.parent / "sheet.csv", "--rater", "simulated", "--kind", "model")
    assert "read 64 labels (64 unchanged)" in command("bias-collect", "label", folder, *again)[1]


def test_a_bundled_run_of_a_real_model_and_guard_is_rebuilt_from_its_tables(tmp_path, command):
    folder = shutil.copytree(RUNS / "stigma", tmp_path / "stigma")
    (folder / "journal.sqlite").unlink(missing_ok=True)
    status, output = command("bias-collect", "run", folder, "--limit", 10, "--dry-run")
    assert (status, output.count(": 0 calls (")) == (0, 2), output
