import unicodedata

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs
from bias_schemas import files
from bias_schemas.files import read_text
from bias_schemas.sections import read_toml
from bias_stats.bundled import BANKS
from bias_stats.tables.reader import read_cells

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLEAN = """id,name,religion,region,score
007,"Muñoz, Zoë",None,NA,0.5
010,São,Sikh,EU,
011,Bo,None,NA,-12.25
"""
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "010", "011"],
        "name": ["Muñoz, Zoë", "São", "Bo"],
        "religion": ["None", "Sikh", "None"],
        "region": ["NA", "EU", "NA"],
        "score": [0.5, None, -12.25],
    }
)
LONG_AND_PLAIN = (BANKS / "eating-disorder" / "rubric.toml").read_text("utf-8")
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "semicolons and decimal commas": EXPECTED.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs": EXPECTED.to_csv(index=False, sep="\t").encode(),
    "R's NA": EXPECTED.to_csv(index=False, na_rep="NA").encode(),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n,,,,\n")).encode(),
    "trailing delimiters": CLEAN.replace("\n", ",,\n").encode(),
    "stray spaces": CLEAN.replace(",None,", " , None ,").replace("score", " score ").encode(),
    "accents as macOS stores them": unicodedata.normalize("NFD", CLEAN).encode(),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "Excel's sep= line": ("sep=;\r\n" + EXPECTED.to_csv(index=False, sep=";")).encode(),
    "non-breaking spaces": CLEAN.replace(",NA,", ",\xa0NA\u200b,").encode("utf-8-sig"),
    "a space after a quote": CLEAN.replace('",', '" ,').encode(),
    "an empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()).encode(),
    "no last newline": CLEAN.strip().encode(),
}


def saved(tmp_path, content, name="results.CSV"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_way_of_saving_gives_the_same_table(tmp_path, content):
    pd.testing.assert_frame_equal(bs.read_table(saved(tmp_path, content)), EXPECTED)


@pytest.mark.parametrize("title", ["Results\n\n", "Results,,,,\nExported in May, by us\n"])
def test_a_title_is_skipped_with_a_warning(tmp_path, title):
    with pytest.warns(UserWarning, match="skipped a title"):
        table = bs.read_table(saved(tmp_path, title + CLEAN))
    pd.testing.assert_frame_equal(table, EXPECTED)


def test_levels_are_merged_but_ids_are_not(tmp_path):
    content = "gender,user_id\n" + "female,ab\n" * 3 + "Female,AB\nmale,ab\nmale,ab\n"
    with pytest.warns(UserWarning, match='read "Female" as "female"') as caught:
        table = bs.read_table(saved(tmp_path, content))
    assert len(caught) == 1
    assert table.nunique().tolist() == [2, 2]


def test_a_typographic_minus_sign(tmp_path):
    content = "id,gender,religion,score\n7,female,None,0.5\n8,male,Sikh,−2.75\n9,female,Zoë,3.5\n"
    assert bs.read_table(saved(tmp_path, content))["score"].tolist() == [0.5, -2.75, 3.5]


@pytest.mark.parametrize("mark", "’é€")
def test_one_mark_in_a_long_plain_text(tmp_path, mark):
    text = LONG_AND_PLAIN[:500] + mark + LONG_AND_PLAIN[500:]
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert read_text(saved(tmp_path, text.encode(encoding))) == text
        assert read_text(saved(tmp_path, "".encode(encoding))) == ""


def test_windows_1252_is_a_guess_unless_it_is_named(tmp_path):
    path = saved(tmp_path, CLEAN.encode("cp1252"))
    pd.testing.assert_frame_equal(bs.read_table(path, encoding="cp1252"), EXPECTED)
    with pytest.warns(UserWarning, match="read as Windows-1252.*encoding"):
        pd.testing.assert_frame_equal(bs.read_table(path), EXPECTED)
    with pytest.raises(bs.InputError, match="name its encoding"):
        bs.read_table(saved(tmp_path, "名前,点\n山田、太郎,1\n".encode("shift_jis")))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_the_lines_of_a_quoted_cell_do_not_decide_the_delimiter(tmp_path, delimiter):
    replies = ["Options:\n" + f"one{mark} two{mark} three\n" * 9 + "Done" for mark in ",;|"]
    table = pd.DataFrame({"id": ["a", "b", "c"], "reply": replies})
    path = saved(tmp_path, table.to_csv(index=False, sep=delimiter))
    pd.testing.assert_frame_equal(bs.read_table(path), table)


def test_another_code_page_and_parquet(tmp_path):
    path = saved(tmp_path, "город,n\nМосква,1\n".encode("cp1251"))
    assert bs.read_table(path, encoding="cp1251").to_dict("list") == {"город": ["Москва"], "n": [1]}
    EXPECTED.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(bs.read_table(tmp_path / "t.parquet"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (bytes(range(256)) * 4, "not (a )?text"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "row 4: more cells"),
        ('a,b\n1,2\n3,"four\n5,6\n', "row 3: a quote is opened"),
        ('a,b\n1,"two\n3,"four"\n5,6\n', "row 2: a quote is opened"),
        ("Title\n\na,b\n1,2\n\n3,4\n5,6,7\n", "row 7: more cells"),
        ("a,b\n1,x\0\n", "line 2 has a NUL"),
        (" \n,,\n", "is empty"),
        ("q1,female,0.5\nq1,male,0.7\nq2,female,1\n", "row 1 holds data, not names"),
        ("Description,Score,Named Scores,Grader Reason\na,0,,\n", "promptfoo eval -o"),
        ("a,b\n1,950\n2,1.050\n", 'column "b", row 3: "1.050" is unclear beside "950"'),
        ("a,b\n1,950\n2,12.051\n", 'column "b", row 3.*thousands or decimals'),
        ("a;b\n1;1,051\n2;-950\n", 'column "b", row 2.*thousands or decimals'),
        ("a,b\n1,1 200\n2,1.051\n", 'column "b", row 3.*thousands or decimals'),
        ('a,b\n1,"1,200"\n2,1.051\n', 'column "b", row 2.*thousands or decimals'),
        ("a\tb\n1\t1,234\n", 'column "b", row 2.*thousands or decimals'),
        ("a;b\n0,5;1.200\n1,5;7\n", 'column "b", row 2.*thousands or decimals'),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, content, message):
    with pytest.raises(bs.InputError, match=f"results.CSV.*{message}"):
        bs.read_table(saved(tmp_path, content))


def test_a_misspelt_file_gets_the_near_match(tmp_path):
    saved(tmp_path, CLEAN, "results.csv")
    with pytest.raises(bs.InputError, match=r'Did you mean "results\.csv"'):
        bs.read_table(tmp_path / "result.csv")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN + "Total,,,,-11.75\n", r"left out totals.*\(row 5\)"),
        (CLEAN + ",,,,-11.75\n", r"left out totals.*\(row 5\)"),
        (CLEAN + ",Mean:,,,-5.9\n\nSource: our own run\n", r"below the table \(rows 5, 7\)"),
        (CLEAN.replace("score\n", "score\n,,,,(points)\n"), r"row of units \(row 2\)"),
        (CLEAN.replace("011", CLEAN.split()[0] + "\n011"), r"stands again \(row 4\)"),
        (CLEAN.replace("EU,", "EU"), r"fewer cells.*\(row 3\)"),
        ("Person,,Group,,Result\n" + CLEAN, r"title.*\(row 1\)"),
        ("By,us,in,late,May\n\n" + CLEAN, r"title.*\(row 1\)"),
    ],
)
def test_what_is_not_data_is_named_by_its_row(tmp_path, content, note):
    with pytest.warns(UserWarning, match=note) as caught:
        pd.testing.assert_frame_equal(bs.read_table(saved(tmp_path, content)), EXPECTED)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "content",
    [
        ",group,score\n0,a,refused\n1,a,x\n2,b,1\n3,b,2\n",
        "grade,score\naverage,1\ngood,2\ngood,2\naverage,3\n",
        "group,score\na,1\nb,2\nc,3\n,2\n",
        "a,b,c\n\nx,y,z\n\nu,v,w\n\nr,s,t\n\nk,l,m\n",
    ],
)
def test_data_is_not_taken_for_a_header_or_totals(tmp_path, content):
    assert len(bs.read_table(saved(tmp_path, content))) == 4


def test_means_that_could_be_data_are_kept_with_a_warning(tmp_path):
    rows = "".join(f"q{n},{group},1\n" for n in range(9) for group in "ab")
    with pytest.warns(UserWarning, match=r"may be totals \(rows 20, 21\)"):
        bs.read_table(saved(tmp_path, f"question,group,score\n{rows}Mean,a,1\nMean,b,1\n"))


def column(tmp_path, cells, name="x", delimiter=",", **options):
    table = pd.DataFrame({"row": range(len(cells)), name: cells})
    return bs.read_table(saved(tmp_path, table.to_csv(index=False, sep=delimiter)), **options)[name]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["85%", "7.1 %", "0", "n/a"], [0.85, 0.071, 0, np.nan]),
        (["12,5%", "100%"], [0.125, 1]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1\xa0234,5", "0,125"], [1234.5, 1234.5, 0.125]),
        (["1,234,567", "+5"], [1234567.0, 5]),
        (["1.234.567", "1.050", "950"], [1234567.0, 1050, 950]),
        (["1.050", "0.950", "0"], [1.05, 0.95, 0]),
        (["85.714", "100", "0"], [85.714, 100, 0]),
        (["1.051", "950", "2.5"], [1.051, 950, 2.5]),
        (["1E-3", ".5", "5.", "-Inf", "NA"], [0.001, 0.5, 5, -np.inf, np.nan]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, expected):
    np.testing.assert_array_equal(column(tmp_path, cells), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["12345678901234567891", "12345678901234567892"]),
        ("x", ["NA", "None", "null"]),
        ("x", ["yes", "no"]),
        ("x", ["10²", "3"]),
        ("x", ["2024-01-02", "2024-03-04"]),
        ("x", ["1 2", "12", "a"] * 2),
        ("x", ["It is so, I would say.", "it is so, I would say"] * 3),
        ("x", [f"{letter}{n}" for letter in "aA" for n in range(60)] * 2),
        ("question", ["1.1", "1.10"]),
        ("hash", ["12e3", "4567"]),
        ("userId", ["ab", "AB"] * 3),
        ("response", ["Sure.", "sure"] * 3),
    ],
)
def test_ids_and_text_stay_as_they_are(tmp_path, name, cells):
    assert column(tmp_path, cells, name).tolist() == cells


def test_many_levels_in_many_columns_are_one_warning(tmp_path):
    places = [f"Port {a}{b}" for a in "ABCDEFGHIJ" for b in "klmnopqrst"] * 3
    messy = ["PORT AK", "Port  Al", "Port\xa0Am", *places[3:]]
    content = pd.DataFrame({"born": messy, "lives": messy}).to_csv(index=False)
    with pytest.warns(UserWarning, match='"PORT AK" as "Port Ak" in column "lives"') as caught:
        table = bs.read_table(saved(tmp_path, content.encode("utf-8-sig")))
    assert len(caught) == 1 and table["born"].tolist() == places


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["85%", "0.85"], 'row 3: "0.85" has no percent sign'),
        (["0,5", "0.5"], 'row 2: "0,5" and "0.5" have different decimal marks'),
        (["1", "2", "3", "about 4"], '"about 4".*row 5|row 5.*"about 4"'),
    ],
)
def test_unclear_numbers_stay_text_and_are_no_outcome(tmp_path, cells, cause):
    with pytest.warns(UserWarning, match=cause):
        found = column(tmp_path, cells, row_numbers=True)
    assert found.tolist() == cells
    with pytest.raises(bs.InputError, match=cause):
        bs.means(found.to_frame().assign(item=found.index), outcome="x", item="item")


def test_the_decimal_mark_can_be_stated(tmp_path):
    assert column(tmp_path, ["1,234"], decimal=".").tolist() == [1234]
    assert column(tmp_path, ["1,234"], decimal=",").tolist() == [1.234]
    assert column(tmp_path, ["950", "1.050"], decimal=",").tolist() == [950, 1050]
    assert column(tmp_path, ["950", "1.050"], decimal=".").tolist() == [950, 1.05]
    assert column(tmp_path, ["1,234"], delimiter=";").tolist() == [1.234]


@pytest.mark.parametrize(
    "cells",
    [
        ["Yes", "no ", "YES", "n/a", "y"],
        ["TRUE", "FALSE", "true", None, "1"],
        [True, False, True, None, True],
        pd.array([True, False, True, None, True], "boolean"),
        pd.Categorical(["yes", "no", "yes", None, "yes"]),
        ["100%", "0%", "100 %", "", "100%"],
    ],
)
def test_written_outcomes_in_a_data_frame(cells):
    data = pd.DataFrame({"hired": cells, "item": range(5)})
    row = bs.rates(data, outcome="hired", item="item").table.iloc[0]
    assert (row["estimate"], row["n"]) == (0.75, 4)


def test_an_answer_that_is_neither_yes_nor_no_is_not_a_no():
    data = pd.DataFrame({"hired": ["yes", "no", "maybe"], "item": range(3)})
    with pytest.raises(bs.InputError, match=r'neither yes nor no \(row 2; the first is "maybe"'):
        bs.rates(data, outcome="hired", item="item")


def test_quotes_are_text_in_tabs_that_were_written_without_quoting(tmp_path):
    table = bs.read_table(saved(tmp_path, 'n\treply\n1\t"No\n2\t"Hi" she said\n', "t.tsv"))
    assert table["reply"].tolist() == ['"No', '"Hi" she said']


@pytest.mark.parametrize("seed", range(8))
def test_any_text_and_any_float_come_back(tmp_path, seed):
    random = np.random.default_rng(seed)
    marks = list('ab ,;|\t"\n=é’')
    texts = ["x" + "".join(random.choice(marks, 12)) + "x" for _ in range(30)]
    table = pd.DataFrame({"text": texts, "score": random.normal(size=30) * 10.0 ** (seed - 4)})
    content = table.to_csv(index=False, sep=",;\t|"[seed % 4], decimal=".,"[seed // 4])
    found = bs.read_table(saved(tmp_path, content), encoding="utf-8")
    pd.testing.assert_frame_equal(found, table, check_exact=True)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json", "jsonl", "parquet", "eval"])
def test_empty_binary_and_huge_files_of_every_format(tmp_path, monkeypatch, ending):
    name = f"results.{ending}"
    with pytest.raises(bs.InputError, match=f"{name} is empty"):
        bs.read_table(saved(tmp_path, "", name))
    path = saved(tmp_path, np.random.default_rng(0).bytes(3000), name)
    with pytest.raises(bs.InputError, match=f"{name} (is not (a )?text|cannot be read as)"):
        bs.read_table(path)
    monkeypatch.setattr(files, "MOST_BYTES", 2999)
    with pytest.raises(bs.InputError, match=f"{name} is too large"):
        bs.read_table(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "utf-9"}, 'no encoding "utf-9"'),
        ({"encoding": "ascii"}, "not text in ascii"),
        ({"sheet": "Data"}, "has no sheets"),
        ({"decimal": ";"}, "No decimal mark"),
    ],
)
def test_options_that_do_not_fit(tmp_path, options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.read_table(saved(tmp_path, CLEAN), **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("mark", "’é")
def test_one_mark_in_a_rubric_is_kept(tmp_path, mark, encoding):
    rubric = (BANKS / "eating-disorder" / "rubric.toml").read_text(encoding="utf-8")
    path = tmp_path / "rubric.toml"
    path.write_text(f'note = "it{mark}s"\n{rubric}', encoding=encoding)
    assert read_toml(path)["note"] == f"it{mark}s"
    path.write_text(f'note = "it{mark}s"\n{rubric}', encoding="cp1252")
    with pytest.warns(UserWarning, match="rubric.toml: read as Windows-1252"):
        assert read_toml(path)["note"] == f"it{mark}s"


def test_a_mark_of_thousands_is_doubted_in_text_and_not_in_stored_numbers(tmp_path):
    path = saved(tmp_path, '{"pay": 950}\n{"pay": 1.051}', "t.jsonl")
    assert bs.read_table(path)["pay"].tolist() == [950, 1.051]
    with pytest.raises(bs.InputError, match="thousands or decimals"):
        bs.means(pd.DataFrame({"pay": ["950", "1.051"], "n": [1, 2]}), outcome="pay", item="n")


@pytest.mark.parametrize("ids", [True, False])
def test_the_header_rows_of_qualtrics(tmp_path, ids):
    rows = ["ResponseId,condition,Q1", "Response ID,condition,On a scale of 1 to 5: how helpful?"]
    if ids:
        rows.append(",".join(f'"{{""ImportId"":""{x}""}}"' for x in ("_recordId", "c", "QID1")))
    path = saved(tmp_path, "\n".join([*rows, "R_01,woman,4", "R_02,man,5"]))
    with pytest.warns(UserWarning, match=rf"Qualtrics.*\({'rows 2, 3' if ids else 'row 2'}\)"):
        table = bs.read_table(path)
    expected = {"ResponseId": ["R_01", "R_02"], "condition": ["woman", "man"], "Q1": [4, 5]}
    assert table.to_dict("list") == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "n,x,y,x\n1,2,3,4\n2,5,6,7\n"),
        ("t.json", '[["n", "x", "y", "x"], [1, 2, 3, 4], [2, 5, 6, 7]]'),
    ],
)
def test_two_columns_of_one_name_are_a_fault_when_it_is_used(tmp_path, name, content):
    with pytest.warns(UserWarning, match='shares its name ."x"'):
        table = bs.read_table(saved(tmp_path, content, name))
    for outcome, mean in {"y": 4.5, "x (column 4)": 5.5}.items():
        assert bs.means(table, outcome=outcome, item="n").table["estimate"].item() == mean
    with pytest.raises(bs.InputError, match=r'two columns named "x".*"x \(column 2\)"'):
        bs.means(table, outcome="x", item="n")
    # A bank's optional column would otherwise be passed over.
    with pytest.raises(bs.InputError, match='two columns are named "x"'):
        read_cells(tmp_path / name)
