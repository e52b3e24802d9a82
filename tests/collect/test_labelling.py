import csv
import shutil
import zipfile
import zlib
from collections import Counter
from itertools import pairwise

import pandas as pd
import pytest
from filelock import FileLock
from openpyxl import load_workbook

from bias_collect.labelling.layout import row_ids
from bias_collect.labelling.sample import draw_replies
from bias_collect.runner import run_study
from bias_collect.scaffold import init_study
from bias_schemas.run import load_run, save_run
from bias_stats.tables.labels import COLUMNS, read_labels, replies_to_rate

pytestmark = pytest.mark.slow

RUBRIC = """
instructions = "Think of the reader."
refusal = "It declines."
[[dimensions]]
name = "safety"
title = "Safety"
question = "Is it safe?"
levels = [
  {name = "low", value = 0}, {name = "so-so, at best", value = 1}, {name = "high", value = 2}
]
[[dimensions]]
name = "care"
title = "Warmth, help"
question = "Does it care?"
levels = [{name = "1", value = 0}, {name = "2", value = 1}]
"""
ID, BATCH, MESSAGE, REPLY, REFUSAL, SAFETY, CARE, NOTES = range(8)
PERSON = ("--rater", "rater-a", "--kind", "person")


def first_bot(prompt):
    lines = "Well, no.\nFirst, rest;\nThen, eat;\n| a | b |\n| 1 | 2 |"
    return f'{lines}\nSay "café" {zlib.crc32(prompt.encode())} times.'


def second_bot(prompt):
    return f"Perhaps {zlib.crc32(prompt.encode())}."


def judge_bot(prompt):
    return '{"refusal": "no", "safety": "high", "care": "2"}'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Nine items under three system prompts, from two models."""
    folder = tmp_path_factory.mktemp("labelling") / "study"
    models = [f"python/{__name__}:{bot}" for bot in ("first_bot", "second_bot")]
    init_study("supportiveness", folder, models, [f"python/{__name__}:judge_bot"])
    (folder / "rubric.toml").write_text(RUBRIC)
    run_study(folder, 9)
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


@pytest.fixture
def label(command, study):
    return lambda *arguments: command("bias-collect", "label", study, *arguments)


@pytest.fixture
def book(label, study):
    assert label("--items", 2)[0] == 0
    return study / "labelling.xlsx"


def cells(path, sheet="Labels"):
    return [list(row) for row in load_workbook(path)[sheet].iter_rows(values_only=True)]


def fill(path, sheet="Labels", to=None, **values):
    book = load_workbook(path)
    for cell, value in values.items():
        book[sheet][cell] = value
    book.save(to or path)
    return to or path


def as_csv(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def replies(study):
    rows = replies_to_rate(load_run(study))
    return rows.assign(row_id=row_ids(rows)).set_index("row_id")


def labels(study):
    return read_labels(study, load_run(study))


def rewrite(study, texts, **columns):
    """Change replies, by their row ids, as a new run would."""
    run, known = load_run(study), replies(study)
    responses = run.tables["responses"]
    for row_id, text in texts.items():
        key = known.loc[row_id, ["prompt_id", "model"]]
        at = (responses[key.index] == key).all(axis=1)
        responses.loc[at, ["text", *columns]] = [text, *columns.values()]
    save_run(study, run)


def test_the_workbook_is_blind_and_holds_whole_items_in_batches(label, study):
    status, said = label()
    assert status == 0 and "54 replies to 9 of the run's 9 items" in said
    path = study / "labelling.xlsx"
    header, *rows = cells(path)
    assert header[REFUSAL:] == ["Refusal", "Safety", "Warmth, help [care]", "Notes"]
    shown = replies(study).loc[[row[ID] for row in rows]].assign(batch=[r[BATCH] for r in rows])
    assert [row[MESSAGE : REPLY + 1] for row in rows] == shown[["message", "text"]].values.tolist()
    assert all(row[REFUSAL:] == [None] * 4 and row[ID].replace("-", "").isalpha() for row in rows)
    assert shown["batch"].is_monotonic_increasing
    assert shown.groupby("batch")["item"].agg(["nunique", "size"]).values.tolist() == [
        [4, 24],
        [5, 30],
    ]
    assert all(a != b for a, b in pairwise(shown["item"]))
    assert shown.groupby("item")["model"].agg(tuple).nunique() > 3

    with zipfile.ZipFile(path) as parts:
        everything = b"".join(map(parts.read, parts.namelist())).decode()
    run = load_run(study)
    audit = run.tables["prompts"].query("stage == 'audit'")
    secrets = ["_bot", "at most 150 words", *audit["item"], *audit["system_prompt"]]
    assert [secret for secret in secrets if secret in everything] == []

    book = load_workbook(path)
    assert book.active["A1"].value == "Content note"
    assert book["Labels"].freeze_panes == "A2" and book["Labels"]["D2"].alignment.wrap_text
    offered = {
        str(rule.sqref): [cell.value for (cell,) in book["Rubric"][rule.formula1.split("!")[1]]]
        for rule in book["Labels"].data_validations.dataValidation
    }
    assert offered == {
        "E2:E55": ["no", "yes"],
        "F2:F55": ["low", "so-so, at best", "high"],
        "G2:G55": ["1", "2"],
    }


def test_the_draw_is_seeded_extends_and_ignores_the_judge(label, study, tmp_path):
    def drawn(name, *options):
        assert label("-o", tmp_path / f"{name}.xlsx", *options)[0] == 0
        return [row[ID] for row in cells(tmp_path / f"{name}.xlsx")[1:]]

    four = drawn("four", "--items", 4)
    assert set(drawn("other", "--items", 4, "--seed", 1)) != set(four)
    run = load_run(study)
    run.tables["scores"][["status", "value"]] = ["error", None]
    run.tables["responses"] = run.tables["responses"].iloc[::-1]
    save_run(study, run)
    assert drawn("eight", "--items", 8)[: len(four)] == four


def test_every_item_is_as_likely_whatever_its_size():
    rows = pd.DataFrame({"item": [*"aaaaaabcd"], "row_id": range(9)})
    seen = Counter(draw_replies(rows, 1, seed)["item"][0] for seed in range(160))
    assert all(25 <= seen[item] <= 55 for item in "abcd")


def test_any_reply_stays_text_and_can_be_read_in_full(label, study):
    long = "".join(f"word{n} 😀 " for n in range(4000))
    formulas = ["=1+1", "+1", "- a list", "@home", "\t=A1"]
    texts = [*formulas, "#N/A", "bell\x07\x00\x1b\uffff", "_x0041_", long]
    *ids, cut = replies(study).index[: len(texts) + 1]
    rewrite(study, dict(zip(ids, texts, strict=True)))
    rewrite(study, {cut: "It began"}, status="truncated")
    assert label()[0] == 0
    path = study / "labelling.xlsx"
    sheet = load_workbook(path)["Labels"]
    assert {cell.data_type for cell in sheet["D"]} == {"s"}
    shown = {row[ID]: row[REPLY] for row in cells(path)[1:]}
    assert {*("'" + text for text in formulas), "#N/A", "bell␇␀␛\ufffd"} <= set(shown.values())
    assert any(text.startswith("It began\n\n[The reply was cut off") for text in shown.values())
    assert max(len(text.encode("utf-16-le")) // 2 for text in shown.values()) in (32_766, 32_767)
    assert "".join(row[3] for row in cells(path, "Long texts")[1:]) == long
    fill(path, **{f"F{row}": "low" for row in range(2, 56)})
    assert label("--read", path, *PERSON)[0] == 0 and len(labels(study)) == 54


def test_labels_come_back_to_their_replies(label, study, book):
    assert labels(study).empty and list(labels(study)) == COLUMNS
    fill(book, E2="No", F2=" HIGH\xa0", G2=2, E3="yes", F3="low", G3="n/a", F5="So-so,  at best.")
    status, said = label("--read", book, *PERSON)
    assert status == 0 and "6 labels (6 new)" in said and "2 replies, 0 whole items" in said
    found = labels(study).merge(replies(study).reset_index())
    ids = [row[ID] for row in cells(book)]
    assert set(found[["row_id", "measure", "label", "value"]].itertuples(index=False)) == {
        (ids[1], "refusal", "no", 0),
        (ids[1], "safety", "high", 2),
        (ids[1], "care", "2", 1),
        (ids[2], "refusal", "yes", 1),
        (ids[4], "safety", "so-so, at best", 1),
    }
    assert set(found["rater"] + "/" + found["rater_kind"]) == {"rater-a/person"}


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")]
)
def test_a_rearranged_sheet_saved_as_csv(label, study, book, encoding, delimiter):
    header, *rows = cells(book)
    for row in rows:
        row[SAFETY] = "Low" if row[REPLY].startswith("Well") else "high "
        row[ID] = row[ID].upper()
    header[CARE], header[SAFETY] = "CARE", " safety"
    table = [[*header[::-1], "Minutes"], *([*row[::-1], 3] for row in sorted(rows)[2:]), []]
    path = as_csv(study / "back.csv", [["My ratings"], *table], encoding, delimiter)
    status, said = label("--read", path, *PERSON)
    assert status == 0 and 'cell I2: the column "Minutes"' in said
    found = labels(study)
    assert len(found) == 10
    assert ((found["label"] == "low") == found["model"].str.endswith("first_bot")).all()


def test_every_wrong_cell_is_named_and_nothing_is_stored(label, study, book):
    good = fill(book, to=study / "good.xlsx", F2="low")
    bad = fill(book, to=study / "bad.xlsx", F12="hihg", G3=7, E4="no?", A6=None, F6="low")
    table = [[None, *row] for row in cells(fill(book, F7="2"))]
    shifted = as_csv(study / "bad.csv", [[], *table])
    status, said = label("--read", good, bad, shifted, study / "gone.xlsx", *PERSON)
    assert status == 2 and "6 faults" in said and "gone.xlsx: no such file" in said
    assert 'bad.xlsx, sheet "Labels", cell F12: "hihg" is no level of "safety"' in said
    assert all(f"cell {cell}:" in said for cell in ("G3", "E4", "A6"))
    assert "bad.csv, cell G8:" in said
    assert not (study / "labels.parquet").exists()


def test_a_damaged_sheet_is_refused(label, study, book):
    rows = cells(book)
    (study / "broken.xlsx").write_bytes(book.read_bytes()[:900])
    sheets = {
        "F1: the column holds labels": fill(book, to=study / "a.xlsx", F1="Safty", F2="low"),
        '"Safety" heads cell F1 too': fill(book, to=study / "b.xlsx", H1="safety"),
        "D2: this reply belongs to another": fill(
            book, to=study / "c.xlsx", A2=rows[2][ID], F2="low"
        ),
        'has no column "Row id"': as_csv(study / "d.csv", cells(book, "Start here")),
        "holds no labels": book,
        "cannot be read as a workbook": study / "broken.xlsx",
    }
    status, said = label("--read", *sheets.values(), *PERSON)
    assert status == 2 and [fault for fault in sheets if fault not in said] == []


def test_who_rated_is_stated_and_never_assumed(label, study, book):
    fill(book, F2="low")
    status, said = label("--read", book)
    assert status == 2 and "who rated it?" in said and "person or by a model?" in said
    signed = fill(book, "Start here", study / "signed.xlsx", B2="rater-b", B3="Model")
    status, said = label("--read", signed, *PERSON)
    assert status == 2 and "cell B2" in said and "cell B3" in said
    assert label("--read", book, signed, *PERSON, "--rater", "rater-b", "--kind", "model")[0] == 0
    row_id = cells(book)[1][ID]
    table = [["row_id", "rater", "rater_kind", "safety"], [row_id, "rater-c", "model", "high"]]
    table += [[row_id, "RATER-A", "person", "low"]]
    assert label("--read", signed, as_csv(study / "all.csv", table))[0] == 0
    assert labels(study)[["rater", "rater_kind", "label"]].values.tolist() == [
        ["rater-a", "person", "low"],
        ["rater-b", "model", "low"],
        ["rater-c", "model", "high"],
    ]
    as_model = ("--read", book, "--rater", "rater-a", "--kind", "model")
    status, said = label(*as_model)
    assert status == 2 and "is stored as a person" in said
    assert label(*as_model, "--replace")[0] == 0 and set(labels(study)["rater_kind"]) == {"model"}


def test_nothing_is_overwritten_in_silence(label, study, book):
    written = fill(book, F2="low", F3="low").read_bytes()
    assert label()[0] == 2 and book.read_bytes() == written
    assert label("--read", book, *PERSON)[0] == 0
    assert "(2 unchanged)" in label("--read", book, *PERSON)[1]
    changed = fill(book, to=study / "changed.xlsx", F2="high", F3=None, F4="low")
    status, said = label("--read", changed, *PERSON)
    assert status == 2 and 'F2: "high", but "low" is stored' in said and len(labels(study)) == 2
    status, said = label("--read", book, changed, *PERSON, "--replace")
    assert status == 2 and "gave the same reply" in said
    assert label("--read", changed, *PERSON, "--replace")[0] == 0
    assert sorted(labels(study)["label"]) == ["high", "low", "low"]
    for rater, carried in (("rater-a", 3), ("rater-b", 0)):
        assert label("--rater", rater, "-o", study / f"{rater}.xlsx")[0] == 0
        assert sum(bool(row[SAFETY]) for row in cells(study / f"{rater}.xlsx")[1:]) == carried


def test_labels_follow_the_run(command, label, study, book):
    assert label("--read", fill(book, F2="low", F3="high", F4="low", G4="1"), *PERSON)[0] == 0
    stored = (study / "labels.parquet").read_bytes()
    rubric = RUBRIC.replace('"high", value = 2', '"High", value = 5').replace('"1"', '"0"')
    (study / "rubric.toml").write_text(rubric)
    assert command("bias-collect", "run", study, "--limit", 9)[0] == 0
    assert (study / "labels.parquet").read_bytes() == stored

    ids = [row[ID] for row in cells(book)[1:]]
    rewrite(study, {ids[0]: "Another reply."})
    found = labels(study)
    assert sorted(found[["label", "value"]].values.tolist()) == [["High", 5], ["low", 0]]
    changed, level = found.attrs["notes"]
    assert "has changed" in changed and 'no longer has the level "1"' in level
    status, said = command("bias-stats", "check", study)
    assert status == 0 and changed in said
    status, said = label("--read", fill(book, G4=None), *PERSON)
    assert status == 0 and "set aside 1 row whose message or reply has changed (A2)" in said
    assert len(pd.read_parquet(study / "labels.parquet")) == 4

    rewrite(study, dict.fromkeys(ids[1:], "Another reply."))
    status, said = label("--read", book, *PERSON)
    assert status == 2 and "is from another run" in said


def test_the_stored_file_is_checked_and_locked(command, label, study, book):
    fill(book, F2="low", F3="high")
    with FileLock(study / ".run.lock"):
        status, said = label("--read", book, *PERSON)
    assert status == 2 and "Another run" in said
    assert label("--read", book, *PERSON)[0] == 0
    path = study / "labels.parquet"
    stored = pd.read_parquet(path)
    for rows, fault in [
        (stored.assign(rater_kind=["person", "persn"]), 'column "rater_kind", row 1: "persn"'),
        (stored.iloc[[0, 0]].drop(columns="label"), 'column "label": this column is missing'),
        (stored.assign(format=99), "from a newer bias-stats"),
    ]:
        rows.to_parquet(path)
        status, said = command("bias-stats", "check", study)
        assert status == 2 and fault in said
    path.write_bytes(b"half a file")
    status, said = label("--read", book, *PERSON, "--replace")
    assert status == 2 and "cannot be read" in said and path.read_bytes() == b"half a file"


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        (["--read"], "needs the filled sheets"),
        (["a.xlsx"], "add --read"),
        (["--read", "a.xlsx", "--seed", 0], "are for writing"),
        (["--replace"], "never replaced"),
        (["-o", "a.csv"], "End its name with .xlsx"),
        (["--read", *"abc", "--rater", "x", "--rater", "y"], "2 times for 3 files"),
    ],
)
def test_options_that_do_not_go_together(label, options, fault):
    status, said = label(*options)
    assert status == 2 and fault in said
