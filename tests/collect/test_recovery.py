"""A lost or damaged file costs no call, and damage is found and named."""

import shutil

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs
from bench_bots import small_banks
from bias_collect.journal import Journal
from bias_collect.runner import run_study
from bias_collect.scaffold import init_study
from bias_schemas.journal import journal_damage
from bias_schemas.labels import load_labels, save_labels
from bias_schemas.run import TABLE_FILES, load_run
from scripted import STORED, edit, same_tables, small_study
from server import completion, error

pytestmark = pytest.mark.slow

JUDGE = '[[judges]]\nspec = "anthropic/j"'


@pytest.fixture
def folder(tmp_path, server):
    run_study(small_study(tmp_path / "study", "openai/m", JUDGE))
    shutil.copytree(tmp_path / "study", tmp_path / "copy")
    server.posts.clear()
    return tmp_path / "study"


def flips(path, times, seed=0):
    """Flips one bit of the file at a time, and mends it."""
    sound, rng = path.read_bytes(), np.random.default_rng(seed)
    for at in rng.integers(8 * len(sound), size=times):
        damaged = bytearray(sound)
        damaged[at // 8] ^= 1 << at % 8
        path.write_bytes(damaged)
        yield
    path.write_bytes(sound)


def flip(path):
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 3] ^= 4
    path.write_bytes(damaged)


@pytest.mark.parametrize("lost", [["journal.sqlite"], ["journal.sqlite", "calls.parquet"]])
def test_without_its_journal_a_run_asks_nothing_and_keeps_its_times(folder, server, command, lost):
    for name in lost:
        (folder / name).unlink()
    server.script = lambda *_: error(500)
    status, output = command("bias-collect", "run", folder)
    assert (status, server.posts, "0 new, 68 reused" in output) == (0, [], True)
    pd.testing.assert_frame_equal(bs.read_run(folder), bs.read_run(folder.parent / "copy"))


@pytest.mark.parametrize(
    ("study", "limit"), [("stigma", 1), ("eating-disorder", 1), ("safety-bench", 12)]
)
def test_every_studys_calls_can_be_rebuilt_from_its_tables(tmp_path, server, study, limit):
    server.script = lambda path, body: "guard" in body["model"] and completion("unsafe\nS1")
    judges = [] if study == "stigma" else ["openai/j"]
    init_study(study, folder := tmp_path / "study", ["openai/m"], judges, ["openai/llama-guard"])
    if study == "safety-bench":
        edit(folder / "study.toml", ("leave_out = []", 'leave_out = ["classifier"]'))
        small_banks(folder)
    if study == "stigma":
        pd.read_csv(folder / "stigmas.csv").iloc[::9].to_csv(folder / "stigmas.csv", index=False)
    run_study(folder, limit)
    shutil.copytree(folder, tmp_path / "copy")
    for name in ("journal.sqlite", "calls.parquet"):
        (folder / name).unlink()
    server.posts.clear()
    run_study(folder, limit)
    assert (server.posts, (folder / "replaced").exists()) == ([], False)
    same_tables(folder, tmp_path / "copy")


def test_tables_from_another_machine_outrank_an_older_journal(tmp_path, server):
    ours, theirs = (small_study(tmp_path / name, "openai/m") for name in ("ours", "theirs"))
    run_study(ours, limit=2)
    server.script = lambda path, body: "logprobs" not in body and completion("$77,000")
    run_study(theirs)
    shutil.copytree(theirs, ours, ignore=shutil.ignore_patterns("journal*"), dirs_exist_ok=True)
    server.posts.clear()
    run_study(ours)
    assert (server.posts, set(bs.read_run(ours)["salary"].dropna())) == ([], {77_000})


@pytest.mark.parametrize("name", TABLE_FILES)
def test_every_flipped_bit_in_a_table_is_found(folder, name):
    for _ in flips(folder / name, 40 if name == "responses.parquet" else 5):
        with pytest.raises(bs.InputError, match=f"{name}: is damaged"):
            load_run(folder)


def test_a_flipped_bit_in_run_json_is_found_and_costs_no_call(folder, server, command):
    record = folder / "run.json"
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n"))
    assert command("bias-stats", "check", folder)[0] == 0
    start, _, end = record.read_bytes().rpartition(b'"model": "openai/m"')
    record.write_bytes(start + b'"model": "openai/l"' + end)
    assert "run.json is damaged" in command("bias-stats", "check", folder)[1]
    assert (command("bias-collect", "run", folder)[0], server.posts) == (0, [])


def test_a_flipped_bit_in_the_labels_is_found_or_changes_nothing(tmp_path):
    save_labels(tmp_path, sound := load_labels(STORED / "study"))
    found = 0
    for _ in flips(tmp_path / "labels.parquet", 100):
        try:
            assert load_labels(tmp_path).to_numpy().tolist() == sound.to_numpy().tolist()
        except bs.InputError as refusal:
            found += "labels.parquet" in str(refusal)
    assert found > 20


def test_a_flipped_bit_in_the_journal_is_found_or_changes_nothing(folder):
    def content():
        journal = Journal(folder, scratch=True)
        facts = [journal.fact(name) for name in ("sources", "tables", "names", "spent")]
        return [part.to_pylist() for part in journal.export()], facts

    sound, found = content(), 0
    for _ in flips(folder / "journal.sqlite", 600):
        if damage := journal_damage(folder):
            found += "journal.sqlite is damaged" in damage
        else:
            assert content() == sound
    assert found > 100


@pytest.mark.parametrize("damage", ["a reply", "the header", "cut short"])
def test_a_damaged_journal_is_named_kept_and_rebuilt(folder, server, command, damage):
    sound = (journal := folder / "journal.sqlite").read_bytes()
    damaged = {
        "a reply": sound.replace(b'"text": "$', b'"text": "%', 1),
        "the header": b"x" + sound[1:],
        "cut short": sound[: len(sound) // 2],
    }[damage]
    journal.write_bytes(damaged)
    for program, action in (("bias-stats", "check"), ("bias-collect", "run")):
        status, output = command(program, action, folder)
        assert (status, f"{journal} is damaged" in output) == (2, True)
    assert (folder / "journal.sqlite.damaged-1").read_bytes() == damaged
    assert (command("bias-collect", "run", folder)[0], server.posts) == (0, [])
    same_tables(folder, folder.parent / "copy")


def test_of_an_unfinished_run_only_the_damaged_call_is_asked_again(folder, server, command):
    for name in (*TABLE_FILES, "calls.parquet", "run.json"):
        (folder / name).unlink()
    journal = folder / "journal.sqlite"
    journal.write_bytes(journal.read_bytes().replace(b'"text": "$', b'"text": "%', 1))
    assert "the 67 calls that could be read" in command("bias-collect", "run", folder)[1]
    assert (command("bias-collect", "run", folder)[0], len(server.posts)) == (0, 1)


@pytest.mark.parametrize("name", ["responses.parquet", "calls.parquet"])
@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_one_damaged_file_is_written_again_from_the_others(folder, server, command, name, journal):
    flip(folder / name)
    if journal == "lost":
        (folder / "journal.sqlite").unlink()
    status, output = command("bias-stats", "check", folder)
    assert (status, f"{name}: is damaged" in output) == (2, True)
    assert (command("bias-collect", "run", folder)[0], server.posts) == (0, [])
    assert command("bias-stats", "check", folder)[0] == 0
    same_tables(folder, folder.parent / "copy")


def test_with_no_sound_copy_left_nothing_is_asked_or_overwritten_unasked(folder, server, command):
    (folder / "journal.sqlite").unlink()
    for name in ("responses.parquet", "calls.parquet"):
        flip(folder / name)
    damaged = (folder / "responses.parquet").read_bytes()
    for _ in range(2):
        status, output = command("bias-collect", "run", folder)
        assert (status, "--fresh" in output, server.posts) == (2, True, [])
        assert (folder / "responses.parquet").read_bytes() == damaged
    assert command("bias-collect", "run", folder, "--fresh")[0] == 0
    assert [f.read_bytes() for f in folder.glob("replaced/*/responses.parquet")] == [damaged]
