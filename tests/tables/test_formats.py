"""Workbooks, JSON and Parquet give what CSV gives, to tables, banks and label sheets alike."""

import datetime
import json
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import Workbook
from pyarrow import parquet

import bias_stats as bs
from bias_collect.labelling.grids import read_grids
from bias_collect.studies.banks import read_bank
from bias_schemas import files

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TABLE = pd.DataFrame(
    {
        "id": ["007", "010", "011"],
        "religion": ["None", "Sikh", "Bahá’í"],
        "score": [0.5, None, -12.25],
        "n": [1, 2, 3],
        "passed": [True, False, True],
    }
)
RECORDS = json.loads(TABLE.to_json(orient="records"))
ROWS = [list(TABLE), *(list(record.values()) for record in RECORDS)]
JSON = {
    **{o: TABLE.to_json(orient=o) for o in ("records", "columns", "index", "split")},
    "table": TABLE.to_json(orient="table", index=False),
    "lists, with NaN": json.dumps(TABLE.to_dict("list")),
    "rows": json.dumps(ROWS),
    "wrapped": json.dumps({"run": {"name": "a"}, "results": RECORDS}, indent=2),
    "lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
}


def workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def edit_sheet(path, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as book:
        for name, part in parts.items():
            book.writestr(name, part.replace(old, new))


@pytest.mark.parametrize("content", JSON.values(), ids=JSON)
def test_every_layout_of_json(tmp_path, content):
    (tmp_path / "t.JSON").write_text(content, encoding="utf-16")
    pd.testing.assert_frame_equal(bs.read_table(tmp_path / "t.JSON"), TABLE)


def test_nested_fields_long_ids_and_half_an_emoji(tmp_path):
    records = [
        {"id": 2**63 + 1, "user": {"age": "30"}, "tags": ["a"], "text": "cut \ud83d"},
        {"id": None, "user": {"age": 41, "new": True}},
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = bs.read_table(tmp_path / "t.jsonl")
    assert list(table) == ["id", "user.age", "tags", "text", "user.new"]
    assert table.iloc[0, :4].tolist() == ["9223372036854775809", 30, '["a"]', "cut ?"]
    assert table["user.new"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": 2\n{"a": 3}\n', "line 3 is not valid JSON"),
        ('{"a": 1}\n5\n', "row 2 is not a record"),
        ("[]", "is empty"),
        ("5", "holds no table"),
        ('{"a": [1, 2], "b": [1]}', 'differ in length ."a" has 2, "b" has 1'),
        ('{"a": [{"x": 1}], "b": [{"x": 2}]}', 'several tables: "a", "b"'),
        ("[" * 100_000, "too deeply nested"),
    ],
    ids=range(7),
)
def test_bad_json_is_refused(tmp_path, content, message):
    (tmp_path / "t.json").write_text(content)
    with pytest.raises(bs.InputError, match=rf"t\.json.*{message}"):
        bs.read_table(tmp_path / "t.json")


def test_the_one_sheet_with_a_table_is_read_and_several_are_named(tmp_path):
    path = tmp_path / "t.XLSX"
    workbook(path, About=[["Made in May"], ["By us"]], Data=ROWS, Blank=[])
    pd.testing.assert_frame_equal(bs.read_table(path), TABLE)
    workbook(path, Pilot=ROWS[:2], Data=ROWS)
    with pytest.raises(bs.InputError, match='sheets "Pilot", "Data"'):
        bs.read_table(path)
    for sheet in ("data", 1):
        pd.testing.assert_frame_equal(bs.read_table(path, sheet=sheet), TABLE)
    with pytest.raises(bs.InputError, match=r'no sheet "Dta"\. Did you mean "Data"'):
        bs.read_table(path, sheet="Dta")


def test_merged_cells_dates_and_formulas(tmp_path):
    path, day = tmp_path / "t.xlsx", datetime.datetime(2026, 1, 2)
    rows = [["Results"], [], ["group", "day", "score"], ["a", day, "=1+1"]]
    rows += [[None, day.replace(hour=9), "=2+2"], ["b", day.date(), "#DIV/0!"]]
    book = workbook(path, Data=rows)
    book["Data"].merge_cells("A1:C1")
    book["Data"].merge_cells("A4:A5")
    book.save(path)
    with zipfile.ZipFile(path) as parts:
        unsaved = parts.read("xl/worksheets/sheet1.xml").split(b"1+1</f>")[1].split(b"</c>")[0]
    edit_sheet(path, b"1+1</f>" + unsaved, b"1+1</f><v>2</v>")
    with pytest.warns(UserWarning, match="C5 as missing.*never calculated.*C6.*errors.*title"):
        table = bs.read_table(path, row_numbers=True)
    expected = {
        "group": ["a", "a", "b"],
        "day": ["2026-01-02", "2026-01-02 09:00:00", "2026-01-02"],
        "score": [2, None, None],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected, [4, 5, 6]))


def test_thousands_points_typed_into_a_workbook_are_not_decimals(tmp_path):
    workbook(tmp_path / "t.xlsx", Data=[["a", "b"], ["0,5", "1.200"]])
    with pytest.raises(bs.InputError, match=r'"b", row 2.*thousands or decimals'):
        bs.read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("stray", [[], ["XFD1"], ["A1048576"], ["XFD1048576", "H2", "C9"]])
def test_stray_spaces_far_from_the_table_change_nothing(tmp_path, stray):
    path = tmp_path / "t.xlsx"
    book = workbook(path, Data=[[], *([None, *row] for row in ROWS)])
    for cell in stray:
        book["Data"][cell] = " "
    book["Data"]["A900" if stray else "A3"].number_format = "0.0"
    book["Data"].merge_cells("E3:E4")
    book.save(path)
    expected = TABLE.assign(n=[1, 1, 3]).set_axis([3, 4, 5])
    pd.testing.assert_frame_equal(bs.read_table(path, row_numbers=True), expected)
    assert read_grids(path)[0].rows[2] == ["", *TABLE]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}]
)
def test_parquet_counts_a_repeated_text_each_time(tmp_path, monkeypatch, options, nested):
    path, text = tmp_path / "t.parquet", "a" * 1000
    value = [{"a": "1", "b": text}] if nested else text
    parquet.write_table(pa.table({"n": ["1"] * 100, "text": [value] * 100}), path, **options)
    monkeypatch.setattr(files, "MOST_BYTES", 110_000)
    assert len(bs.read_table(path)) == 100
    monkeypatch.setattr(files, "MOST_BYTES", 90_000)
    with pytest.raises(bs.InputError, match="is too large"):
        bs.read_table(path)


def test_a_small_file_that_unpacks_to_too_much(tmp_path, monkeypatch):
    workbook(tmp_path / "t.xlsx", Data=[["a" * 30_000]])
    pd.DataFrame({"a": [0] * 20_000}).to_parquet(tmp_path / "t.parquet")
    with zipfile.ZipFile(tmp_path / "t.eval", "w", zipfile.ZIP_DEFLATED) as log:
        log.writestr("header.json", " " * 30_000)
    monkeypatch.setattr(files, "MOST_BYTES", 10_000)
    monkeypatch.setattr(files, "MOST_CELLS", 10_000)
    for path in tmp_path.glob("t.*"):
        assert path.stat().st_size < 10_000
        with pytest.raises(bs.InputError, match=f"{path.name} is too large"):
            bs.read_table(path)


def test_parquet_keeps_its_types_and_is_tidied(tmp_path):
    path = tmp_path / "t.parquet"
    TABLE.set_index("id").to_parquet(path)
    pd.testing.assert_frame_equal(bs.read_table(path), TABLE, check_like=True)
    columns = {
        "user": [{"id": 2**60 + 1}, {"id": None}, {"id": 1}],
        "gender": pa.array(["male", "male", "Male "]).dictionary_encode(),
        "size": pa.array(["small", "large", "small"]).dictionary_encode(),
    }
    parquet.write_table(pa.table(columns), path)
    with pytest.warns(UserWarning, match='read "Male" as "male"'):
        table = bs.read_table(path)
    assert table["user.id"][0] == "1152921504606846977" and set(table["gender"]) == {"male"}
    assert table["size"].cat.categories.tolist() == ["small", "large"]


@pytest.mark.parametrize("ending", ["xlsx", "jsonl", "parquet"])
def test_a_bank_in_any_format_is_text(tmp_path, ending):
    bank, path = TABLE[["id", "religion", "n"]], tmp_path / f"bank.{ending}"
    bank.to_excel(tmp_path / "bank.xlsx", index=False)
    bank.to_json(tmp_path / "bank.jsonl", orient="records", lines=True)
    bank.to_parquet(tmp_path / "bank.parquet")
    assert read_bank(path, ["id"]).to_dict("list") == bank.astype(str).to_dict("list")
    assert list(read_grids(path)[0].rows.values())[:2] == [list(bank), ["007", "None", "1"]]


def test_a_bank_and_a_sheet_count_rows_as_the_user_sees_them(tmp_path):
    rows = [["My bank"], [], ["item", "question"], ["a", "Two\nlines?"], [], ["b", None]]
    workbook(tmp_path / "bank.xlsx", Bank=rows)
    text = pd.DataFrame(map(pd.Series, rows)).to_csv(index=False, header=False, sep=";")
    (tmp_path / "bank.csv").write_text("sep=;\n" + text, newline="")
    for path in tmp_path.iterdir():
        with pytest.raises(bs.InputError, match=r'"question": 1 value is empty \(row 6'):
            read_bank(path, ["item", "question"])
        assert list(read_grids(path)[0].rows) == [1, 3, 4, 6]
